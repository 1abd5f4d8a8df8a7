"""The tool works where users have it: installed, far from the checkout."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest
from uv import find_uv_bin

from flinkenv_core.install import conda
from flinkenv_core.install.index_settings import settings_from_pip
from flinkenv_matrix.model import store
from support import ROOT

pytestmark = pytest.mark.flink

AXES = ("--flink", "1.20", "--python", "3.11")


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.extended)])
def test_table_test_and_build_work_from_an_empty_folder(tmp_path, source):
    uv, empty = find_uv_bin(), tmp_path / "empty"
    empty.mkdir()
    if source == "wheel":
        run(uv, "build", "--out-dir", tmp_path / "dist", cwd=ROOT)
        [wanted] = (tmp_path / "dist").glob("*.whl")
    else:
        wanted = f"flinkenv @ git+{ROOT.as_uri()}"
    run(uv, "venv", "--python", sys.executable, tmp_path / "venv", cwd=empty)
    run(uv, "pip", "install", "--python", tmp_path / "venv", wanted, cwd=empty)

    def flinkenv(*arguments):
        return json.loads(run(tmp_path / "venv/bin/flinkenv", *arguments, "--json", cwd=empty))

    assert len(flinkenv("table")["cells"]) == len(store.published())
    assert [cell["outcome"] for cell in flinkenv("test", *AXES, "--results=r")["cells"]] == ["pass"]
    (empty / "requirements.txt").write_text("python-slugify\n")
    # The next test verifies from an installation.
    built = flinkenv("build", *AXES, "-r", "requirements.txt", "-o", "env.zip", "--no-verify")
    assert "python-slugify" in built["packages"]
    assert "bin/python" in zipfile.ZipFile(empty / "env.zip").namelist()


@pytest.mark.extended
@pytest.mark.skipif(os.geteuid() != 0, reason="acting as another user needs root")
def test_another_user_runs_it_from_an_installation_that_they_cannot_write_to():
    with tempfile.TemporaryDirectory() as folder:
        # pytest's folders, and perhaps this Python, are for root's eyes only.
        (root := Path(folder)).chmod(0o755)
        python = conda.interpreter((ROOT / ".python-version").read_text().strip())
        shutil.copytree(python.entry.path, root / "python", symlinks=True)
        (root / "python").chmod(0o755)
        install = ("pip", "install", "--system", "--link-mode=copy", "--python")
        run(find_uv_bin(), *install, root / "python/bin/python", ROOT, cwd=root)
        (home := root / "home").mkdir()
        shutil.chown(home, "nobody")
        env = {**settings_from_pip(), **os.environ, "HOME": home, "PATH": os.defpath}
        env = {name: value for name, value in env.items() if "CACHE" not in name}

        def flinkenv(*arguments):
            command = (root / "python/bin/flinkenv", *arguments, *AXES, "--json")
            nobody = {"user": "nobody", "group": "nogroup", "extra_groups": []}
            return json.loads(run(*command, cwd=home, env=env, **nobody))

        assert flinkenv("test")["cells"][0]["outcome"] == "pass"
        assert flinkenv("build", "-o", "env.tar.gz")["verified"]

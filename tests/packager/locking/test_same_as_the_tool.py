"""Each project is installed by its own tool, and flinkenv must choose the same files."""

import os
import shutil
import subprocess
import sys
import tomllib

import pytest
from uv import find_uv_bin

from flinkenv_core.install import conda, index_settings
from flinkenv_core.system import cache
from flinkenv_packager import inputs
from flinkenv_packager.locking import planning
from samples.packages import CASES, wheel, write

pytestmark = pytest.mark.flink

PROJECTS = tomllib.loads((CASES / "projects.toml").read_text())
MINOR = "3.11"
UV = find_uv_bin()
HEADS = {
    "project": f'[project]\nname = "job"\nversion = "1"\nrequires-python = "=={MINOR}.*"',
    "poetry": "[tool.poetry]\npackage-mode = false\n"
    f'[tool.poetry.dependencies]\npython = "~{MINOR}"',
}
PIP = [sys.executable, "-m", "pip", "--python", ".venv", "install"]
SYNC = [UV, "sync", "--no-dev", "--no-editable"]
COMMANDS = {
    "uv": [SYNC],
    "uv-export": [SYNC, [UV, "export", "--no-emit-project", "-o", "pylock.toml"]],
    "uv-pip": [[UV, "pip", "install", "-r", "requirements.txt"]],
    "pip": [[*PIP, "-r", "requirements.txt"]],
    "pip-project": [[*PIP, "."]],
    "poetry": [["poetry", "install", "--only=main"]],
    "pdm": [["pdm", "install", "--prod", "--no-self"]],
    "pipenv": [["pipenv", "install"]],
}
RELEASES = {"poetry": "poetry", "pdm": "pdm[locked]", "pipenv": "pipenv"}
COMPARED = ("toolz", "iniconfig", "mdurl", "flinkenv")


def installed_tool(name):
    def install(folder):
        subprocess.run(
            [UV, "venv", "-q", "--relocatable", "-p", sys.executable, folder], check=True
        )
        subprocess.run(
            [UV, "pip", "install", "-q", "--compile-bytecode", "-p", folder, RELEASES[name]],
            check=True,
        )

    return cache.entry("test-tools", name, install).path / "bin" / name


def chosen_in(sites):
    found = {}
    for info in (info for site in sites for info in site.glob("*.dist-info")):
        name, version = info.stem.split("-")
        origin = info.parent / name / "ORIGIN"
        if name.startswith(COMPARED):
            found[name] = (version, origin.read_text() if origin.exists() else "public")
    return found


def install_with_its_tool(project, root):
    python = conda.interpreter(MINOR).executable
    subprocess.run([UV, "venv", "-q", "-p", python, root / ".venv"], check=True)
    variables = {"VIRTUAL_ENV": str(root / ".venv"), "PDM_CHECK_UPDATE": "false"}
    variables |= {"POETRY_KEYRING_ENABLED": "false", "XDG_CACHE_HOME": str(root.parent / "caches")}
    for program, *arguments in COMMANDS[project["tool"]]:
        program = program if os.path.isabs(program) else installed_tool(program)
        command = [program, *arguments, *project.get("arguments", ())]
        done = subprocess.run(
            command, cwd=root, env=os.environ | variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
    return chosen_in(root.glob(".venv/lib/*/site-packages"))


@pytest.mark.parametrize(
    "project",
    [
        pytest.param(project, id=name, marks=[pytest.mark.extended] * ("extended" in project))
        for name, project in PROJECTS.items()
    ],
)
def test_the_same_versions_from_the_same_sources(project, indexes, tmp_path, monkeypatch, request):
    root = tmp_path / "project"

    def filled(text):
        for name, value in {**indexes.urls, **HEADS, "root": str(root)}.items():
            text = text.replace(f"<{name}>", value)
        return text

    write(root, {name: filled(text) for name, text in project["files"].items()})
    wheel(root / "wheels", "flinkenv_corp_util", {"flinkenv_corp_util/ORIGIN": "folder"}, "1.2")
    for name, value in project.get("variables", {}).items():
        monkeypatch.setenv(name, filled(value))
    index_settings._pip_conf.cache_clear()
    request.addfinalizer(index_settings._pip_conf.cache_clear)

    expected = install_with_its_tool(project, root)

    shutil.rmtree(root / ".venv")
    if project.get("locked"):
        for index in ("corp", "mirror"):
            for name in ("flinkenv-corp-lib", "flinkenv-corp-util", "toolz"):
                request.addfinalizer(indexes.publish(index, name, "2.5").unlink)
    else:
        for lock in root.glob("*.lock"):
            lock.unlink()
    wanted = inputs.read([root / project.get("read", "")], extras=project.get("extras", ()))
    plan = planning.plan(wanted, flink="1.20.5", python=MINOR)
    assert chosen_in(package.root / "site" for package in plan.fetch()) == expected != {}

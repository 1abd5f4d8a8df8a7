"""Archives that venv-pack, conda-pack and `zip -r` really made."""

import shutil
import subprocess

import pytest

from samples import packers
from support import flinkenv, flinkenv_json

pytestmark = pytest.mark.flink


def findings(path, *arguments, expect):
    report = flinkenv_json("doctor", path, *arguments, expect=expect)
    return {finding["id"]: finding for finding in report["findings"]}


@pytest.fixture(scope="module")
def prefix(healthy, tmp_path_factory):
    path = packers.conda_prefix(tmp_path_factory.mktemp("conda") / "env", healthy)
    yield path
    shutil.rmtree(path)


def plain_venv(healthy, path, *options):
    command = [healthy.interpreter.executable, "-m", "venv", "--without-pip", *options, path]
    subprocess.run(command, check=True)
    return path


@pytest.mark.parametrize(
    ("venv_options", "zip_options", "lacks"),
    [
        ([], "-qr1", "the standard library"),
        (["--copies"], "-qr1", "the standard library"),
        ([], "-qry", "its interpreter and the standard library"),
    ],
)
def test_a_zipped_venv_is_not_self_contained(healthy, tmp_path, venv_options, zip_options, lacks):
    plain_venv(healthy, tmp_path / "venv", *venv_options)
    archive = packers.zip_r(tmp_path / "venv.zip", tmp_path, "venv", options=zip_options)
    found = findings(archive, expect=1)
    assert f"it lacks {lacks}. A venv only points" in found["not-self-contained"]["cause"]
    assert "-pyexec env/venv/bin/python " in found["top-folder"]["fix"]


@pytest.mark.parametrize("name", ["env.tar.gz", "env.zip"])
def test_venv_packs_output_is_not_self_contained(healthy, tools, tmp_path, name):
    venv = plain_venv(healthy, tmp_path / "venv")
    packers.run_tool(tools, "venv-pack", "-p", venv, "-o", name, "--compress-level=1")
    missing = findings(name, expect=1)["not-self-contained"]
    assert "standard library" in missing["cause"]
    assert ("bin/python -> " in missing["evidence"]) == (name == "env.tar.gz")


def test_conda_packs_output_works_but_for_tls_and_pickles(prefix, tools, tmp_path):
    packers.run_tool(tools, "conda-pack", "-p", prefix, "-o", "env.tar.gz", "--compress-level=1")
    report = flinkenv_json("doctor", "env.tar.gz", "--flink", "1.20.5")
    assert [f["id"] for f in report["findings"]] == ["pyarrow-runs-pickles", "no-ca-certificates"]
    assert "TLS will fail" in report["findings"][1]["cause"]
    assert (report["python"], report["interpreter"]) == ("3.11", "bin/python")
    assert [path.name for path in tmp_path.iterdir()] == ["env.tar.gz"]

    old_host = findings("env.tar.gz", "--glibc", "2.12", expect=1)["glibc-too-old"]
    assert old_host["cause"].endswith("the target has 2.12.")

    with open("env.tar.gz", "r+b") as file:
        file.truncate(5_000_000)
    assert "truncated" in flinkenv("doctor", "env.tar.gz", expect=2).stderr


@pytest.mark.extended
@pytest.mark.parametrize("options", ["-qr1", "-qry1"])
def test_a_zipped_conda_environment_has_no_error(prefix, tmp_path, options):
    archive = packers.zip_r(tmp_path / "env.zip", prefix.parent, "env", options=options)
    warnings = {"top-folder", "no-ca-certificates", "pyarrow-runs-pickles"}
    assert set(findings(archive, expect=0)) == warnings

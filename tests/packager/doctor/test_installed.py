"""Interpreters and venvs, where they stand."""

import subprocess
import sys

import pytest

from flinkenv_packager import doctor
from flinkenv_packager.doctor import ClusterFacts
from samples import packers
from support import flinkenv, flinkenv_json


def errors(path):
    return {f.id: f for f in doctor.examine(path, ClusterFacts()).findings if f.severity == "error"}


@pytest.fixture
def bare(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "venv"], check=True)
    return tmp_path / "venv"


@pytest.mark.flink
def test_a_healthy_venv_has_only_pyarrows_warning_whatever_the_shell_has_set(healthy):
    before = set(healthy.path.rglob("*"))
    stray = {"PYTHONPATH": "/nowhere", "FLINK_HOME": "/nowhere", "LC_ALL": "C"}
    report = flinkenv_json("doctor", healthy.path, env=stray)
    assert [finding["id"] for finding in report["findings"]] == ["pyarrow-runs-pickles"]
    assert report["packages"]["apache-flink"] == "1.20.5"
    assert set(healthy.path.rglob("*")) == before


@pytest.mark.flink
def test_old_pandas_under_numpy_2_names_the_pair(tmp_path):
    venv = packers.environment(tmp_path / "venv", pandas="2.0.3", pyarrow="20.0.0", numpy="2.1.3")
    found = errors(venv.python)
    assert list(found) == ["pandas-built-for-numpy-1"]
    assert found["pandas-built-for-numpy-1"].evidence == "pandas 2.0.3, numpy 2.1.3"


@pytest.mark.flink
def test_damage_that_no_metadata_shows_is_found_by_importing(tmp_path):
    venv = packers.environment(tmp_path / "venv")
    (venv.site_packages / "numpy" / "version.py").unlink()
    assert "numpy.version" in errors(venv.path)["module-missing"].cause


def test_a_venv_without_flink(bare):
    assert list(errors(bare)) == ["worker-has-no-pyflink"]


def test_a_space_in_the_path(bare):
    assert "space-in-interpreter-path" in errors(bare.rename(bare.with_name("my 环境")))


def test_an_interpreter_that_prints_while_it_starts(bare):
    (next(bare.glob("lib/*/site-packages")) / "hello.pth").write_text("import os; print('hello')")
    assert errors(bare)["interpreter-prints-at-start"].evidence == "hello"


def test_a_venv_whose_python_is_gone(bare):
    (bare / "bin/python").unlink()
    (bare / "bin/python").symlink_to("/gone/bin/python3")
    assert "/gone/bin/python3, which is not there" in errors(bare)["interpreter-not-found"].cause


@pytest.mark.parametrize(
    ("mode", "fault"), [(0o755, "wrong-platform"), (0o644, "interpreter-not-executable")]
)
def test_an_interpreter_that_cannot_be_executed(tmp_path, mode, fault):
    (tmp_path / "python3").write_bytes(b"\xcf\xfa\xed\xfe" + bytes(99))
    (tmp_path / "python3").chmod(mode)
    assert list(errors(tmp_path / "python3")) == [fault]


def test_no_other_program_is_ever_run(tmp_path):
    (tmp_path / "deploy.sh").write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    (tmp_path / "deploy.sh").chmod(0o755)
    flinkenv("doctor", "deploy.sh", expect=2)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("flag", ["--flink=9.9", "--glibc=new", "--java=x", "--machine=sparc"])
def test_a_mistyped_target_is_refused(bare, flag):
    assert flag.partition("=")[2] in flinkenv("doctor", bare, flag, expect=2).stderr


def test_a_folder_with_nothing_to_check(tmp_path):
    assert "has no dependency file" in flinkenv("doctor", tmp_path, expect=2).stderr

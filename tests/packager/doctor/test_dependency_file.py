"""Dependency files, against the real resolver."""

from pathlib import Path

import pytest

from flinkenv_packager import doctor
from flinkenv_packager.doctor import ClusterFacts
from support import flinkenv, flinkenv_json

pytestmark = pytest.mark.flink


def errors(text, name="requirements.txt", **target):
    Path(name).write_text(text)
    report = doctor.examine(Path(name), ClusterFacts(**target))
    return {
        f.id: f"{f.cause} {f.evidence} {f.fix}" for f in report.findings if f.severity == "error"
    }


def test_a_healthy_file_as_powershell_saves_it_has_no_finding():
    Path("requirements.txt").write_bytes("apache-flink==1.20.5\r\nsix\r\n".encode("utf-16"))
    report = flinkenv_json("doctor", ".")
    assert (report["findings"], report["subject"]) == ([], "dependency file")
    assert report["packages"]["pyarrow"] == "11.0.0"


def test_a_flink_that_forgets_setuptools_fails_only_with_some_installers():
    Path("requirements.txt").write_text("apache-flink==1.20.1")
    (finding,) = flinkenv_json("doctor", ".")["findings"]
    assert (finding["id"], finding["severity"]) == ("pkg-resources-missing", "warning")
    assert "made by uv" in finding["cause"]
    assert "adds setuptools<82 by itself" in finding["fix"]
    assert "pkg-resources-missing" in errors("apache-flink==1.20.1\nsetuptools>=82")


def test_torch_is_told_before_it_is_fetched():
    assert "--torch cpu" in errors("apache-flink==1.20.5\ntorch")["environment-too-large"]


def test_old_pandas_gets_a_numpy_bound():
    told = errors("apache-flink==2.2.1\npandas==2.0.3", python="3.11")["pandas-built-for-numpy-1"]
    assert "It resolves to pandas 2.0.3, numpy 2." in told
    assert "adds numpy<2" in told


def test_a_numpy_pinned_against_pandas_names_the_pair():
    found = errors("apache-flink==2.2.1\npandas==2.0.3\nnumpy==2.1.3", python="3.11")
    assert "pandas 2.0.3 with numpy 2.1.3" in found["pandas-built-for-numpy-1"]


@pytest.mark.extended
def test_flink_1_11_0_gets_a_numpy_bound():
    assert "numpy<1.20" in errors("apache-flink==1.11.0", python="3.7")["pyarrow-before-numpy-1-20"]


def test_a_pyarrow_past_beams_cap():
    text = "apache-flink==1.20.5\npyarrow>=14.0.1,<15"
    (told,) = errors(text).values()
    assert "apache-beam" in told
    assert "--allow-undeclared" in told
    assert errors(text, allow_undeclared=True) == {}


def test_the_wrong_package_name():
    assert "apache-flink" in errors("apache-flink==1.20.0\npyflink>=1.0")["wrong-package-name"]


@pytest.mark.extended
def test_two_packages_that_own_the_same_files():
    assert "avro and avro-python3" in " ".join(errors("apache-flink==1.20.0\navro>=1.12").values())


def test_a_python_that_this_flink_has_no_wheels_for():
    (told,) = errors("apache-flink==1.18.0", python="3.11").values()
    assert "3.7, 3.8, 3.9, 3.10" in told


def test_aarch64_names_the_packages_without_wheels():
    (told,) = errors("apache-flink==1.20.5", machine="aarch64").values()
    assert "no wheel for Linux aarch64" in told
    assert "apache-flink 1.20.5" in told


def test_an_open_flink_version_asks_for_the_clusters():
    assert "--flink" in errors("apache-flink>=1.19")["flink-version-open"]


def test_another_flink_than_the_clusters_names_both():
    (told,) = errors("apache-flink==1.19.3", flink="1.20.5").values()
    assert "1.19.3" in told
    assert "1.20.5" in told


@pytest.mark.extended
def test_a_pyproject_with_flink_in_an_extra():
    text = '[project]\nname = "o"\n[project.optional-dependencies]\nflink = ["apache-flink>=1.19"]'
    assert errors(text, "pyproject.toml", flink="1.20") == {}


def test_a_line_that_is_no_requirement_is_unreadable_input():
    Path("requirements.txt").write_text("apache-flink==1.20.5\npandas = = 2\n")
    assert "not a requirement" in flinkenv("doctor", "requirements.txt", expect=2).stderr


def test_a_pipe_is_read_whole():
    report = flinkenv_json("doctor", "/dev/stdin", input="pyflink\n", expect=1)
    assert report["findings"][0]["id"] == "wrong-package-name"

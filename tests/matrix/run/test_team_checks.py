"""A team's cell is held to what verification asks of an artifact."""

from pathlib import Path

import pytest

from samples import jobs as samples
from samples.packages import library, write
from support import flinkenv_json

pytestmark = pytest.mark.flink

RAISES = "raise ValueError('always fails')"


def cell(expect, flink="1.20", **settings):
    lines = [f"{key.replace('_', '-')} = {value!r}" for key, value in settings.items()]
    table = "\n".join(["[tool.flinkenv]", f"flink = '{flink}'", *lines])
    write(Path(), {"pyproject.toml": table, "helpers.py": ""})
    [found] = flinkenv_json("test", "--results", "r", expect=expect)["cells"]
    return found


def test_a_job_that_fails_after_its_script_has_ended_fails():
    samples.job("job.py", body=RAISES, end=samples.DETACHES)
    found = cell(1, job="job.py")
    assert (found["outcome"], found["probes"]["job"]) == ("fail", "fail")
    assert "always fails" in found["cause"]


@pytest.mark.extended
@pytest.mark.parametrize("flink", ["1.13", "1.16", "1.18", "1.20", "2.0", "2.3"])
def test_a_job_that_its_script_leaves_running_is_seen_to_its_end(flink):
    samples.job("job.py", body=f"open('{Path.cwd()}/ran', 'w').close()", end=samples.DETACHES)
    assert cell(0, flink, job="job.py")["probes"]["job"] == "pass"
    assert Path("ran").exists()


def test_a_requirement_that_does_not_import_and_a_script_with_no_job_fail():
    write(Path(), {"job.py": ""})
    found = cell(1, requirements=["flask==2.0.3"], job="job.py")
    assert found["probes"] == {"smoke": "pass", "imports": "fail", "job": "fail"}
    assert "import flask (flask 2.0.3)" in found["cause"]
    assert "werkzeug" in found["fix"]


@pytest.mark.extended
def test_a_requirement_gets_the_bound_that_its_files_need():
    found = cell(0, "2.2", python="3.11", requirements=["h5py==3.8.0"])
    assert (found["numpy"][:2], found["repairs"]) == ("1.", ["numpy<2"])


def test_a_job_that_needs_a_library_of_this_machine_fails(tmp_path_factory):
    elsewhere = library(tmp_path_factory.mktemp("host") / "libhostonly.so.1")
    samples.job("job.py", body=f"import ctypes; ctypes.CDLL('{elsewhere}')")
    found = cell(1, job="job.py")
    assert "libhostonly.so.1 of this machine" in found["cause"]
    assert 'assume = ["libhostonly.so.1"]' in found["fix"]

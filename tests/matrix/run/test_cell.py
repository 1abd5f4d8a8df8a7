"""Real cells. Each check of the matrix is shown to be able to fail."""

import contextlib
import resource
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace

import psutil
import pytest

from flinkenv_core.system.resources import SMOKE_JOB
from flinkenv_matrix.model.cell import Cell
from flinkenv_matrix.model.store import load
from flinkenv_matrix.run import smoke
from flinkenv_matrix.run.cell import RunOptions
from flinkenv_matrix.run.runner import Runner
from support import (
    ROOT,
    family_of,
    finish_on_loopback,
    flinkenv,
    flinkenv_json,
    start,
    stop,
    wait_until,
)

pytestmark = pytest.mark.flink

CELL = Cell("1.20.5", "3.11", "17")
AXES = ("--flink", "1.20", "--python", "3.11")


def is_worker(member):
    with contextlib.suppress(psutil.Error):
        return "pyflink.fn_execution.beam.beam_boot" in member.cmdline()
    return False


def run_altered_smoke_job(monkeypatch, tmp_path, replacement, **options):
    source = SMOKE_JOB.read_text()
    assert source.count("    return amount * quantity\n") == 1
    altered = tmp_path / "altered.py"
    # The control cell, which has another pyarrow, is left as it is.
    in_this_cell = f"    if __import__('pyarrow').__version__ == '20.0.0': {replacement}\n"
    total = "    return amount * quantity\n"
    altered.write_text(source.replace(total, in_this_cell + total))
    monkeypatch.setattr(smoke, "SMOKE_JOB", altered)
    with Runner(tmp_path / "results") as runner:
        return runner.run(replace(CELL, pyarrow="20"), RunOptions(**options))[0]


def test_cells_pass_in_their_own_workers_on_loopback_only_and_are_then_skipped(tmp_path):
    arguments = ("test", *AXES, "--pyarrow", "11", "--pyarrow", "20", "-j1", "--results", "r")
    finish_on_loopback(start(*arguments))
    found = [(r.pyarrow, r.outcome, r.declared) for r in load(tmp_path / "r")]
    assert found == [("11.0.0", "pass", True), ("20.0.0", "pass", False)]
    assert flinkenv(*arguments).stderr.count("unchanged since") == 2


def test_old_pandas_under_numpy_2_is_declared_but_broken():
    pins = ("--flink", "2.2.1", "--python", "3.11", "--pandas", "2.0.3", "--numpy", "2.1.3")
    [cell] = flinkenv_json("test", *pins, "--results", "r", expect=1)["cells"]
    assert (cell["outcome"], cell["declared"]) == ("fail", True)
    assert "numpy" in cell["cause"] and "numpy<2" in cell["fix"]


def test_a_udf_that_returns_a_wrong_value_fails_its_cell(monkeypatch, tmp_path):
    result = run_altered_smoke_job(monkeypatch, tmp_path, "return amount * quantity + 1e-6")
    assert (result.outcome, result.probes) == ("fail", {"smoke": "wrong"})
    assert "order 0" in result.cause


@pytest.mark.extended
def test_a_hang_is_a_recorded_failure(monkeypatch, tmp_path):
    hang = "__import__('time').sleep(600)"
    result = run_altered_smoke_job(monkeypatch, tmp_path, hang, timeout=20)
    assert (result.outcome, result.fault) == ("fail", "hang")
    assert load(tmp_path / "results") == [result]


@pytest.mark.extended
def test_a_worker_that_crashes_is_a_recorded_failure(monkeypatch, tmp_path):
    result = run_altered_smoke_job(monkeypatch, tmp_path, "__import__('ctypes').string_at(0)")
    assert result.outcome == "fail"
    assert "exit code 0" not in result.cause


@pytest.mark.parametrize(
    ("pins", "told"),
    [
        (("--flink", "1.18.0", "--python", "3.11"), "3.7, 3.8, 3.9, 3.10"),
        ((*AXES, "--pandas", "1.1.5"), "pandas"),
    ],
)
def test_what_has_no_wheel_is_uninstallable(pins, told):
    [cell] = flinkenv_json("test", *pins, "--results", "r", expect=1)["cells"]
    assert cell["outcome"] == "uninstallable"
    assert told in cell["cause"] + cell["fix"]


@pytest.mark.parametrize(
    "number",
    [signal.SIGKILL, signal.SIGINT, pytest.param(signal.SIGTERM, marks=pytest.mark.extended)],
)
def test_a_stopped_run_leaves_no_process_and_no_verdict(tmp_path, number):
    tool = start("test", *AXES, "--results", "r")
    wait_until(lambda: any(map(is_worker, family_of(tool))))
    stop(tool, number)
    assert load(tmp_path / "r") == []


def test_a_memory_limit_is_no_verdict(tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (1_500_000 << 10,) * 2)

    found = flinkenv_json("test", *AXES, "--results", "r", preexec_fn=limit, expect=3)
    assert found["cells"][0]["outcome"] == "error"
    assert load(tmp_path / "r") == []


@pytest.mark.parametrize(
    ("victim", "kills", "stored"),
    [
        ("worker", 99, []),
        pytest.param("worker", 1, ["pass"], marks=pytest.mark.extended),
        pytest.param("jvm", 99, [], marks=pytest.mark.extended),
    ],
)
def test_a_killed_process_is_no_verdict(victim, kills, stored, tmp_path):
    tool = start("test", *AXES, "--pyarrow=20", "--results", "r", stdout=subprocess.DEVNULL)
    while tool.poll() is None:
        workers = list(filter(is_worker, family_of(tool)))
        with contextlib.suppress(psutil.Error, StopIteration):
            if workers and kills:
                jvms = (above for above in workers[0].parents() if above.name() == "java")
                (workers[0] if victim == "worker" else next(jvms)).kill()
                kills -= 1
        time.sleep(0.1)
    assert [result.outcome for result in load(tmp_path / "r")] == stored
    assert tool.returncode == (0 if stored else 3), tool.stderr.read()


def nox(*arguments, cwd=ROOT):
    command = [sys.executable, "-m", "nox", *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def test_parallel_nox_accepts_a_known_failure_and_fails_when_time_is_too_short(tmp_path):
    broken = "flink2.2.1-py3.11-pandas2.0.3-numpy2.1.3-java17"
    code, said = nox(
        "-j2", "-s", broken, CELL.id, "--", "--results", tmp_path / "a", "--suite=smoke"
    )
    assert code == 0, said
    assert [r.outcome for r in load(tmp_path / "a")] == ["pass", "fail"]
    assert "declared but broken" in said

    code, said = nox("-s", CELL.id, "--", "--results", tmp_path / "b", "--timeout=1")
    assert code == 1
    assert "which is known to pass, fails here too" in said
    assert load(tmp_path / "b") == []


def test_a_teams_own_tests_decide_its_sessions(tmp_path):
    team = shutil.copytree(ROOT / "examples/team-matrix", tmp_path / "team")
    code, said = nox("-k", "flink_1_20 and pandas_2_2", "--", "--results=r", cwd=team)
    assert code == 0, said
    [result] = load(team / "r")
    assert result.probes == {"smoke": "pass", "imports": "pass", "pytest": "pass"}
    assert "python-slugify" in result.packages


@pytest.mark.extended
def test_a_teams_wrong_udf_fails_its_cell(tmp_path):
    team = shutil.copytree(ROOT / "examples/team-matrix", tmp_path / "team")
    udfs = team / "product_udfs.py"
    udfs.write_text(udfs.read_text().replace("map(slugify,", "map(str.lower,"))
    pins = ("--flink", "1.20", "--pandas", "2.2", "--results", "r")
    [cell] = flinkenv_json("test", *pins, cwd=team, expect=1)["cells"]
    assert (cell["outcome"], cell["probes"]["pytest"]) == ("fail", "fail")
    assert "AssertionError" in cell["cause"]

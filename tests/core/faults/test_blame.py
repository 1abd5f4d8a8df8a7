"""Whose fault a failure is. test_cells_on_flink.py causes these on real cells."""

from dataclasses import replace

import pytest

from flinkenv_core.errors import MachineError
from flinkenv_core.faults import blame
from flinkenv_core.system import limits
from flinkenv_core.system.process import Finished
from flinkenv_matrix.model.cell import Cell
from flinkenv_matrix.run import control, runner
from samples.made_up import result

RAISED = Finished(1, "Traceback (most recent call last):\nKeyError: 'EUR'")
LOST_JVM = Finished(1, "py4j.protocol.Py4JNetworkError: Answer from Java side is empty")


@pytest.fixture(autouse=True)
def _quiet_machine(monkeypatch):
    monkeypatch.setattr("os.getloadavg", lambda: (0, 0, 0))


@pytest.mark.parametrize(
    "done",
    [
        Finished(-9, ""),
        Finished(137, ""),
        replace(RAISED, memory_ran_out=True),
        Finished(1, "ImportError: libarrow.so.1100: failed to map segment from shared object"),
        Finished(1, "RuntimeError: can't start new thread"),
        Finished(1, "OSError: [Errno 12] Cannot allocate memory"),
        Finished(1, "Could not allocate compressed class space: 1073741824 bytes"),
    ],
)
def test_the_machine_is_blamed(done):
    with pytest.raises(MachineError):
        blame.cause_of(done, {})


@pytest.mark.parametrize("said", ["Permission denied (os error 13)", "Hash mismatch for `six`"])
def test_some_words_blame_the_machine_only_when_an_installer_says_them(said):
    assert blame.cause_of(Finished(1, said), {}).text == "The job exited with code 1."
    with pytest.raises(MachineError):
        blame.cause_of(Finished(1, said), {}, is_installer=True)


def test_a_death_without_a_word_needs_a_second_look_and_an_exception_does_not():
    assert blame.cause_of(LOST_JVM, {}).is_silent
    assert blame.cause_of(Finished(-11, ""), {}).is_silent
    cause = blame.cause_of(RAISED, {})
    assert (cause.text, cause.is_silent) == ("KeyError: 'EUR'", False)


def test_a_time_out_is_the_machines_only_under_load(monkeypatch):
    late = Finished(-9, "", timed_out=True)
    assert blame.cause_of(late, {}).fault == blame.HANG
    monkeypatch.setattr("os.getloadavg", lambda: (9999, 0, 0))
    with pytest.raises(MachineError, match="too busy"):
        blame.cause_of(late, {})


def test_a_memory_limit_accounts_for_a_silent_death_but_not_for_an_exception(monkeypatch):
    monkeypatch.setattr(limits, "has_memory_ulimit", lambda: True)
    assert blame.cause_of(RAISED, {}).text == "KeyError: 'EUR'"
    with pytest.raises(MachineError, match="memory limit"):
        blame.cause_of(LOST_JVM, {})


@pytest.mark.parametrize(
    ("own", "files", "expected"),
    [
        ("0::/a/b", {"a/memory.max": "3000000000", "a/b/memory.max": "max"}, 1),
        ("0::/", {"cpu.max": "100000 100000"}, 1),
        ("4:memory:/docker/1", {"memory/memory.limit_in_bytes": "2100000000"}, 1),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"}, 3),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 4),
    ],
)
def test_the_pool_fits_the_cgroup(own, files, expected, tmp_path, monkeypatch):
    for name, text in {**files, "own": own}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(limits, "CGROUPS", tmp_path)
    monkeypatch.setattr(limits, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(4))
    monkeypatch.setattr("os.sysconf", lambda _: 1 << 20)
    assert runner.default_jobs() == expected


@pytest.mark.parametrize(
    ("fault", "beside", "expected"),
    [
        ("", "pass", "fail"),
        ("", "fail", "error"),
        ("hang", "error", "error"),
        ("worker-killed", "fail", "error"),
        ("jvm-out-of-memory", "fail", "error"),
        ("pkg-resources-missing", "fail", "fail"),
    ],
)
def test_a_failure_without_a_specific_cause_needs_a_passing_control(fault, beside, expected):
    failed, asked = result(outcome="fail", fault=fault, flink="1.20.5"), []

    def run(cell):
        asked.append(cell)
        return result(outcome=beside)

    assert control.confirmed(Cell("1.20.5", "3.11", "17"), failed, [], run).outcome == expected
    assert [(cell.flink, cell.python) for cell in asked] in ([], [("1.20.5", "3.10")])


def test_a_cell_that_has_passed_does_not_become_uninstallable_for_a_gap_in_an_index():
    def outcome(pandas, fault="no-solution"):
        refused = result(pandas, outcome="uninstallable", fault=fault)
        cell = Cell(refused.flink, "3.11", "17", pandas=pandas)
        return control.confirmed(cell, refused, [result("2.2.3")], None).outcome

    assert outcome("2.2") == "error"
    assert outcome("1.1.5") == outcome("2.2", blame.BUILD_FAILED) == "uninstallable"

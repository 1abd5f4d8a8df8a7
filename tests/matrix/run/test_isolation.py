"""A probe that crashes or hangs its process hides no other. Real processes, with no Flink."""

import sys

import pytest

from flinkenv_core.errors import MachineError
from flinkenv_core.system import process
from flinkenv_matrix.run import full_suite

SCRIPT = """
import os, signal, sys, time
from flinkenv_core.probes.full.verdicts import Seen, settle

def run(names):
    if "crashes" in names:
        os.kill(os.getpid(), signal.SIGSEGV)
    if "killed" in names:
        os.kill(os.getpid(), signal.SIGKILL)
    if "hangs" in names:
        time.sleep(60)
    if "raises" in names:
        raise ValueError("no good")
    if "disk-full" in names:
        raise OSError(28, "No space left on device")
    if "needs-fresh-jvm" in names and sys.argv[1] != "True":
        raise RuntimeError("java.lang.OutOfMemoryError: Metaspace")
    return dict.fromkeys(names, Seen("pass"))

names = sys.argv[2:]
for job in filter(None, (names[:3], names[3:])):
    settle(job, run, 1 if "hangs" in job else 60)
"""


def launch(arguments, timeout, *, fresh=False):
    return process.run([sys.executable, "-c", SCRIPT, str(fresh), *arguments[3:]], timeout=timeout)


@pytest.mark.parametrize(
    ("culprit", "verdict", "observed"),
    [
        ("raises", "fail", "ValueError: no good"),
        ("crashes", "fail", "Python crashed with SIGSEGV."),
        ("hangs", "fail", "The job hung, and was stopped at the time limit."),
        ("needs-fresh-jvm", "pass", ""),
    ],
)
def test_the_others_still_get_their_verdicts(culprit, verdict, observed, monkeypatch):
    monkeypatch.setattr("os.getloadavg", lambda: (0, 0, 0))
    outcomes = full_suite.settle(launch, [culprit, "a", "b", "later"])
    found = {name: (outcome.verdict, outcome.observed) for name, outcome in outcomes.items()}
    assert found == {culprit: (verdict, observed)} | dict.fromkeys(
        ["a", "b", "later"], ("pass", "")
    )


@pytest.mark.parametrize("culprit", ["killed", "disk-full", "hangs"])
def test_the_machines_fault_is_no_verdict(culprit, monkeypatch):
    monkeypatch.setattr("os.getloadavg", lambda: (9999, 9999, 9999))
    with pytest.raises(MachineError):
        full_suite.settle(launch, [culprit])


def test_a_script_that_cannot_start_fails_every_probe_with_its_reason():
    def broken(arguments, timeout, *, fresh=False):
        return process.run([sys.executable, "-c", "import absent"])

    reason = "ModuleNotFoundError: No module named 'absent'"
    assert full_suite.settle(broken, ["a", "b"]) == dict.fromkeys(
        "ab", full_suite.ProbeOutcome("fail", reason)
    )

"""However a command is stopped, what was there stays whole and the next run works."""

import itertools
import os
import subprocess
import sys
from pathlib import Path
from signal import SIGINT, SIGKILL, SIGTERM

import pytest

from flinkenv_matrix.model.store import load
from support import flinkenv_json, start, stop, wait_until

pytestmark = pytest.mark.flink

AXES = ("--flink", "1.20", "--python", "3.11")
SIGNALS = (SIGINT, SIGTERM, SIGKILL)
QUICK_STAGES = ("Resolving", "Collecting", "Writing")
SLOW_STAGES = ("Starting a Flink", "Running the smoke job")


@pytest.mark.parametrize("number", SIGNALS, ids=lambda number: number.name)
@pytest.mark.parametrize(
    "stage", [*QUICK_STAGES, *(pytest.param(s, marks=pytest.mark.extended) for s in SLOW_STAGES)]
)
def test_a_build_that_is_stopped_leaves_the_earlier_artifact_and_nothing_else(stage, number):
    Path("env.zip").write_text("earlier")
    tool = start("build", *AXES, "-o", "env.zip")
    assert any(line.startswith(stage) for line in tool.stderr)
    if stage == "Writing":
        wait_until(lambda: len(os.listdir()) > 1)

    stop(tool, number)

    assert os.listdir() == ["env.zip"]
    assert Path("env.zip").read_text() == "earlier"


@pytest.mark.parametrize("number", [SIGINT, SIGTERM], ids=lambda number: number.name)
def test_a_signal_that_arrives_in_a_finalizer_still_stops_the_command(number):
    code = f"""import signal, sys, time, weakref
from flinkenv.cli.main import main
from flinkenv_matrix.model import store

def published(*_, **__):
    weakref.finalize(set(), signal.raise_signal, {number:d})
    time.sleep(10)
    return []

store.published, sys.argv[1:] = published, ["table"]
main()"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (128 + number, "")


@pytest.mark.extended
@pytest.mark.parametrize("command", ["test", "build"])
def test_a_cold_cache_survives_being_stopped_ever_later(tmp_path, command):
    """The runs are stopped while they download, install, strip, compile, compress and run."""
    own = ("--results", "r") if command == "test" else ("--no-verify", "-o", "env.zip")
    env = os.environ | {"FLINKENV_CACHE_DIR": str(tmp_path / "cache")}
    for stops, number in enumerate(itertools.cycle(SIGNALS)):
        tool = start(command, *AXES, *own, env=env)
        try:
            tool.communicate(timeout=0.7 * 1.35**stops)
            break
        except subprocess.TimeoutExpired:
            stop(tool, number)
        if command == "test" and Path("r").exists():
            assert {result.outcome for result in load(Path("r"))} <= {"pass"}

    assert (tool.returncode, stops > 3) == (0, True)
    if command == "build":
        lock = ("--lock", "env.zip.lock.json", "--no-verify")
        flinkenv_json("build", *lock, "-o", "again.zip")
        assert Path("again.zip").read_bytes() == Path("env.zip").read_bytes()

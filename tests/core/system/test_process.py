import os
import signal
import threading
import time

import pytest

from flinkenv_core.system import process
from flinkenv_core.system.parallel import parallel_map


def test_an_interrupt_stops_every_thread_even_where_pools_nest():
    finished = []

    def work(index):
        if index == 0:
            parallel_map(lambda _: process.run(["sleep", "30"]), range(2), 2)
        time.sleep(1)  # By now the inner pool has unwound.
        finished.append(process.run(["true"]))

    previous = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGUSR1)).start()
    with pytest.raises(KeyboardInterrupt):
        parallel_map(work, range(2), 2)
    signal.signal(signal.SIGUSR1, previous)
    assert finished == []
    assert process.run(["true"]).ok


def test_a_time_limit_ends_the_whole_tree(tmp_path):
    done = process.run(["sh", "-c", "(sleep 1; touch late) & echo started; sleep 30"], timeout=0.5)
    time.sleep(1)
    assert (done.timed_out, done.output) == (True, "started\n")
    assert not (tmp_path / "late").exists()


def test_the_hosts_python_and_flink_variables_do_not_reach_a_job(monkeypatch):
    for name in ("PYTHONPATH", "PYTHONHOME", "FLINK_HOME", "JAVA_HOME", "CONDA_PREFIX"):
        monkeypatch.setenv(name, "/stray")
    monkeypatch.setenv("HTTPS_PROXY", "kept")
    seen = process.run(["env"]).output
    assert "/stray" not in seen
    assert "HTTPS_PROXY=kept" in seen

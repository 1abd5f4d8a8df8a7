"""Helpers that tests share."""

import contextlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parents[1]


def flinkenv(*arguments, expect=0, env=None, **options):
    """Runs the CLI as a user does, and checks its exit code."""
    done = subprocess.run(
        [sys.executable, "-m", "flinkenv", *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | (env or {}),
        **options,
    )
    assert done.returncode == expect, done.stdout + done.stderr
    assert not done.stderr.startswith("Traceback"), done.stderr
    return done


def flinkenv_json(*arguments, **options):
    return json.loads(flinkenv(*arguments, "--json", **options).stdout)


def start(*arguments, **options):
    """The CLI in the background. Its progress can be read from `stderr`."""
    command = [sys.executable, "-m", "flinkenv", *map(str, arguments)]
    return psutil.Popen(command, stderr=subprocess.PIPE, text=True, **options)


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "It did not happen in time."
        time.sleep(0.1)
    return value


def family_of(tool):
    with contextlib.suppress(psutil.Error):
        return tool.children(recursive=True)
    return []


def listeners_below(tool):
    found = set()
    for member in family_of(tool):
        with contextlib.suppress(psutil.Error):
            found |= {c.laddr for c in member.net_connections() if c.status == psutil.CONN_LISTEN}
    return found


def finish_on_loopback(tool):
    """Waits for a started command, which must succeed and have listened on loopback alone."""
    listeners = set()
    while tool.poll() is None:
        listeners |= listeners_below(tool)
        time.sleep(0.3)
    assert tool.returncode == 0, tool.stderr.read()
    assert len(listeners) > 5  # Flink's, Beam's and py4j's.
    assert {address.ip.removeprefix("::ffff:") for address in listeners} <= {"127.0.0.1", "::1"}


def stop(tool, number):
    """Signals a started command. It must end with no traceback, and its processes with it."""
    family = family_of(tool)
    tool.send_signal(number)
    said = tool.communicate(timeout=30)[1]
    assert "Traceback" not in said, said
    wait_until(lambda: not any(map(_is_alive, family)), seconds=5)


def _is_alive(member):
    with contextlib.suppress(psutil.Error):
        return member.is_running() and member.status() != psutil.STATUS_ZOMBIE
    return False

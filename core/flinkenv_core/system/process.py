"""Starts every subprocess, and sees to it that none outlives the tool."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from flinkenv_core.system import limits
from flinkenv_core.system.redact import without_credentials

Command = Sequence[str | Path]
Stream = IO[bytes] | int

MAX_OUTPUT_BYTES = 8 << 20
# Each of these would let the host's Python, Flink, Java or conda leak into a job.
_STRAY_PREFIXES = (
    *("PYTHON", "_PYTHON", "PYFLINK_", "FLINK_", "JAVA_", "_JAVA_", "JDK_JAVA_", "JVM_ARGS"),
    *("CLASSPATH", "CONDA_", "VIRTUAL_ENV", "HADOOP_", "SUBMIT_ARGS", "WORKER_ID"),
    *("LD_LIBRARY_PATH", "LD_PRELOAD"),
)


@dataclass(frozen=True)
class Finished:
    returncode: int
    output: str  # Standard output and error together, without credentials.
    timed_out: bool = False
    memory_ran_out: bool = False  # The kernel killed some process for memory meanwhile.

    @property
    def ok(self) -> bool:
        return self.returncode == 0 and not self.timed_out


class _Reaper:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def tell(self, is_wanted: bool, item: int | str) -> None:
        with self._lock:
            if self._process is None:
                script = Path(__file__).with_name("reaper.py")
                self._process = subprocess.Popen(
                    [sys.executable, "-I", "-S", script],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    bufsize=0,
                    start_new_session=True,
                )
            assert self._process.stdin
            self._process.stdin.write(f"{json.dumps([is_wanted, item])}\n".encode())


_reaper = _Reaper()
_running: set[int] = set()
_stops: list[None] = []  # One for each `all_stopped` block, since pools nest.


def clean_environment(**extra: str | Path) -> dict[str, str]:
    """The user's variables (proxies, certificates), less those that would change a verdict."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith(_STRAY_PREFIXES)}
    # Java decodes file names by the locale.
    return kept | {"LC_ALL": "C.UTF-8"} | {name: str(value) for name, value in extra.items()}


@contextlib.contextmanager
def spawn(
    command: Command,
    *,
    stdout: Stream,
    stderr: Stream = subprocess.STDOUT,
    stdin: Stream = subprocess.DEVNULL,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
) -> Iterator[subprocess.Popen[bytes]]:
    """Runs a command in a process group of its own, which is killed when the block ends."""
    _raise_if_stopping()
    with subprocess.Popen(
        command,
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        env=clean_environment() if env is None else env,
        cwd=cwd,
        start_new_session=True,
    ) as child:
        try:
            _running.add(child.pid)
            _reaper.tell(True, child.pid)
            _raise_if_stopping()
            yield child
        finally:
            _kill_group(child.pid)
            _running.discard(child.pid)
            _reaper.tell(False, child.pid)


def run(
    command: Command,
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    timeout: float | None = None,
) -> Finished:
    kills_before = limits.out_of_memory_kills()
    # A file, not a pipe: a JVM that the command left behind would keep a pipe open.
    with tempfile.TemporaryFile() as output:
        with spawn(command, stdout=output, env=env, cwd=cwd) as child:
            waiter = threading.Thread(target=child.wait, daemon=True)
            waiter.start()
            waiter.join(timeout)
            timed_out = waiter.is_alive()
        _raise_if_stopping()
        memory_ran_out = limits.out_of_memory_kills() > kills_before
        return Finished(child.returncode, read_tail(output), timed_out, memory_ran_out)


@contextlib.contextmanager
def removed_if_killed(path: Path) -> Iterator[Path]:
    """For a half-written file or folder, which SIGKILL leaves no chance to remove."""
    _reaper.tell(True, name := str(path.absolute()))
    try:
        yield path
    finally:
        _reaper.tell(False, name)


def read_tail(file: IO[bytes]) -> str:
    file.seek(max(0, file.seek(0, os.SEEK_END) - MAX_OUTPUT_BYTES))
    return without_credentials(file.read().decode(errors="replace"))


@contextlib.contextmanager
def all_stopped() -> Iterator[None]:
    """Kills what other threads run, and interrupts them until the block ends.

    They see KeyboardInterrupt, so a killed job is never mistaken for a failed one.
    """
    _stops.append(None)
    try:
        for group in list(_running):
            _kill_group(group)
        yield
    finally:
        _stops.pop()


def _raise_if_stopping() -> None:
    if _stops:
        raise KeyboardInterrupt


def _kill_group(group: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        if sys.platform == "win32":  # It has no groups, and runs only uv, for a container's sake.
            os.kill(group, signal.SIGTERM)
        else:
            os.killpg(group, signal.SIGKILL)

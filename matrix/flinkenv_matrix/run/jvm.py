"""Runs a cell's Python as a Flink client: of a JVM that is kept warm, or of a fresh one."""

import contextlib
import os
import re
import select
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

import psutil

from flinkenv_core.flink import job_env
from flinkenv_core.install.conda import Jdk
from flinkenv_core.install.venv import Environment, assemble
from flinkenv_core.system import cache, process
from flinkenv_core.system.resources import PROBES

# Jobs of seconds never repay the optimising compiler or a concurrent collector.
_QUICK_START = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData -XX:MetaspaceSize=256m"
_SHARED_HEAP = "-Xms384m -Xmx512m"
_MAX_RESIDENT_BYTES = 1_200_000_000
_START_SECONDS = 120
_PORT = re.compile(rb"FLINKENV-PORT (\d+)\n")


class Launch(Protocol):
    def __call__(
        self, arguments: Sequence[str | Path], timeout: float, *, fresh: bool = False
    ) -> process.Finished:
        """Runs the cell's Python with these arguments, in a scratch folder."""


class SharedJvm:
    """One JVM at a time, which serves one client at a time, whatever its Python or packages."""

    def __init__(self) -> None:
        self._serves: tuple[str, str] | None = None  # Flink's version and the JDK's.
        self._host: subprocess.Popen[bytes] | None = None
        self._current_cell = Path()
        self._resources = contextlib.ExitStack()

    def open_gateway(self, environment: Environment, jdk: Jdk) -> int | None:
        """A port for the next client. None if this environment cannot start a JVM."""
        flink = next(d.version for d in environment.distributions if d.pin.name == "apache-flink")
        warm = self._serves == (flink, jdk.version) and self._is_healthy()
        if not (warm and (port := self._ask())):
            self.close()
            self._start(environment, jdk)
            if not (port := self._ask()):
                self.close()
                return None
            self._serves = (flink, jdk.version)
        self._current_cell.unlink(missing_ok=True)
        self._current_cell.symlink_to(environment.path)
        return port

    def close(self) -> None:
        self._serves = self._host = None
        with contextlib.suppress(BrokenPipeError):
            self._resources.close()

    def _start(self, environment: Environment, jdk: Jdk) -> None:
        work = self._resources.enter_context(cache.scratch())
        # Its own copy, since the JVM reads its jars long after this cell is gone.
        own = assemble(work / "env", environment.interpreter, environment.distributions)
        # Some releases start workers as plain `python`, which must be the client's own.
        self._current_cell = work / "cell"
        variables = _variables(replace(own, path=self._current_cell), jdk, work, _SHARED_HEAP)
        self._host = self._resources.enter_context(
            process.spawn(
                [own.python, PROBES / "jvm_host.py"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=variables,
                cwd=work,
            )
        )

    def _ask(self) -> int | None:
        assert self._host and self._host.stdin and self._host.stdout
        with contextlib.suppress(BrokenPipeError):
            os.write(self._host.stdin.fileno(), b"\n")
        heard = b""
        while select.select([self._host.stdout], [], [], _START_SECONDS)[0]:
            if not (chunk := os.read(self._host.stdout.fileno(), 65536)):
                break
            heard = heard[-100:] + chunk
            if found := _PORT.search(heard):
                return int(found[1])
        return None

    def _is_healthy(self) -> bool:
        """Every job leaks a little, so a JVM is retired by its size."""
        assert self._host
        try:
            jvms = psutil.Process(self._host.pid).children()
            return len(jvms) == 1 and jvms[0].memory_info().rss < _MAX_RESIDENT_BYTES
        except psutil.Error:
            return False


@dataclass(frozen=True)
class CellClient:
    """A cell's environment, ready to run scripts."""

    environment: Environment
    jdk: Jdk
    work: Path
    shared: SharedJvm | None

    def launch(
        self, arguments: Sequence[str | Path], timeout: float, *, fresh: bool = False
    ) -> process.Finished:
        """A `Launch`: what fails cannot affect what is launched next."""
        if fresh or self.shared is None:
            return self.run_alone(arguments, timeout)
        done = self.run_shared(arguments, timeout)
        if not done.ok:
            self.shared.close()
        return done

    def run_shared(self, arguments: Sequence[str | Path], timeout: float) -> process.Finished:
        port = self.shared and self.shared.open_gateway(self.environment, self.jdk)
        if not (self.shared and port):
            return self.run_alone(arguments, timeout)
        done = self.run_alone(arguments, timeout, PYFLINK_GATEWAY_PORT=str(port))
        if done.timed_out:
            self.shared.close()  # The hung workers are its children.
        return done

    def run_alone(
        self,
        arguments: Sequence[str | Path],
        timeout: float,
        cwd: Path | None = None,
        **extra: str,
    ) -> process.Finished:
        """As a user runs a script: PyFlink starts a JVM if the script needs one."""
        variables = _variables(self.environment, self.jdk, self.work) | extra
        command = [self.environment.python, *arguments]
        return process.run(command, env=variables, cwd=cwd or self.work, timeout=timeout)


def _variables(environment: Environment, jdk: Jdk, work: Path, heap: str = "") -> dict[str, str]:
    return job_env.for_script(
        environment.python,
        jdk,
        work,
        f"{_QUICK_START} {heap}",
        TZ="UTC",
        MALLOC_ARENA_MAX="2",
        # Its idle threads would spin on the cores that other cells need.
        OPENBLAS_NUM_THREADS="1",
    )

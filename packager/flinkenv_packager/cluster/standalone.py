"""Flink's client on this machine, and a standalone cluster on loopback for it to submit to."""

import contextlib
import itertools
import logging
import re
import socket
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

from flinkenv_core.errors import MachineError
from flinkenv_core.facts.releases import Release
from flinkenv_core.faults import blame
from flinkenv_core.flink import job_env, loopback
from flinkenv_core.flink.loader_log import LibraryWatch
from flinkenv_core.install import conda
from flinkenv_core.system import cache, process
from flinkenv_core.system.process import Finished
from flinkenv_packager.cluster.flink_home import FlinkHome, flink_home
from flinkenv_packager.cluster.jobs import QUICK_JVM, START_SECONDS, Submission, plain_name
from flinkenv_packager.cluster.rest import Address, Rest

log = logging.getLogger("flinkenv")

LOOPBACK = "127.0.0.1"
# A cluster's nodes do not have this machine's certificate and time zone settings.
_HOST_SETTING = re.compile(r"SSL_|_CA_BUNDLE|_CA_CERTS|^TZDIR$")
_PLAIN_PATH = re.compile(r"[\w/.+-]+", re.ASCII)
_QUICK_VARIABLES = {
    "JVM_ARGS": f"{QUICK_JVM} -XX:+UseSerialGC",
    # While this is empty, old releases add a second collector.
    "FLINK_ENV_JAVA_OPTS_TM": "-XX:+UseSerialGC",
}
_LOGS = ("taskmanager", "jobmanager")


class FlinkClient:
    """`flink run` on this machine, aimed at the cluster at `address`."""

    def __init__(self, home: FlinkHome, java: str, address: Address, work: Path, quick: bool):
        self.release = home.release
        self.address = address
        self.rest = Rest.at(address)
        self.work = work
        self.home = home
        self.jdk = conda.jdk(java or home.release.default_java)
        self.daemons: list[subprocess.Popen[bytes]] = []  # If the cluster is this machine's own.
        self.libraries = LibraryWatch(work / "libraries")
        self._quick = quick
        self._numbers = itertools.count()
        # Flink's scripts leave paths unquoted, and the cache's may hold a space.
        (work / "flink").symlink_to(home.path)
        (work / "jdk").symlink_to(self.jdk.home)
        for folder in ("tmp", "log", "home"):
            (work / folder).mkdir()

    def script(self, name: str) -> Path:
        return self.work / "flink" / "bin" / name

    def variables(self, settings: Mapping[str, object] | None = None) -> dict[str, str]:
        """The variables under which Flink's scripts use this cluster, with these settings."""
        conf = self.work / f"conf-{next(self._numbers)}"
        ours = {
            "execution.target": "remote",
            "rest.address": self.address.host,
            "rest.port": self.address.port,
            "io.tmp.dirs": self.work / "tmp",
        }
        self.home.write_configuration(conf, ours | dict(settings or {}))
        jvm = _QUICK_VARIABLES if self._quick else {"JVM_ARGS": ""}
        inherited = job_env.for_flink(
            self.work / "jdk",
            [self.script("")],
            self.work,
            HOME=self.work / "home",  # Or ~/.local could supply what an archive lacks.
            FLINK_HOME=self.work / "flink",
            _FLINK_HOME_DETERMINED="1",
            FLINK_CONF_DIR=conf,
            FLINK_PID_DIR=self.work / "tmp",
            no_grpc_proxy=f"localhost,{LOOPBACK}",
        )
        kept = {name: value for name, value in inherited.items() if not _HOST_SETTING.search(name)}
        return kept | jvm | {"JVM_ARGS": f"{jvm['JVM_ARGS']} -Djava.io.tmpdir={self.work / 'tmp'}"}

    def place(self, path: Path) -> str:
        if _PLAIN_PATH.fullmatch(str(path.absolute())):
            return str(path.absolute())
        alias = self.work / f"input-{next(self._numbers)}" / plain_name(path)
        alias.parent.mkdir()
        alias.symlink_to(path.absolute())
        return str(alias)

    def submit(self, submission: Submission, timeout: float) -> Finished:
        command = [str(self.script("flink")), "run", *submission.arguments]
        variables = self.variables(submission.settings) | dict(submission.variables)
        timed_out = False
        with (
            open(self.work / "client.log", "wb") as output,
            process.spawn(command, stdout=output, env=variables, cwd=self.work) as client,
        ):
            try:
                client.wait(timeout)
            except subprocess.TimeoutExpired:
                timed_out = True
        return Finished(client.returncode, self.last_output(), timed_out)

    def require_running(self) -> None:
        """Raises MachineError if a daemon was killed, which no job can be blamed for."""
        for daemon in self.daemons:
            if daemon.poll() is not None:
                blame.cause_of(Finished(daemon.returncode, self.logs()), {})

    def last_output(self) -> str:
        return self._read("client")

    def logs(self) -> str:
        return "\n".join(self._read(name) for name in _LOGS)

    def _read(self, name: str) -> str:
        with open(self.work / f"{name}.log", "a+b") as file:
            return process.read_tail(file)


@contextlib.contextmanager
def client_for(
    address: Address, release: Release, *, python: str = "", java: str = "", quick: bool = True
) -> Iterator[FlinkClient]:
    """A client for a cluster that is running already."""
    home = flink_home(release, python)
    with cache.scratch() as work:
        yield FlinkClient(home, java, address, work, quick)


@contextlib.contextmanager
def standalone(
    release: Release,
    *,
    python: str = "",
    java: str = "",
    quick: bool = True,
    settings: Mapping[str, object] | None = None,
    worker_variables: Mapping[str, str] | None = None,
) -> Iterator[FlinkClient]:
    """A JobManager and a TaskManager, as separate processes, for the length of the block.

    Submit with `cluster.run`. `quick` trades the JVMs' peak speed for their start-up: turn it off
    to measure throughput. `settings` are Flink's, and win over those made here.
    """
    rest_port, rpc_port = _free_ports(2)
    address = Address(LOOPBACK, rest_port)
    with (
        client_for(address, release, python=python, java=java, quick=quick) as client,
        contextlib.ExitStack() as running,
    ):
        hosts = ("jobmanager.rpc.address", "jobmanager.bind-host", "rest.bind-address")
        ours = {
            **dict.fromkeys((*hosts, "taskmanager.host", "taskmanager.bind-host"), LOOPBACK),
            "jobmanager.rpc.port": rpc_port,
            "jobmanager.memory.process.size": "1g",
            "taskmanager.numberOfTaskSlots": 4,
            # Reserved, not touched. The default Metaspace ends with the ninth Python job.
            "taskmanager.memory.process.size": "3g",
            "taskmanager.memory.jvm-metaspace.size": "768m",
            "taskmanager.memory.managed.size": "1g",
            "taskmanager.memory.network.min": "64m",
            "taskmanager.memory.network.max": "64m",
            # The TaskManager may be up first, and would wait 10 s before it tried again.
            "cluster.registration.error-delay": 200,
            "web.submit.enable": "false",
            "web.tmpdir": client.work / "tmp",
        }
        variables = client.variables(ours | dict(settings or {})) | dict(worker_variables or {})
        variables["JAVA_TOOL_OPTIONS"] = loopback.java_tool_options(client.jdk)
        variables |= client.libraries.variables()
        log.info("Starting a Flink %s cluster on loopback", release.version)
        client.daemons = [
            running.enter_context(
                process.spawn(
                    [client.script(f"{name}.sh"), "start-foreground"],
                    stdout=running.enter_context(open(client.work / f"{name}.log", "wb")),
                    env=variables,
                    cwd=client.work,
                )
            )
            for name in reversed(_LOGS)
        ]
        if not client.rest.wait_for_task_managers(
            1, lambda: all(daemon.poll() is None for daemon in client.daemons), START_SECONDS
        ):
            raise MachineError(
                f"A local Flink {release.version} cluster did not start.",
                "Check free memory and disk, then try again. `flinkenv -v` shows its log.",
                log=client.logs(),
            )
        yield client


def _free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as held:
        servers = [held.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in servers]

"""A JobManager and two TaskManagers in containers, on a network with no route out."""

import contextlib
import logging
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from docker.errors import APIError
from docker.models.containers import Container
from docker.types import Mount

from flinkenv_core.errors import MachineError
from flinkenv_core.facts import platform
from flinkenv_core.facts.releases import Release
from flinkenv_core.install import conda
from flinkenv_core.system import cache
from flinkenv_core.system.process import Finished
from flinkenv_packager.cluster.flink_home import as_properties, flink_home
from flinkenv_packager.cluster.jobs import QUICK_JVM, START_SECONDS, Submission, plain_name
from flinkenv_packager.cluster.rest import Address, Rest
from flinkenv_packager.docker.base_image import Base
from flinkenv_packager.docker.engine import Engine, copy_into, finish, is_running, output_of

log = logging.getLogger("flinkenv")

TASK_MANAGERS = 2
_ROOT = "/flinkenv"
_JOB_MANAGER = Address("jobmanager", 8081)
_SETTINGS: Mapping[str, object] = {
    "jobmanager.rpc.address": _JOB_MANAGER.host,
    "rest.address": _JOB_MANAGER.host,
    "rest.port": _JOB_MANAGER.port,
    **dict.fromkeys(
        ("jobmanager.bind-host", "taskmanager.bind-host", "rest.bind-address"), "0.0.0.0"
    ),
    # With one slot each, a parallelism of two has to use both.
    "taskmanager.numberOfTaskSlots": 1,
    "cluster.registration.error-delay": 200,
    # Four JVMs on a busy engine miss the default of 10 s, through no fault of the artifact's.
    **dict.fromkeys(("akka.ask.timeout", "pekko.ask.timeout"), "120s"),
    "heartbeat.timeout": 300_000,
}
# The network is out of the host's reach, and bash is all that a base is sure to have.
_HTTP = r"""exec 3<>/dev/tcp/127.0.0.1/"$0" || exit
printf '%s %s HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n' "$1" "$2" >&3; cat <&3"""


class Containers:
    """A `Cluster`. The client has a container of its own, so no other sees the artifact."""

    def __init__(self, engine: Engine, base: Base, release: Release, python: str, java: str):
        self.release = release
        self.rest = Rest(_JOB_MANAGER, self._request, poll_seconds=1.5)
        self._engine = engine
        self._base = base
        self._network = engine.private_network()
        self._daemons: list[Container] = []
        self._client: Container | None = None
        self._inputs: dict[str, Path] = {}
        # Flink unpacks into /tmp, and a volume is quicker than a container's own layer.
        self._mounts = [Mount("/tmp", None)]
        # No collector is chosen: a JVM would not start if the image's configuration chose another.
        self._variables = {"JAVA_TOOL_OPTIONS": QUICK_JVM}
        self._home = None if base.flink else flink_home(release, python)
        if self._home:
            self.mount(self._home.path, f"{_ROOT}/flink")
            self._variables |= {"FLINK_HOME": f"{_ROOT}/flink", "FLINK_LOG_DIR": "/tmp"}
        if not base.has_java:
            self._jdk = conda.jdk(java or release.default_java, platform.native(base.glibc))
            self.mount(self._jdk.entry.path, f"{_ROOT}/jdk")
            inside = self._jdk.home.relative_to(self._jdk.entry.path)
            self._variables["JAVA_HOME"] = str(Path(_ROOT, "jdk", inside))

    def __enter__(self) -> Containers:
        return self

    def __exit__(self, *_: object) -> None:
        """Frees their memory at once. The engine's janitor removes them."""
        for container in self._daemons:
            with contextlib.suppress(APIError):
                container.kill()

    def mount(self, folder: Path, target: str) -> None:
        """For every container that is started from now on."""
        self._mounts.append(Mount(target, str(folder.resolve()), type="bind", read_only=True))

    def place(self, path: Path) -> str:
        if any(mount["Target"] == str(path) for mount in self._mounts):
            return str(path)
        target = f"{_ROOT}/input-{len(self._inputs)}/{plain_name(path)}"
        self._inputs[target] = path
        return target

    def start_session(self, timeout: float) -> None:
        log.info("Starting a JobManager and %d TaskManagers on %s", TASK_MANAGERS, self._base.name)
        self._start_daemons("jobmanager", [], {})
        if not self.rest.wait_for_task_managers(
            TASK_MANAGERS,
            lambda: all(map(is_running, self._daemons)),
            max(timeout, START_SECONDS),
        ):
            raise self._not_running()

    def run_application(self, submission: Submission, timeout: float) -> Finished:
        """The driver runs in the JobManager, which ends with it."""
        log.info("Running the job in application mode on %s", self._base.name)
        self._start_daemons("standalone-job", submission.arguments, submission.settings)
        job_manager, *task_managers = self._daemons
        deadline = time.monotonic() + timeout
        while time.monotonic() < deadline:
            # Asked first, since they may follow a JobManager that has ended.
            can_run = all(map(is_running, task_managers))
            if not is_running(job_manager):
                break
            if not can_run:
                raise self._not_running()
            time.sleep(self.rest.poll_seconds)
        return finish(job_manager, self.rest.poll_seconds)

    def submit(self, submission: Submission, timeout: float) -> Finished:
        command = [f"{_ROOT}/flink/bin/flink" if self._home else "flink", "run"]
        command += ["-m", str(_JOB_MANAGER)]  # Old entrypoints configure only their daemons.
        self._client = self._start(
            "client",
            [*command, *submission.arguments],
            {"execution.target": "remote", **submission.settings},
            self._inputs,
            submission.variables,
        )
        return finish(self._client, timeout)

    def last_output(self) -> str:
        return output_of(self._client) if self._client else ""

    def logs(self) -> str:
        return "\n".join(output_of(daemon) for daemon in reversed(self._daemons))

    def _not_running(self) -> MachineError:
        return MachineError(
            f"Flink {self.release.version} does not run in containers of {self._base.name}.",
            "Give Docker 4 GB of memory and idle CPU. `flinkenv -v` shows the containers' logs.",
            log=self.logs(),
        )

    def _start_daemons(
        self, role: str, arguments: Sequence[str], settings: Mapping[str, object]
    ) -> None:
        inputs = self._inputs if arguments else {}
        command = [*self._daemon(role), *arguments]
        self._daemons = [self._start(_JOB_MANAGER.host, command, settings, inputs)]
        for name in (f"taskmanager-{n + 1}" for n in range(TASK_MANAGERS)):
            own = {"taskmanager.host": name}
            self._daemons.append(self._start(name, self._daemon("taskmanager"), own))

    def _daemon(self, role: str) -> list[str]:
        return [f"{_ROOT}/flink/bin/{role}.sh", "start-foreground"] if self._home else [role]

    def _start(
        self,
        name: str,
        command: Sequence[str],
        settings: Mapping[str, object],
        inputs: Mapping[str, Path] | None = None,
        variables: Mapping[str, str] | None = None,
    ) -> Container:
        settings = {**_SETTINGS, **settings}
        files = dict(inputs or {})
        environment = self._variables | dict(variables or {})
        options: dict[str, Any] = {"environment": environment, "mounts": self._mounts}
        with contextlib.ExitStack() as cleanup:
            if self._home:
                conf = cleanup.enter_context(cache.scratch()) / "conf"
                self._home.write_configuration(conf, settings)
                files[f"{_ROOT}/conf"] = conf
                environment["FLINK_CONF_DIR"] = f"{_ROOT}/conf"
                # Only root is sure to be let into the mounted cache.
                options |= {"entrypoint": ["env"], "user": "0"}
            else:
                environment["FLINK_PROPERTIES"] = as_properties(settings)
            container = self._engine.create(
                self._base.image, command, network=self._network, alias=name, **options
            )
            if files:
                copy_into(container, files)
        container.start()
        return container

    def _request(self, method: str, path: str) -> bytes:
        command = ["bash", "-c", _HTTP, str(_JOB_MANAGER.port), method, path]
        try:
            answer = self._daemons[0].exec_run(command).output
        except APIError:
            raise MachineError(
                "The JobManager's container has stopped.",
                "Give Docker more memory, and try again.",
                log=self.logs(),
            ) from None
        assert isinstance(answer, bytes)
        return answer.partition(b"\r\n\r\n")[2]

"""What every kind of cluster offers, and how one job is seen through to its end on any of them."""

import logging
import re
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from flinkenv_core.errors import MachineError
from flinkenv_core.facts.releases import Release
from flinkenv_core.system import limits
from flinkenv_core.system.process import Finished
from flinkenv_packager.cluster.rest import FlinkJob, Rest

log = logging.getLogger("flinkenv")

PYTHON_DRIVER = "org.apache.flink.client.python.PythonDriver"
START_SECONDS = 600
# A short job is all start-up, which the optimising compiler and the verifier only slow down.
QUICK_JVM = (
    "-XX:TieredStopAtLevel=1 -XX:-UsePerfData"
    " -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote"
)
_SUBMITTED = re.compile(r"Job has been submitted with JobID ([0-9a-f]{32})")
_ARRIVAL_SECONDS = 2  # For a job that its client sent just before it was stopped.
_CANCEL_SECONDS = 20


@dataclass(frozen=True)
class Submission:
    arguments: Sequence[str]  # Those of `flink run`.
    variables: Mapping[str, str] = field(default_factory=dict)
    settings: Mapping[str, object] = field(default_factory=dict)  # Flink's, for the client.


class Cluster(Protocol):
    @property
    def release(self) -> Release: ...

    @property
    def rest(self) -> Rest: ...

    def place(self, path: Path) -> str:
        """The path under which the client finds this local file or folder."""

    def submit(self, submission: Submission, timeout: float) -> Finished:
        """Runs `flink run` until it exits."""

    def last_output(self) -> str:
        """What the latest client has printed, even if it was interrupted."""

    def logs(self) -> str:
        """What the cluster's own processes have logged, where that can be read."""


@dataclass(frozen=True)
class Run:
    client: Finished
    jobs: Sequence[FlinkJob]  # As they stood before any was cancelled.
    failures: str  # The stack traces of those that failed.
    seconds: float

    @property
    def output(self) -> str:
        return f"{self.client.output}\n{self.failures}"

    @property
    def timed_out(self) -> bool:
        return self.client.timed_out or (self.client.ok and not all(j.has_ended for j in self.jobs))

    @property
    def ok(self) -> bool:
        return self.client.ok and all(job.state == "FINISHED" for job in self.jobs)


def plain_name(path: Path) -> str:
    """A name that Flink's options and scripts can carry. The suffix picks its extractor."""
    return re.sub(r"[^\w.+-]", "_", path.name, flags=re.ASCII)


def run(cluster: Cluster, submission: Submission, timeout: float) -> Run:
    """Submits, waits for the jobs that the client left running, and cancels those that remain."""
    name = f"flinkenv-{uuid.uuid4().hex[:12]}"
    # A cluster's own strategy would restart a broken worker until the time is up.
    restarts = "restart-strategy" + (".type" if cluster.release.at_least("1.17") else "")
    settings = {"pipeline.name": name, restarts: "none", **submission.settings}

    def own_jobs() -> list[FlinkJob]:
        ids = set(_SUBMITTED.findall(cluster.last_output()))
        return [job for job in cluster.rest.jobs() if job.id in ids or job.name == name]

    started = time.monotonic()
    client = None
    kills_before = limits.out_of_memory_kills()
    try:
        client = cluster.submit(
            Submission(submission.arguments, submission.variables, settings), timeout
        )
        jobs = own_jobs()
        while client.ok and not all(job.has_ended for job in jobs):
            if time.monotonic() > started + timeout:
                break
            time.sleep(cluster.rest.poll_seconds)
            jobs = own_jobs()
        seconds = time.monotonic() - started
        failures = [cluster.rest.failure_of(job) for job in jobs if job.state == "FAILED"]
        memory_ran_out = limits.out_of_memory_kills() > kills_before
        return Run(
            replace(client, memory_ran_out=memory_ran_out), jobs, "\n".join(failures), seconds
        )
    finally:
        if client is None or client.timed_out:
            time.sleep(_ARRIVAL_SECONDS)
        _cancel(own_jobs, cluster.rest)


def _cancel(own_jobs: Callable[[], list[FlinkJob]], rest: Rest) -> None:
    deadline = time.monotonic() + _CANCEL_SECONDS
    try:
        while running := [job for job in own_jobs() if not job.has_ended]:
            if time.monotonic() > deadline:
                log.warning("Job %s has not stopped. Cancel it yourself.", running[0].id)
                return
            for job in running:
                rest.cancel(job)
            time.sleep(rest.poll_seconds)
    except MachineError:
        log.warning("%s does not answer, so a job of this run may be left on it.", rest.address)

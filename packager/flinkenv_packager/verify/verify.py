"""Runs real Flink jobs from a finished artifact, and proves that they ran on nothing else."""

import contextlib
import logging
import re
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from packaging.utils import canonicalize_name

from flinkenv_core.arguments import listed
from flinkenv_core.errors import FindingError, MachineError, UsageError
from flinkenv_core.facts.platform import Platform
from flinkenv_core.facts.releases import Release
from flinkenv_core.facts.versions import minor_of
from flinkenv_core.system import cache
from flinkenv_core.system.resources import SMOKE_JOB
from flinkenv_packager.artifact.formats import Format
from flinkenv_packager.artifact.image_names import official_image, require_reference
from flinkenv_packager.artifact.model import Artifact
from flinkenv_packager.cluster import standalone
from flinkenv_packager.cluster.jobs import PYTHON_DRIVER, Cluster, Run, Submission
from flinkenv_packager.cluster.rest import Address, Rest
from flinkenv_packager.docker import lookup
from flinkenv_packager.verify import submissions
from flinkenv_packager.verify.verifying_jobs import VerifyingJobs
lazy from flinkenv_packager.cluster.containers import TASK_MANAGERS, Containers
lazy from flinkenv_packager.docker.base_image import Base, survey
lazy from flinkenv_packager.docker.engine import Engine, connect

log = logging.getLogger("flinkenv")

DEFAULT_TIMEOUT = 600
_SMOKE_JOB = "The smoke job"

Mode = Literal["standalone", "docker", "cluster"]


@dataclass(frozen=True)
class Verification:
    """What a passed verification saw."""

    mode: Mode
    ran_on: str  # "loopback", a base image, or a cluster's address.
    versions: Mapping[str, str]  # flink, python, numpy, pandas, pyarrow in the worker; and java.
    seconds: float  # From submitting the smoke job to its result.
    hosts: tuple[str, ...]  # Those whose workers reported.
    host_libraries: tuple[str, ...]  # The shared libraries that were not the artifact's.
    jobs: tuple[str, ...]  # What was run, in order.
    output: str = ""  # The end of what the user's own job printed.


@dataclass(frozen=True)
class Checks:
    """What is asked of an artifact, on whatever cluster."""

    job: Path | None = None
    imports: Sequence[str] = ()
    java: str = ""
    timeout: float = DEFAULT_TIMEOUT
    skip_import: Sequence[str] = ()


def verify(
    artifact: Path | str,
    *,
    job: Path | str | None = None,
    docker: bool = False,
    base_image: str = "",
    cluster: str = "",
    imports: Sequence[str] = (),
    skip_import: Sequence[str] = (),
    java: str = "",
    timeout: float = DEFAULT_TIMEOUT,
) -> Verification:
    """Runs the smoke job from a file, folder or image, then the user's `job` if one is given.

    It runs on a local standalone cluster; in containers with `docker` or `base_image`; or on the
    session `cluster` at HOST:PORT. The worker also imports `imports`. `timeout` is for each job.
    Raises FindingError, with the root cause, if the artifact fails.
    """
    java = str(java)
    skipped = tuple(map(canonicalize_name, listed(skip_import)))
    checks = Checks(Path(job) if job else None, listed(imports), java, timeout, skipped)
    _refuse_bad_usage(checks, docker or bool(base_image), cluster)
    if base_image:
        require_reference(base_image)
    address = Address.parse(cluster) if cluster else None
    found = lookup.find_artifact(artifact)
    if java and java not in found.release.javas:
        raise UsageError(
            f"Flink {found.release.version} does not run on Java {java}.",
            f"Use {', '.join(found.release.javas)}.",
        )
    if found.format is Format.IMAGE and (address or base_image):
        raise UsageError("An image is a cluster of its own.", "Drop --cluster and --base-image.")
    if address:
        return _on_cluster(found, address, checks)
    if docker or base_image or found.format is Format.IMAGE:
        return _in_docker(found, base_image, checks)
    _require_linux()
    # A venv runs where it lies, and has to come out as it went in.
    untouched = {"PYTHONDONTWRITEBYTECODE": "1"} if found.format is Format.VENV else {}
    with standalone.standalone(
        found.release, python=found.python, java=java, worker_variables=untouched
    ) as local:
        return _run_jobs(found, local, checks, "standalone", "loopback")


def flink_of_cluster(cluster: str, wanted: str = "") -> str:
    """The version that the session cluster at HOST:PORT runs. `wanted` may name it, or its line."""
    address = Address.parse(cluster)
    actual = _upstream(Rest.at(address).flink_version())
    if wanted and wanted not in (actual, minor_of(actual)):
        raise UsageError(
            f"--flink is {wanted}, but the cluster at {address} has Flink {actual}.",
            "Drop --flink.",
        )
    log.info("The cluster at %s has Flink %s", address, actual)
    return actual


def verify_image(engine: Engine, found: Artifact, base: Base, checks: Checks) -> Verification:
    """In session mode, then in application mode, where the JobManager runs the driver."""
    session = _in_containers(engine, found, base, checks)
    with Containers(engine, base, found.release, found.python, checks.java) as application:
        arguments = ["--job-classname", PYTHON_DRIVER, "-py", application.place(SMOKE_JOB)]
        arguments += submissions.smoke_arguments(found.importable, TASK_MANAGERS)
        done = application.run_application(Submission(arguments), checks.timeout)
        what = f"{_SMOKE_JOB}, in application mode,"
        jobs = VerifyingJobs(found, application, checks.timeout)
        jobs.judge_smoke_job(what, Run(done, (), "", 0))
    return replace(session, jobs=(*session.jobs, "canonical, in application mode"))


def refuse_mismatch(found: Release, actual: str, where: str) -> None:
    if _upstream(actual) not in (found.version, found.line):
        raise FindingError(
            f"The artifact is for Flink {found.version}, but {where} has Flink {actual}.",
            f"Build it with --flink {_upstream(actual)}: even patches differ in their protocol.",
        )


def _on_cluster(found: Artifact, address: Address, checks: Checks) -> Verification:
    refuse_mismatch(found.release, Rest.at(address).flink_version(), f"the cluster at {address}")
    _require_linux()
    with standalone.client_for(
        address, found.release, python=found.python, java=checks.java
    ) as client:
        return _run_jobs(found, client, checks, "cluster", str(address))


def _in_docker(found: Artifact, base_image: str, checks: Checks) -> Verification:
    if not found.format.has_interpreter:
        raise UsageError(
            f"The {found.format} format brings no interpreter, and the containers have none.",
            "Verify it without --docker.",
        )
    with connect() as engine:
        if found.format is Format.IMAGE:
            image = engine.client.images.get(found.location)
            return verify_image(engine, found, survey(engine, found.location, image), checks)
        name = base_image or official_image(found.release, checks.java)
        target = found.manifest.platform if found.manifest else Platform()
        base = survey(engine, name, engine.image(name, target))
        return _in_containers(engine, found, base, checks)


def _in_containers(engine: Engine, found: Artifact, base: Base, checks: Checks) -> Verification:
    if base.flink:
        refuse_mismatch(found.release, base.flink, base.name)
    with Containers(engine, base, found.release, found.python, checks.java) as containers:
        if found.format is Format.VENV:
            containers.mount(found.path, found.location)
        containers.start_session(checks.timeout)
        return _run_jobs(found, containers, checks, "docker", base.name, TASK_MANAGERS)


def _run_jobs(
    found: Artifact, cluster: Cluster, checks: Checks, mode: Mode, where: str, parallelism: int = 1
) -> Verification:
    local = (
        cluster if mode == "standalone" and isinstance(cluster, standalone.FlinkClient) else None
    )
    jobs = VerifyingJobs(found, cluster, checks.timeout, local)
    with _work_folder(mode) as work:
        submitter = submissions.submitter(found, cluster, work, is_ours=mode != "cluster")
        log.info("Running the smoke job")
        notes = str(work / "import-notes") if local else ""
        in_worker = submissions.checks_for(found, checks.skip_import, notes)
        imports = [*found.importable, *checks.imports]
        smoke_job = submitter.smoke_job(in_worker, imports, parallelism)
        done, report, libraries = jobs.run_smoke_job(_SMOKE_JOB, smoke_job, in_worker)
        printed = jobs.run_own(checks.job, submitter.of(checks.job)) if checks.job else ""
    return Verification(
        mode,
        where,
        {**report.workers[0]["versions"], "java": report.java},
        round(done.seconds, 1),
        hosts=tuple(sorted({worker["host"] for worker in report.workers})),
        host_libraries=libraries,
        jobs=("canonical", *([checks.job.name] if checks.job else [])),
        output=printed,
    )


@contextlib.contextmanager
def _work_folder(mode: Mode) -> Iterator[Path]:
    if mode == "docker":  # Also on Windows, which has no cache.
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder)
    else:
        with cache.scratch() as work:
            yield work


def _refuse_bad_usage(checks: Checks, docker: bool, cluster: str) -> None:
    if docker and cluster:
        raise UsageError("--cluster and --docker name two places to run.", "Keep one of them.")
    if checks.job and not (checks.job.is_file() and checks.job.suffix == ".py"):
        raise UsageError(f"The job {checks.job} is not a .py file.", "Check the path.")
    if not 0 < checks.timeout < 1e6:
        raise UsageError(f"{checks.timeout} is no time limit.", "Give it in seconds, such as 600.")
    for name in checks.imports:
        if not all(part.isidentifier() for part in name.split(".")):
            raise UsageError(f"{name!r} is not a module's name.", "Give what `import` would take.")


def _require_linux() -> None:
    if sys.platform != "linux":
        raise MachineError(
            "Flink's client runs the artifact's interpreter, which needs Linux.",
            "Verify with --docker, or from a Linux machine.",
        )


def _upstream(version: str) -> str:
    """A vendor's 1.20.1-amzn-0 is 1.20.1."""
    found = re.match(r"\d+\.\d+(\.\d+)?", version)
    return found[0] if found else version[:40]

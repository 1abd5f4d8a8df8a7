"""The `flink run` arguments by which verification runs a job from an artifact."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from flinkenv_core.flink import worker_checks
from flinkenv_core.flink.worker_checks import WorkerChecks
from flinkenv_core.install.resolver import JARS
from flinkenv_core.system.resources import SMOKE_JOB
from flinkenv_packager import knowledge
from flinkenv_packager.artifact import flink_options
from flinkenv_packager.artifact.flink_options import CLIENT, FILES, WORKER
from flinkenv_packager.artifact.formats import Format
from flinkenv_packager.artifact.model import UNPACKED_FOLDER, Artifact
from flinkenv_packager.cluster import staging
from flinkenv_packager.cluster.jobs import Cluster, Submission
from flinkenv_packager.verify import proof
from flinkenv_packager.verify.proof import RUNTIME_FOLDER


@dataclass(frozen=True)
class Submitter:
    artifact: Artifact
    cluster: Cluster
    work: Path
    options: dict[str, str]
    jars: Sequence[str]

    def smoke_job(
        self, checks: WorkerChecks, imports: Sequence[str], parallelism: int
    ) -> Submission:
        module = self.cluster.place(checks.write(self.work))
        files = ",".join(filter(None, (self.options.get(FILES), module)))
        with_checks = replace(self, options=self.options | {FILES: files})
        return with_checks.of(
            SMOKE_JOB, smoke_arguments([worker_checks.MODULE, *imports], parallelism)
        )

    def of(self, job: Path, arguments: Sequence[str] = ()) -> Submission:
        flags, variables = flink_options.as_command_line(self.options, self.artifact.release)
        flags += [*(("-j", jar) for jar in self.jars), ("-py", self.cluster.place(job))]
        if self.artifact.format is Format.VENV:
            variables["PYTHONDONTWRITEBYTECODE"] = "1"
        return Submission([*(word for flag in flags for word in flag), *arguments], variables)


def checks_for(artifact: Artifact, skip_import: Sequence[str], notes: str) -> WorkerChecks:
    self_contained = proof.is_self_contained(artifact)
    checks = WorkerChecks(skipped=skip_import, self_contained=self_contained, notes=notes)
    if not (described := artifact.manifest):
        return checks
    versions = {name: v for name, v in artifact.packages.items() if v and name != JARS}
    if not artifact.format.has_interpreter:
        versions = {name: v for name, v in versions.items() if name in described.shipped}
    return replace(
        checks,
        versions=versions,
        requested=described.requested,
        skipped=(*described.skip_import, *skip_import),
        modules=described.modules,
        scripts=described.scripts,
        # The audit has seen to it that only optional modules need the tolerated ones.
        host_libraries=(*described.host_libraries, *knowledge.table()["tolerated"]),
        is_audited=True,
    )


def smoke_arguments(imports: Sequence[str], parallelism: int) -> list[str]:
    # Flink's parser stops at the first flag that it does not know. It does know --parallelism.
    return ["--host-checks", f"--parallelism={parallelism}", *(f"--import={m}" for m in imports)]


def submitter(artifact: Artifact, cluster: Cluster, work: Path, *, is_ours: bool) -> Submitter:
    """A cluster that `is_ours` has no Python, where the user's has the one that the nodes run."""
    location = "" if artifact.format in (Format.IMAGE, Format.AWS) else cluster.place(artifact.path)
    options = flink_options.options(artifact, location)
    jars = []
    if artifact.format is Format.VENV and not is_ours:
        options[WORKER] = str(artifact.path / artifact.interpreter)
    if artifact.format.is_archive and not flink_options.client_unpacks(artifact.release):
        unpacked = staging.unpack(artifact.path, work / UNPACKED_FOLDER)
        options[CLIENT] = f"{cluster.place(unpacked)}/{artifact.interpreter}"
    if artifact.manifest and not artifact.format.has_interpreter:
        runtime = staging.plain_runtime(artifact.manifest, work / RUNTIME_FOLDER)
        options |= dict.fromkeys([CLIENT, WORKER] if is_ours else [CLIENT], str(runtime.python))
    if artifact.manifest and artifact.format is Format.AWS:
        unpacked = staging.unpack(artifact.path, work / "application")
        properties = artifact.manifest.runtime_properties
        if "pyFiles" in properties:
            options[FILES] = str(unpacked / properties["pyFiles"])
        if "jarfile" in properties:
            jars.append(str(unpacked / properties["jarfile"]))
    return Submitter(artifact, cluster, work, options, jars)

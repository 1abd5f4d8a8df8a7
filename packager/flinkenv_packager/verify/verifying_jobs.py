"""Runs verification's jobs on one cluster, and judges how each ended."""

import logging
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from flinkenv_core.errors import FindingError
from flinkenv_core.faults import blame, job_states
from flinkenv_core.faults.blame import Cause
from flinkenv_core.flink import smoke_report, worker_checks
from flinkenv_core.flink.smoke_report import SmokeReport
from flinkenv_core.flink.worker_checks import WorkerChecks
from flinkenv_packager.artifact.model import Artifact
from flinkenv_packager.cluster import standalone
from flinkenv_packager.cluster.jobs import Cluster, Run, Submission, run
from flinkenv_packager.verify import proof

log = logging.getLogger("flinkenv")

_CLIENT_CHATTER = re.compile("Picked up JAVA_|Job has been submitted|WARNING: |SLF4J")
_SHOWN_LINES = 40


@dataclass(frozen=True)
class VerifyingJobs:
    artifact: Artifact
    cluster: Cluster
    timeout: float  # For each job.
    local: standalone.FlinkClient | None = None  # The cluster again, if it runs on this machine.

    def run_smoke_job(
        self, what: str, submission: Submission, checks: WorkerChecks
    ) -> tuple[Run, SmokeReport, tuple[str, ...]]:
        def attempt() -> tuple[Run, SmokeReport, tuple[str, ...]]:
            done = self._run(submission, checks)
            return done, *self.judge_smoke_job(what, done, checks)

        return self._without_optional_libraries(attempt)

    def judge_smoke_job(
        self, what: str, done: Run, checks: WorkerChecks | None = None
    ) -> tuple[SmokeReport, tuple[str, ...]]:
        """Its report, and the shared libraries that the host supplied."""
        # A JobManager passes its driver's output through its logger, which puts a date before it.
        output = done.client.output.replace(smoke_report.MARK, "\n" + smoke_report.MARK)
        report = smoke_report.find(output)
        if report and report.problem:
            fix = "Use versions from `flinkenv recommend`."
            raise FindingError(report.problem, fix, log=output)
        if report is None or not done.ok:
            raise self._failure(what, done, checks)
        importers = checks.importers_of_libraries() if checks else {}
        seen = [
            proof.check(w, self.artifact, on_this_machine=bool(self.local), importers=importers)
            for w in report.workers
        ]
        return report, tuple(sorted(set().union(*seen)))

    def run_own(self, job: Path, submission: Submission) -> str:
        """The end of what the user's job printed."""
        log.info("Running %s", job.name)
        if self.local:  # The driver runs the user's code too.
            watched = self.local.libraries.variables()
            submission = replace(submission, variables={**submission.variables, **watched})
        return self._without_optional_libraries(lambda: self._own_once(job, submission))

    def _without_optional_libraries[Value](self, attempt: Callable[[], Value]) -> Value:
        """A library of this machine is a fault only if the job cannot do without it."""
        try:
            return attempt()
        except proof.HostLibraryError as loaded:
            assert self.local
            log.info("Running it again without %s", ", ".join(p.name for p in loaded.paths))
            self.local.libraries.hide(loaded.paths)
            try:
                return attempt()
            except FindingError as error:
                raise (error if isinstance(error, proof.HostLibraryError) else loaded) from None

    def _run(self, submission: Submission, checks: WorkerChecks | None = None) -> Run:
        """Twice if a worker on this machine vanished, since it may have been killed."""
        if self.local:
            self.local.libraries.take()
        done = run(self.cluster, submission, self.timeout)
        if self.local and not (done.ok or done.timed_out) and self._cause(done, checks).is_silent:
            log.info("A worker ended without a word; trying once more")
            done = run(self.cluster, submission, self.timeout)
        return done

    def _own_once(self, job: Path, submission: Submission) -> str:
        done = self._run(submission)
        states = [found.state for found in done.jobs]
        has_ended = done.client.ok and not done.timed_out
        if has_ended and (cause := job_states.objection(job.name, states)):
            raise FindingError(cause.text, cause.fix, log=done.output)
        if not done.ok:
            raise self._failure(job.name, done)
        if self.local:
            loaded = [library.path for library in self.local.libraries.take()]
            proof.check_job_libraries(job.name, loaded, self.artifact, self.local.work)
        lines = [x for x in done.client.output.splitlines() if not _CLIENT_CHATTER.match(x)]
        return "\n".join(lines[-_SHOWN_LINES:])

    def _cause(self, done: Run, checks: WorkerChecks | None) -> Cause:
        """Raises MachineError if the artifact is not to blame."""
        if self.local:
            self.local.require_running()
        ended = replace(done.client, output=done.output, timed_out=done.timed_out)
        if checks and (found := checks.failure_in(ended)):
            return found
        versions = {**self.artifact.packages, "python": self.artifact.python}
        # After a time-out the cluster's logs show the cancellation, and not its cause.
        logs = "" if done.timed_out else self.cluster.logs()
        return blame.cause_of(ended, versions, other_logs=logs)

    def _failure(self, what: str, done: Run, checks: WorkerChecks | None = None) -> FindingError:
        cause = self._cause(done, checks)
        whole_log = f"{self.cluster.logs()}\n{done.output}"
        if cause.fault == worker_checks.FAULT:
            return FindingError(cause.text, cause.fix, log=whole_log, id=cause.fault)
        if cause.fault == blame.HANG:
            return FindingError(
                f"{what} did not end within {self.timeout:g} s, and was cancelled.",
                "Give it bounded input and free task slots, or raise --timeout.",
                log=whole_log,
            )
        evidence = f"\n  {cause.evidence}" if cause.fault else ""
        fix = cause.fix if cause.fault else f"{cause.fix} `flinkenv -v` shows the whole log."
        told = f"{what} failed: {cause.text}{evidence}"
        return FindingError(told, fix, log=whole_log, id=cause.fault)

"""Holds a team's cell to what verification asks of an artifact: imports, libraries and jobs."""

import functools
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement

from flinkenv_core.faults import blame, job_states, table
from flinkenv_core.faults.blame import Cause
from flinkenv_core.flink import worker_checks
from flinkenv_core.flink.loader_log import BARE_HOST_LIBRARIES, HOST_PLUGIN, LibraryWatch
from flinkenv_core.flink.worker_checks import WorkerChecks
from flinkenv_core.install import needs
from flinkenv_core.install.markers import applies, name_of
from flinkenv_core.probes import team_job
from flinkenv_core.system import cache
from flinkenv_core.system.process import Command, Finished
from flinkenv_core.system.resources import PROBES, SMOKE_JOB
from flinkenv_matrix.run import smoke
from flinkenv_matrix.run.jvm import CellClient
from flinkenv_matrix.run.project import Project
from flinkenv_matrix.run.smoke import Failure

Probe = Callable[[], Failure | None]


@dataclass(frozen=True)
class TeamChecks:
    project: Project
    client: CellClient
    versions: table.Versions
    timeout: float
    unrepaired: Sequence[table.Fault]  # What the packages' files need, and the cell rules out.

    def run(self) -> Iterator[tuple[str, Failure | None]]:
        """Each probe's name, with its failure if it has one."""
        probes: dict[str, Probe] = {}
        if self.project.requirements or self.project.include:
            probes["imports"] = self._imports
        if self.project.job:
            probes["job"] = self._job
        if self.project.pytest:
            probes["pytest"] = self._pytest
        if self.client.shared and probes:
            self.client.shared.close()  # These need a folder and variables of their own.
        for name, probe in probes.items():
            failure = probe()
            if failure and failure.cause.is_silent:
                failure = probe()
            failure = failure or self._needed_library_of_this_machine(probe)
            yield name, failure and replace(failure, stage=name)

    @functools.cached_property
    def _checks(self) -> WorkerChecks:
        requirements = map(Requirement, self.project.requirements)
        return WorkerChecks(
            requested=[name_of(r) for r in requirements if applies(r, self.versions["python"])],
            skipped=self.project.skip_import,
            sources=[str((self.project.root / path).resolve()) for path in self.project.include],
            host_libraries=self.project.assume,
            notes=str(self.client.work / "import-notes"),
        )

    @property
    def _watch(self) -> LibraryWatch:
        return LibraryWatch(self.client.work / "libraries")

    def _imports(self) -> Failure | None:
        folder = self.client.work / "checks"
        folder.mkdir(exist_ok=True)
        self._checks.write(folder)
        arguments: Command = [SMOKE_JOB, f"--import={worker_checks.MODULE}"]
        done = self._run(arguments, self.client.work, PYTHONPATH=str(folder))
        if not done.ok and (cause := self._checks.failure_in(done)):
            return Failure("", cause, done.output)
        outcome = smoke.judge(done, self.client, self.versions)
        if isinstance(outcome, Failure):
            return outcome
        if certain := [fault for fault in self.unrepaired if fault.id in needs.CERTAIN]:
            return Failure("", Cause(certain[0].cause, certain[0].fix, worker_checks.FAULT))
        return None

    def _job(self) -> Failure | None:
        done = self._run([PROBES / "team_job.py", self.project.job], self.project.root)
        _, mark, report = done.output.rpartition(team_job.MARK)
        states = json.loads(report.partition("\n")[0]) if mark else []
        if not done.ok or "FAILED" in states:
            return Failure("", blame.cause_of(done, self.versions), done.output)
        if cause := job_states.objection(self.project.job, states):
            return Failure("", cause, done.output)
        return None

    def _pytest(self) -> Failure | None:
        """A test may fail or cancel a job on purpose, so its own assertions decide."""
        done = self._run(self.project.checks["pytest"], self.project.root)
        if not done.ok:
            return Failure("", blame.cause_of(done, self.versions), done.output)
        return None

    def _run(self, arguments: Command, cwd: Path, **extra: str) -> Finished:
        variables = self._watch.variables() | extra
        self._watch.take()
        return self.client.run_alone(arguments, self.timeout, cwd, **variables)

    def _needed_library_of_this_machine(self, probe: Probe) -> Failure | None:
        """After a probe has passed. It runs again without such a library, to see if it needs it."""
        if not (foreign := self._opened_from_this_machine()):
            return None
        importer = self._checks.importers_of_libraries().get(str(foreign[0].resolve()))
        self._watch.hide(foreign)
        without = probe()
        if without is None and not self._opened_from_this_machine():
            return None
        names = list(dict.fromkeys(path.name for path in foreign))
        cause = Cause(
            f"{importer or 'Your code'} needs {', '.join(names)} of this machine, "
            "which other machines may not have.",
            f"If every node has it, set assume = {json.dumps(names)} in [tool.flinkenv]. "
            "Otherwise use a package that bundles it.",
            worker_checks.FAULT,
        )
        return Failure("", cause, without.log if without else "")

    def _opened_from_this_machine(self) -> list[Path]:
        """What a package links to is left to a build, which brings it along or refuses it."""
        own_folders = (cache.cache_dir(), self.project.root.resolve())
        allowed = {*BARE_HOST_LIBRARIES, *self.project.assume}
        opened = [item.path for item in self._watch.take() if item.by_name_at_run_time]
        return [
            path
            for path in opened
            if path.name not in allowed
            and not HOST_PLUGIN.search(str(path))
            and not any(map((self.project.root / path).resolve().is_relative_to, own_folders))
        ]

"""One cell, top to bottom: resolve, install, run, record."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement

from flinkenv_core.errors import FindingError, InstallError, MachineError, UsageError
from flinkenv_core.facts import platform
from flinkenv_core.facts.releases import release
from flinkenv_core.facts.settings import Settings
from flinkenv_core.faults import blame
from flinkenv_core.faults.blame import Cause
from flinkenv_core.install import conda, distributions
from flinkenv_core.install.distributions import Distribution
from flinkenv_core.install.resolver import Resolution
from flinkenv_core.install.venv import assemble, keep_bytecode
from flinkenv_core.system import cache, files
from flinkenv_core.system.redact import without_locations
from flinkenv_core.system.resources import PROBES, SMOKE_JOB
from flinkenv_matrix.model.cell import Cell
from flinkenv_matrix.model.result import AXIS_PACKAGES, Evidence, Key, Outcome, Result, today
from flinkenv_matrix.run import choose_pins, full_suite, smoke
from flinkenv_matrix.run.jvm import CellClient, SharedJvm
from flinkenv_matrix.run.project import Project, project_of
from flinkenv_matrix.run.smoke import Failure
from flinkenv_matrix.run.team_checks import TeamChecks

log = logging.getLogger("flinkenv")

DEFAULT_TIMEOUT = 300


@dataclass(frozen=True)
class RunOptions:
    suite: str = "smoke"
    fresh_jvm: bool = False
    timeout: float = DEFAULT_TIMEOUT  # For each script, in seconds.
    project: Project = field(default_factory=Project)

    def __post_init__(self) -> None:
        if self.suite not in ("smoke", "full"):
            raise UsageError(f"There is no suite {self.suite!r}.", "Use smoke or full.")

    @classmethod
    def of(cls, settings: Settings, *, fresh_jvm: bool, timeout: float) -> RunOptions:
        """Flags over settings. A `timeout` of 0 is no flag."""
        timeout = timeout or settings.timeout or DEFAULT_TIMEOUT
        return cls(settings.suite, fresh_jvm, timeout, project_of(settings))


def run_cell(
    cell: Cell, options: RunOptions, jvm: SharedJvm, earlier: Mapping[Key, Result]
) -> Result:
    """Returns the very object from `earlier` if its lock and its probes are unchanged."""
    result = _blank(cell, options)
    stage = "resolve"
    try:
        release(cell.flink).require_python(cell.python)
        python = conda.interpreter(cell.python)
        jdk = conda.jdk(cell.java)
        result = replace(result, python=python.version, java=jdk.version)
        resolution = choose_pins.choose(cell, python, options.project)
        result = _resolved(result, resolution, python, jdk)
        stage = "install"
        if (known := earlier.get(result.key)) and _still_holds(known, result, options):
            return known

        members = distributions.fetch_all(resolution.pins, python)
        roots = [f"apache-flink=={cell.flink}", *options.project.requirements]
        roots += [*AXIS_PACKAGES, *(Requirement(bound).name for bound in result.repairs)]
        members, declared = distributions.needed_and_declared(members, roots, python.version)
        result = replace(result, declared=declared, others=_other_pins(members))

        with cache.scratch() as work:
            environment = assemble(work / "env", python, members)
            stage = "job"
            client = CellClient(environment, jdk, work, None if options.fresh_jvm else jvm)
            result = _run_probes(cell, result, client, options, resolution)
            keep_bytecode(environment)
        return result
    except (FindingError, UsageError) as error:
        if error.id == "unreadable-address":  # It says nothing about this cell.
            raise
        fault = "install-failed" if isinstance(error, InstallError) else "no-solution"
        fault = blame.installer_fault(error.log) or fault
        failure = Failure(stage, Cause(error.cause, error.fix, fault), error.log)
        return _failed(cell, result, "uninstallable", failure)
    except MachineError as error:
        failure = Failure(stage, Cause(error.cause, error.fix), error.log)
        return _failed(cell, result, "error", failure)
    except OSError as error:
        return _failed(cell, result, "error", Failure(stage, Cause(str(error), "Check the disk.")))


def log_path(cell: Cell) -> Path:
    """Where the whole output of the cell's last failure is."""
    return cache.cache_dir() / "logs" / f"{cell.id}.log"


def _run_probes(
    cell: Cell, result: Result, client: CellClient, options: RunOptions, resolution: Resolution
) -> Result:
    versions = result.packages | {"python": result.python, "java": result.java}
    report = smoke.run_smoke(client, versions, options.timeout)
    if isinstance(report, Failure):
        return _failed(cell, replace(result, probes={"smoke": report.verdict}), "fail", report)
    seen: dict[str, Any] = report.workers[0]["versions"]
    result = replace(result, **seen, probes={"smoke": "pass"})
    if options.suite == "full":
        probes, observed = full_suite.run(client.launch, client.environment)
        result = replace(result, probes={**result.probes, **probes}, observed=observed)
    failures = []
    if options.project.id:
        team = TeamChecks(options.project, client, versions, options.timeout, resolution.unrepaired)
        for name, failure in team.run():
            result = replace(result, probes={**result.probes, name: "fail" if failure else "pass"})
            failures += [failure] if failure else []
    if failures:
        return _failed(cell, result, "fail", failures[0])
    return replace(result, outcome="pass", evidence=replace(result.evidence, stage="done"))


def _blank(cell: Cell, options: RunOptions) -> Result:
    evidence = Evidence(
        date=today(),
        platform=str(platform.host()),
        lock="",
        probes=_probes_digest(options.suite),
        stage="resolve",
    )
    axes = (cell.flink, cell.python, cell.pandas, cell.pyarrow, cell.numpy, cell.java)
    blank = Result(*axes, outcome="error", declared=False, evidence=evidence)
    return replace(blank, suite=options.suite, plain=cell.plain, project=options.project.id)


def _resolved(
    result: Result, resolution: Resolution, python: conda.Interpreter, jdk: conda.Jdk
) -> Result:
    versions = resolution.versions
    lock = files.digest(versions, python.pins, jdk.version)
    return replace(
        result,
        pandas=versions.get("pandas", ""),
        pyarrow=versions.get("pyarrow", ""),
        numpy=versions.get("numpy", ""),
        repairs=tuple(dict.fromkeys(fault.repair for fault in resolution.repairs)),
        evidence=replace(result.evidence, lock=lock),
    )


def _other_pins(members: Sequence[Distribution]) -> dict[str, str]:
    axes = (*AXIS_PACKAGES, "apache-flink")
    return {
        member.pin.name: member.pin.version for member in members if member.pin.name not in axes
    }


def _probes_digest(suite_name: str) -> str:
    full = full_suite.digest() if suite_name == "full" else ""
    return files.digest(files.sha256_of(SMOKE_JOB), full)


def _still_holds(known: Result, wanted: Result, options: RunOptions) -> bool:
    # A team's code may read any file, so no digest can show that it is unchanged.
    if options.project.id or known.evidence.date > today():
        return False
    # The fault table may have grown, and a hang may have been a busy machine.
    if known.outcome != "pass" and not blame.is_specific(known.fault):
        return False
    covers_suite = known.suite == "full" or wanted.suite == "smoke"
    return (
        covers_suite
        and known.evidence.probes == _probes_digest(known.suite)
        and known.evidence.lock == wanted.evidence.lock
        and known.evidence.platform == wanted.evidence.platform
    )


def _failed(cell: Cell, result: Result, outcome: Outcome, failure: Failure) -> Result:
    def portable(text: str) -> str:
        return " ".join(without_locations(text, cache.cache_dir(), PROBES).split())

    if failure.log:
        try:
            files.write_text(log_path(cell), failure.log)
        except OSError as error:
            log.warning("The log of %s could not be kept: %s", cell.id, error.strerror)
    evidence = replace(result.evidence, stage=failure.stage, log=portable(failure.cause.evidence))
    cause = portable(failure.cause.text)
    fix = portable(failure.cause.fix)
    return replace(
        result, outcome=outcome, cause=cause, fix=fix, fault=failure.cause.fault, evidence=evidence
    )

"""Checks a dependency file: whether it resolves, and what installing it as it stands gives."""

import logging
from pathlib import Path

from flinkenv_core.errors import FindingError, FlinkenvError, UsageError
from flinkenv_core.facts.platform import DEFAULT_GLIBC
from flinkenv_core.install import distributions, needs, resolver
from flinkenv_core.install.markers import applies
from flinkenv_core.install.resolver import JARS, Resolution, ResolveRequest
from flinkenv_packager import inputs
from flinkenv_packager.doctor import packages
from flinkenv_packager.doctor.report import ClusterFacts, Finding, Report
from flinkenv_packager.inputs.model import Inputs
from flinkenv_packager.locking import lock, planning, staleness
from flinkenv_packager.locking.plan import Plan

log = logging.getLogger("flinkenv")


def examine(path: Path, target: ClusterFacts) -> Report:
    if path.name.endswith(lock.SUFFIX):
        locked = lock.load(path)
        return Report("dependency file", [], locked.python, locked.versions)
    given = inputs.read([path], extras=target.extras)
    findings = [Finding(f"note-{n}", "info", note, "") for n, note in enumerate(given.notes, 1)]
    try:
        plan = planning.plan(
            given,
            flink=target.flink,
            python=target.python,
            glibc=target.glibc or DEFAULT_GLIBC,
            machine=target.machine,
            allow_undeclared=target.allow_undeclared,
        )
        plain = _as_it_stands(given, plan)
    except (FindingError, UsageError) as error:
        if isinstance(error, UsageError) and not error.id:
            raise
        return Report("dependency file", [_finding(error, "requirements-conflict"), *findings])
    if forced := plan.lock.undeclared:
        cause = f"{', '.join(forced)} goes past what a package declares, so pip refuses this file."
        fix = "Install it with `flinkenv build --allow-undeclared`."
        findings.append(Finding("undeclared", "warning", cause, fix))
    try:
        log.info("Looking into the packages' files")
        pins = [pin for pin in plain.pins if pin.name != JARS]
        installed = distributions.fetch_all(pins, plan.python, plan.settings)
        found = needs.of_packages(installed, plan.python.version)
        as_installed = {p.pin.name: p.version for p in installed} | {"python": plan.python.version}
        findings += packages.of_needs(needs.unmet(found, as_installed))
        distributions.merge(installed)
    except FindingError as error:
        findings.append(_finding(error, "install-failed"))
    versions = {name: v or plan.lock.versions.get(name, "") for name, v in plain.versions.items()}
    return Report("dependency file", findings, plan.python.minor, versions)


def _as_it_stands(given: Inputs, plan: Plan) -> Resolution:
    """A build starts from tested pins and repairs them; a plain installation does neither."""
    wanted = [str(r) for r in given.requirements if applies(r, plan.python.version)]
    wanted += [
        f"{wheel.pin.name}{local.extras} @ {wheel.pin.direct}"
        for local, wheel in zip(given.locals, plan.wheels, strict=True)
        if wheel.pin.name in plan.lock.versions
    ]
    locked = staleness.locked_for(given.locked, plan.python.version)
    request = ResolveRequest(
        plan.python,
        (f"apache-flink=={plan.lock.flink}", *wanted, *given.options),
        constraints=tuple(map(str, given.constraints)),
        overrides=plan.lock.undeclared,
        preferred={name: pin.version for name, pin in locked.items()},
        settings=plan.settings,
    )
    return resolver.resolve(request)


def _finding(error: FlinkenvError, default_id: str) -> Finding:
    return Finding(error.id or default_id, "error", error.cause, error.fix)

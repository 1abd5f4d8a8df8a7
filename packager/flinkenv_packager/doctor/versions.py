"""What the fault table and the published results say about a set of versions."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.version import VERSION_PATTERN

from flinkenv_core.errors import UsageError
from flinkenv_core.facts.releases import Release, release
from flinkenv_core.facts.versions import is_version_of, minor_of, numbers
from flinkenv_core.faults import table
from flinkenv_matrix.advice import recommend
from flinkenv_matrix.advice.matching import result_for
from flinkenv_matrix.advice.requirements import VersionRange
from flinkenv_matrix.model.cell import Cell
from flinkenv_matrix.model.ranking import preference
from flinkenv_matrix.model.result import AXIS_PACKAGES, Result
from flinkenv_matrix.model.status import status_of
from flinkenv_packager.doctor.report import (
    ClusterFacts,
    Finding,
    Report,
    Subject,
    TableVerdict,
    gravest_first,
    known,
)


def judged(report: Report, target: ClusterFacts, results: Sequence[Result]) -> Report:
    """The report, with the findings that follow from its versions and with the table's verdict."""
    valid = {name: version for name, version in report.packages.items() if _is_version(version)}
    versions = {**valid, "python": report.python, "java": target.java}
    findings = [*_predicted(versions, report.subject), *report.findings]
    flink = release_of(report.packages.get("apache-flink", ""))
    findings += _against_target(report, target, flink)
    verdict = None
    if flink and _is_version(report.python):
        result = result_for(versions, flink, results)
        verdict = _verdict(result, versions, flink, results)
        if result and result.outcome == "fail":
            failed = Finding(result.fault or "fails-in-table", "error", result.cause, result.fix)
            findings.append(replace(failed, evidence=recommend.describe(result)))
    if report.subject == "dependency file" and report.packages:  # None if it does not resolve.
        findings = [_by_installer(finding, versions) for finding in findings]
    return replace(report, findings=gravest_first(findings), verdict=verdict)


def _by_installer(finding: Finding, versions: Mapping[str, str]) -> Finding:
    """Before Python 3.12, the venv module puts an old setuptools into every environment."""
    is_seeded = "setuptools" not in versions and numbers(versions["python"]) < (3, 12)
    if not (is_seeded and finding.id == "pkg-resources-missing"):
        return finding
    where = (
        "It runs where `python -m venv` supplied setuptools. It fails in an environment made by "
        "uv, and wherever setuptools was upgraded."
    )
    return replace(finding, severity="warning", cause=f"{finding.cause} {where}")


def release_of(version: str) -> Release | None:
    """None for a Flink that the table does not know, such as a vendor's or a snapshot."""
    try:
        return release(version) if version.count(".") == 2 else None
    except UsageError:
        return None


def _is_version(text: str) -> bool:
    """An archive's names are anyone's text, and versions end up in a command."""
    return re.fullmatch(VERSION_PATTERN, text, re.VERBOSE | re.IGNORECASE) is not None


def _predicted(versions: table.Versions, subject: Subject) -> Iterator[Finding]:
    for fault in table.predict(versions):
        names = dict.fromkeys(
            [*fault.when, *([Requirement(fault.repair).name] if fault.repair else [])]
        )
        seen = ", ".join(f"{n} {versions[n]}" if versions.get(n) else f"no {n}" for n in names)
        fix = fault.fix
        if subject == "dependency file":
            seen = f"It resolves to {seen}."
            fix += f" `flinkenv build` adds {fault.repair} by itself." if fault.repair else ""
        yield Finding(fault.id, "error", fault.cause, fix, seen)


def _against_target(
    report: Report, target: ClusterFacts, flink: Release | None
) -> Iterator[Finding]:
    installed = report.packages.get("apache-flink")
    python = minor_of(report.python)
    if target.flink and installed and not is_version_of(installed, target.flink):
        cause = f"apache-flink {installed} is installed, but the cluster runs Flink {target.flink}."
        yield known("flink-versions-differ", cause)
    if target.python and python and python != minor_of(target.python):
        cause = f"This is Python {python}, but the job is written for {target.python}."
        yield known("python-minor-differs", cause)
    if flink and python and python not in flink.pythons:
        cause = f"Flink {flink.version} has no wheels for Python {python}."
        yield Finding("no-wheel-for-python", "warning", cause, f"Use {', '.join(flink.pythons)}.")
    if flink and target.java and target.java not in flink.javas:
        cause = f"Flink {flink.version} does not support Java {target.java}."
        yield Finding("java-unsupported", "warning", cause, f"Use Java {', '.join(flink.javas)}.")


def _verdict(
    result: Result | None, versions: Mapping[str, str], flink: Release, results: Sequence[Result]
) -> TableVerdict:
    python = minor_of(versions["python"])
    axes = {name: versions[name] for name in AXIS_PACKAGES if name in versions}
    command = Cell(
        flink.version, python, versions["java"] or flink.default_java, plain=False, **axes
    ).command
    if result is None:
        outcome = "untested"
        summary = "this set was not run"
    else:
        outcome = result.outcome
        summary = (
            f"{status_of(result).label}, run {result.evidence.date} on Java {result.java_major}"
        )
    if outcome == "pass":
        return TableVerdict(outcome, summary, command=command)
    passed = [r for r in results if r.outcome == "pass" and minor_of(r.flink) == flink.line]
    wanted = {"apache-flink": flink.version, "python": python, **axes}
    ranges = [VersionRange.exactly(name, version) for name, version in wanted.items()]
    near = recommend.nearest(sorted(passed, key=preference, reverse=True), ranges)
    return TableVerdict(
        outcome, summary, tuple(recommend.describe(n.result) for n in near), command
    )

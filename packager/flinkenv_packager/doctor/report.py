"""What `doctor` is told about the cluster, and what it finds."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

from flinkenv_core.faults import table

Severity = Literal["error", "warning", "info"]
Subject = Literal["archive", "environment", "dependency file"]

_LISTED = 8


@dataclass(frozen=True)
class ClusterFacts:
    """The cluster. What is left empty is taken from the subject, or is not checked."""

    flink: str = ""
    python: str = ""
    java: str = ""
    glibc: str = ""
    machine: str = ""
    # These two say how a dependency file is read, as for a build.
    extras: tuple[str, ...] = ()
    allow_undeclared: bool = False


@dataclass(frozen=True)
class Finding:
    id: str
    severity: Severity  # An error stops every job; a warning, some jobs or some clusters.
    cause: str
    fix: str
    evidence: str = ""


@dataclass(frozen=True)
class TableVerdict:
    """What the table says of exactly these versions."""

    outcome: str  # pass, fail, uninstallable or untested.
    summary: str
    nearest: tuple[str, ...] = ()  # Sets that passed, where this one did not.
    command: str = ""  # It runs this set.


@dataclass(frozen=True)
class Report:
    subject: Subject
    findings: Sequence[Finding]  # The gravest first.
    python: str = ""
    packages: Mapping[str, str] = field(default_factory=dict)
    verdict: TableVerdict | None = None
    interpreter: str = ""  # A path inside the archive, or on this machine.

    @property
    def ok(self) -> bool:
        return all(finding.severity != "error" for finding in self.findings)


def known(fault_id: str, cause: str, evidence: str = "", severity: Severity = "error") -> Finding:
    """A row of the fault table, with a cause that tells what was seen here."""
    return Finding(fault_id, severity, cause, table.by_id(fault_id).fix, evidence)


def spaced_path(interpreter: str) -> Finding:
    cause = "The interpreter's path has a space, and Flink's start script splits it there."
    return known("space-in-interpreter-path", cause, interpreter)


def gravest_first(findings: Iterable[Finding]) -> list[Finding]:
    """A fault that two checks see is told once."""
    kept: dict[str, Finding] = {}
    for finding in sorted(findings, key=lambda found: get_args(Severity).index(found.severity)):
        kept.setdefault(finding.id, finding)
    return list(kept.values())


def listed(lines: Sequence[str]) -> str:
    more = [f"and {len(lines) - _LISTED:,} more"] if len(lines) > _LISTED else []
    return "\n".join([*lines[:_LISTED], *more])

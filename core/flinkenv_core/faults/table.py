"""The fault table: what a log, or a set of versions, tells about a failure."""

import functools
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from flinkenv_core.faults import signatures
from flinkenv_core.system.resources import read_table

Versions = Mapping[str, str]  # By distribution name; also "python" and "java".

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_LINES_OF_ONE_ERROR = 80  # With its chained exceptions.


@dataclass(frozen=True)
class Fault:
    """One row of a table in data/. docs/maintaining.md describes the fields."""

    id: str
    cause: str
    fix: str
    signatures: tuple[str, ...] = ()  # RE2 patterns, each of which matches within one line.
    after: str = ""  # A pattern that must match shortly before the signature.
    when: Mapping[str, str] = field(default_factory=dict)
    repair: str = ""
    wrapper: bool = False  # Only a symptom: never given as the cause.
    machine: bool = False
    generic: bool = False  # Gives way to any other fault that shows in the same error.
    fallback: bool = False  # The cause only where the log shows no other.

    def holds_for(self, versions: Versions) -> bool:
        """Whether these versions alone are enough to cause it."""
        if not self.when or not all(_meets(versions, n, s) for n, s in self.when.items()):
            return False
        if not self.repair:
            return True
        repair = Requirement(self.repair)
        return not _meets(versions, canonicalize_name(repair.name), str(repair.specifier))


@dataclass(frozen=True)
class Diagnosis:
    fault: Fault
    cause: str  # With what the signature's named groups caught filled in.
    fix: str
    evidence: str  # The one line that shows it best.
    line: int = 0  # That line's number.
    excerpt: tuple[tuple[int, str], ...] = ()  # That line and those that lead to it, numbered.


@functools.cache
def table() -> tuple[Fault, ...]:
    """All faults, the most specific first: files in name order, rows in file order."""
    rows = [
        row
        for path in sorted(Path(__file__).with_name("data").glob("*.toml"))
        for row in read_table(path)["fault"]
    ]
    return tuple(Fault(**row | {"signatures": tuple(row.get("signatures", ()))}) for row in rows)


def by_id(fault_id: str) -> Fault:
    return next(fault for fault in table() if fault.id == fault_id)


def predict(versions: Versions) -> list[Fault]:
    return [fault for fault in table() if fault.holds_for(versions)]


def diagnose(log: str, versions: Versions) -> Diagnosis | None:
    """The root cause that the log shows. A fault that the versions explain comes first."""
    text = log.encode(errors="replace")
    shown = [found for fault in suspects(text) if (found := find(fault, text))]
    return next(iter(causes(shown, versions)), None)


def suspects(text: bytes) -> list[Fault]:
    """The faults that `find` may find in the text. One quick pass, however long the table."""
    present = _screen().matching(text)
    return [
        fault
        for fault in table()
        if present.intersection(fault.signatures) and (not fault.after or fault.after in present)
    ]


def find(fault: Fault, text: bytes) -> Diagnosis | None:
    wants = {name for part in (fault.cause, fault.fix) for name in _PLACEHOLDER.findall(part)}
    match = signatures.search(text, fault.signatures, fault.after, wants)
    if match is None:
        return None

    def fill(template: str) -> str:
        return _PLACEHOLDER.sub(lambda name: match.caught.get(name[1]) or "?", template)

    evidence = dict(match.excerpt)[match.line].strip()
    return Diagnosis(fault, fill(fault.cause), fill(fault.fix), evidence, match.line, match.excerpt)


def causes(shown: Iterable[Diagnosis], versions: Versions) -> list[Diagnosis]:
    """The root cause first. A line is explained once, by the fault that fits it best."""

    def rank(found: Diagnosis) -> tuple[bool, bool, int, int]:
        fault = found.fault
        return fault.fallback, not fault.machine, _fit(fault, versions), table().index(fault)

    kept: list[Diagnosis] = []
    for found in sorted((found for found in shown if not found.fault.wrapper), key=rank):
        if not any(_accounts_for(earlier, found) for earlier in kept):
            kept.append(found)
    return kept


def _accounts_for(better: Diagnosis, other: Diagnosis) -> bool:
    in_same_error = abs(better.line - other.line) <= _LINES_OF_ONE_ERROR
    on_same_line = other.evidence in (text.strip() for _, text in better.excerpt)
    return on_same_line or other.fault.fallback or (other.fault.generic and in_same_error)


@functools.cache
def _screen() -> signatures.Screen:
    return signatures.Screen(p for fault in table() for p in (*fault.signatures, fault.after) if p)


def _fit(fault: Fault, versions: Versions) -> int:
    if fault.holds_for(versions):
        return 0
    contradicted = fault.when and all(name in versions for name in fault.when)
    return 2 if contradicted else 1


def _meets(versions: Versions, name: str, specifier: str) -> bool:
    return bool(versions.get(name)) and SpecifierSet(specifier).contains(versions[name], True)

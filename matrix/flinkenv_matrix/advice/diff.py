"""What differs between two environments: their versions, and what their probes saw."""

from collections.abc import Mapping
from dataclasses import dataclass

from flinkenv_matrix.model import catalogue
from flinkenv_matrix.model.result import AXIS_PACKAGES, Result

_LEADING = ("apache-flink", "python", "java", *AXIS_PACKAGES, "apache-beam")
_HAZARD_WORDS = {"pass": "right", "wrong": "silently wrong", "fail": "fails"}
_PROBE_WORDS = _HAZARD_WORDS | {"pass": "works"}


@dataclass(frozen=True)
class VersionChange:
    name: str
    before: str  # Empty where the package is absent.
    after: str


@dataclass(frozen=True)
class BehaviourChange:
    probe: str
    title: str
    before: str
    after: str
    problem: str = ""
    workaround: str = ""


def version_changes(before: Mapping[str, str], after: Mapping[str, str]) -> list[VersionChange]:
    """An artifact runs on the cluster's Java, so Java counts only where both sides name one."""
    names = [*_LEADING, *sorted({*before, *after} - {*_LEADING})]
    if "java" not in before or "java" not in after:
        names.remove("java")
    changes = (VersionChange(name, before.get(name, ""), after.get(name, "")) for name in names)
    return [change for change in changes if change.before != change.after]


def behaviour_changes(before: Result, after: Result) -> list[BehaviourChange]:
    """Of the probes that both ran, hazards first."""
    hazards = {hazard.name: hazard for hazard in catalogue.hazards()}
    changes = []
    for name in dict.fromkeys([*hazards, *catalogue.probes(), *before.probes]):
        if (
            name not in before.probes
            or name not in after.probes
            or not _differs(name, before, after)
        ):
            continue
        hazard = hazards.get(name)
        probe = catalogue.probes().get(name)
        title = probe.title if probe else name
        if probe and probe.observes:
            title += f" ({probe.observes})"
        sides = (_seen(name, side, is_hazard=hazard is not None) for side in (before, after))
        advice = (hazard.problem, hazard.workaround) if hazard else ()
        changes.append(BehaviourChange(name, title, *sides, *advice))
    return changes


def _differs(name: str, before: Result, after: Result) -> bool:
    """The wording of an error changes with every release, and is no change in behaviour."""
    if before.probes[name] != after.probes[name]:
        return True
    ran = before.probes[name] in ("pass", "wrong")
    return ran and before.observed.get(name) != after.observed.get(name)


def _seen(name: str, result: Result, is_hazard: bool) -> str:
    verdict = result.probes[name]
    word = (_HAZARD_WORDS if is_hazard else _PROBE_WORDS).get(verdict, verdict)
    return f"{word}: {result.observed[name]}" if result.observed.get(name) else word

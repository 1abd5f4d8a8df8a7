"""The best tested set that meets requirements, or the nearest ones and what stands in the way."""

import bisect
import functools
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from flinkenv_core.facts.releases import release
from flinkenv_core.facts.versions import minor_of, numbers
from flinkenv_matrix.advice.requirements import VersionRange, parse_ranges
from flinkenv_matrix.model import tables
from flinkenv_matrix.model.cell import Cell
from flinkenv_matrix.model.ranking import best_first, preference, series
from flinkenv_matrix.model.result import AXIS_PACKAGES, Result

NEIGHBOURS = 3


@dataclass(frozen=True)
class Neighbour:
    result: Result
    unmet: tuple[str, ...]  # Such as "has pyarrow 11.0.0, not pyarrow>=14".


@dataclass(frozen=True)
class Advice:
    flink: str
    python: str
    best: Result | None = None  # It passed, and meets the requirements.
    alternatives: Sequence[Result] = ()  # So do these, on the same Python.
    unchecked: Sequence[str] = ()  # Requirements for packages that `best` does not have.
    # The rest is for when there is no best set.
    failing: Sequence[Result] = ()  # They meet the requirements, and did not pass.
    nearest: Sequence[Neighbour] = ()  # They passed, and miss some requirement.
    command: str = ""  # It would run the untested combination.

    @property
    def verdict(self) -> Literal["pass", "fail", "untested"]:
        return "pass" if self.best else "fail" if self.failing else "untested"


def advise(
    results: Iterable[Result],
    flink: str,
    python: str | None = None,
    requirements: Iterable[str] = (),
) -> Advice:
    """With no requirements, the best set is the recommended one of the newest Python.

    A set that the packages declare comes before any other. Past the declared ranges, the one
    that moves least from the recommended set is best.
    """
    target = release(flink)
    pythons = [target.require_python(python)] if python else list(reversed(target.pythons))
    requirements = list(requirements)
    ranges = {minor: parse_ranges(requirements, target.version, minor) for minor in pythons}
    line = [r for r in results if minor_of(r.flink) == target.line and not r.project]
    ours = [r for r in line if r.flink == target.version and r.python_minor in ranges]
    meeting = [r for r in ours if not unmet(r, ranges[r.python_minor])]
    passing = ranked([r for r in meeting if r.outcome == "pass"], ours)
    if passing:
        best = passing[0]
        return Advice(
            best.flink,
            best.python_minor,
            best,
            alternatives=[r for r in passing[1:] if r.python_minor == best.python_minor],
            unchecked=[w.text for w in ranges[best.python_minor] if not version_in(best, w.name)],
        )
    fitting = next((m for m in pythons if has_wheels(m, ranges[m])), pythons[0])
    wanted = ranges[fitting]
    place = [VersionRange.exactly("apache-flink", target.version)]
    place += [VersionRange.exactly("python", fitting)] if python else []
    passed = ranked([r for r in line if r.outcome == "pass"], line)
    # A set that never installed has none of the other packages, so it says nothing of them.
    failing = [r for r in meeting if all(version_in(r, w.name) for w in _about(wanted, line))]
    return Advice(
        target.version,
        fitting,
        failing=best_first(failing),
        nearest=nearest(passed, [*place, *wanted]),
        command="" if failing else _settling_command(target.version, fitting, wanted, line),
    )


def version_in(result: Result, name: str) -> str:
    if name in AXIS_PACKAGES:
        return str(getattr(result, name))
    axes = {"apache-flink": result.flink, "python": result.python_minor, "java": result.java_major}
    return axes.get(name) or result.others.get(name, "")


def unmet(result: Result, ranges: Iterable[VersionRange]) -> list[VersionRange]:
    """A range for a package that the set does not have is not unmet: it can be added."""
    return [w for w in ranges if (found := version_in(result, w.name)) and not w.allows(found)]


def nearest(results: Sequence[Result], ranges: Sequence[VersionRange]) -> list[Neighbour]:
    """The sets that miss the fewest ranges by the fewest tested versions. Ties keep their order."""
    ladders = {
        wanted.name: sorted({numbers(version_in(r, wanted.name)) for r in results})
        for wanted in ranges
    }

    @functools.cache
    def steps(wanted: VersionRange, version: str) -> float:
        ladder = ladders[wanted.name]
        at = numbers(version)
        rung = bisect.bisect_left(ladder, at)
        # A bound lies between two rungs, so the versions on both sides of it are equally near.
        gaps = [bisect.bisect_left(ladder, numbers(bound)) - 0.5 for bound in wanted.bounds]
        return min((abs(gap - rung) for gap in gaps), default=0)

    def distance(result: Result) -> tuple[int, float]:
        missed = unmet(result, ranges)
        return len(missed), sum(steps(wanted, version_in(result, wanted.name)) for wanted in missed)

    found: dict[tuple[str, ...], Neighbour] = {}
    for result in sorted(results, key=distance):
        versions = tuple(version_in(result, wanted.name) for wanted in ranges)
        missed = [
            f"has {wanted.name} {version_in(result, wanted.name)}, not {wanted.text}"
            for wanted in unmet(result, ranges)
        ]
        found.setdefault(versions, Neighbour(result, tuple(missed)))
        if len(found) == NEIGHBOURS:
            break
    return list(found.values())


def has_wheels(python: str, ranges: Iterable[VersionRange]) -> bool:
    """Whether a command that tests these ranges on this Python stands a chance of installing."""
    return all(
        any(
            wanted.allows(version)
            or wanted.specifier.startswith(f"=={series(wanted.name, version)}.")
            for version in _offered(wanted.name, python)
        )
        for wanted in ranges
        if _offered(wanted.name, python)
    )


def _offered(package: str, python: str) -> list[str]:
    """The newest release with a wheel of each series, where data/axes.toml lists the package."""
    return list(tables.table("axes").get(package, {}).get(python, ()))


def describe(result: Result) -> str:
    packages = ", ".join(f"{name} {getattr(result, name) or '-'}" for name in AXIS_PACKAGES)
    place = f"Flink {result.flink}, Python {result.python_minor}, Java {result.java_major}"
    return f"{place}: {packages}"


def ranked(passed: list[Result], tested: Sequence[Result]) -> list[Result]:
    """Best first. Each sort is stable, so the last one decides and the earlier ones break ties."""
    passed = sorted(passed, key=preference, reverse=True)
    baselines: dict[tuple[str, str], Result] = {}
    declared = [r for r in tested if r.outcome == "pass" and r.declared and not r.plain]
    for result in sorted(declared, key=preference):
        baselines[result.flink, result.python_minor] = result

    def departure(result: Result) -> tuple[int, ...]:
        baseline = baselines.get((result.flink, result.python_minor))
        if result.declared or baseline is None:
            return ()
        gaps = [_gap(getattr(result, name), getattr(baseline, name)) for name in AXIS_PACKAGES]
        return sum(map(bool, gaps)), *gaps

    passed.sort(key=departure)
    passed.sort(key=lambda result: numbers(result.python_minor), reverse=True)
    return sorted(passed, key=lambda result: (not result.declared, result.plain))


@functools.cache
def _gap(version: str, other: str) -> int:
    """How far apart two versions are: a major counts for more than any number of minors."""

    def position(text: str) -> int:
        major, minor, *_ = (*numbers(text), 0, 0)
        return major * 1000 + minor

    return abs(position(version) - position(other))


def _about(ranges: Sequence[VersionRange], results: Sequence[Result]) -> list[VersionRange]:
    """The ranges that concern an axis, or a package of some tested set."""
    return [
        wanted
        for wanted in ranges
        if wanted.name in AXIS_PACKAGES
        or any(version_in(result, wanted.name) for result in results)
    ]


def _settling_command(
    flink: str, python: str, ranges: Sequence[VersionRange], line: Sequence[Result]
) -> str:
    bounded = [wanted for wanted in _about(ranges, line) if wanted.bounds]
    same_python = [result for result in line if result.python_minor == python]
    pins = {
        wanted.name: wanted.example(
            [*_offered(wanted.name, python), *(version_in(r, wanted.name) for r in same_python)]
        )
        for wanted in bounded
    }
    if all(name in AXIS_PACKAGES and version for name, version in pins.items()):
        axes = {name: pins.get(name, "") for name in AXIS_PACKAGES}
        return Cell(flink, python, release(flink).default_java, plain=False, **axes).command
    # A cell pins only the axes. A build takes any requirement, and runs the same job.
    return shlex.join(
        [
            *("flinkenv", "build", "--flink", flink, "--python", python),
            *(wanted.text for wanted in ranges),
            *("--allow-undeclared", "-o", "env.zip"),
        ]
    )

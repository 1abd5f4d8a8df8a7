"""The part of the results that axis flags select, and what they ask for that was never run."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from flinkenv_core.errors import UsageError
from flinkenv_core.facts.releases import newest_patches, release
from flinkenv_core.facts.versions import is_version_of, minor_of
from flinkenv_matrix.advice import recommend
from flinkenv_matrix.advice.requirements import VersionRange
from flinkenv_matrix.model.cell import cross
from flinkenv_matrix.model.ranking import all_recommended, best_first
from flinkenv_matrix.model.result import Result

Axes = Mapping[str, Sequence[str]]
MAX_COMBINATIONS = 1000


@dataclass(frozen=True)
class Untested:
    axes: Mapping[str, str]
    nearest: Sequence[recommend.Neighbour]
    command: str  # Empty if it cannot be run, for the reason in `note`.
    note: str = ""

    @property
    def title(self) -> str:
        return ", ".join(f"{axis} {version}" for axis, version in self.axes.items())


@dataclass(frozen=True)
class Table:
    results: Sequence[Result]
    # Of each Flink and Python in `results`, whether or not the other axes select it.
    recommended: Sequence[Result]
    untested: Sequence[Untested] = ()


def select(results: Sequence[Result], axes: Axes | None = None) -> Table:
    """An axis that is left out selects every version."""
    wanted = _exact({axis: versions for axis, versions in (axes or {}).items() if versions})
    chosen = list(results)
    for axis, versions in wanted.items():
        chosen = [r for r in chosen if any(is_version_of(getattr(r, axis), v) for v in versions)]
    targets = {(result.flink, result.python_minor) for result in chosen}
    recommended = all_recommended(r for r in results if (r.flink, r.python_minor) in targets)
    tested = {tuple(getattr(result, axis) for axis in wanted) for result in chosen}
    untested = [
        _untested(dict(zip(wanted, combination, strict=True)), results)
        for combination in (itertools.product(*wanted.values()) if wanted else ())
        if not any(
            all(map(is_version_of, versions, combination, strict=True)) for versions in tested
        )
    ]
    return Table(chosen, recommended, untested)


def _exact(axes: Axes) -> dict[str, list[str]]:
    """Checks each version, and spells Flink and Python as results do."""
    count = 1
    for versions in axes.values():
        count *= len(set(versions))
    if count > MAX_COMBINATIONS:
        raise UsageError(
            f"These axes make {count} combinations; the limit is {MAX_COMBINATIONS}.",
            "Leave an axis out, which selects all its versions.",
        )
    minors = {"python": [minor_of(v) for v in axes["python"]]} if "python" in axes else {}
    cells = cross(**{"flink": [newest_patches()[-1].version], **axes, **minors}, plain=False)
    return {axis: list(dict.fromkeys(getattr(cell, axis) for cell in cells)) for axis in axes}


def _untested(axes: Mapping[str, str], results: Sequence[Result]) -> Untested:
    python = axes.get("python")
    able = [item for item in newest_patches() if python in (None, *item.pythons)]
    target = release(axes["flink"]) if "flink" in axes else (able or newest_patches())[-1]
    line = [r for r in results if minor_of(r.flink) == target.line and not r.project]
    ranges = [
        VersionRange.exactly("apache-flink" if axis == "flink" else axis, version)
        for axis, version in axes.items()
    ]
    passed = recommend.ranked([result for result in line if result.outcome == "pass"], line)
    others = best_first([result for result in line if result.outcome != "pass"])
    nearest = recommend.nearest([*passed, *others], ranges)
    fitting = [minor for minor in target.pythons if recommend.has_wheels(minor, ranges)]
    try:
        python = target.require_python(python or (fitting or target.pythons)[-1])
    except UsageError as error:
        return Untested(axes, nearest, "", f"{error.cause} {error.fix}")
    settled = {**axes, "flink": target.version, "python": python}
    flags = {axis: [version] for axis, version in settled.items()}
    return Untested(axes, nearest, cross(**flags, plain=False)[0].command)

"""One side of a diff: an environment's versions, and the cell that tested them, if any."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from flinkenv_core.errors import FindingError, UsageError
from flinkenv_core.facts.releases import release
from flinkenv_core.facts.versions import minor_of
from flinkenv_matrix.advice import recommend
from flinkenv_matrix.advice.matching import result_for
from flinkenv_matrix.advice.selection import Axes, select
from flinkenv_matrix.model.cell import AXES, Cell, cell_of
from flinkenv_matrix.model.result import AXIS_PACKAGES, Result

_PART = re.compile(rf"({'|'.join(AXES)}|py)?=*(\d[\w.]*)", re.ASCII)


@dataclass(frozen=True)
class Side:
    name: str
    versions: Mapping[str, str]  # By distribution; also "python" and, if known, "java".
    result: Result | None
    cell: Cell

    @property
    def probed(self) -> Result | None:
        """The result, if the full suite says how it behaves."""
        result = self.result
        return result if result and result.suite == "full" and result.outcome == "pass" else None


def tested_side(name: str, results: Sequence[Result]) -> Side:
    """`name` is `1.20`, `1.20,python=3.10,pyarrow=14`, `1.20,plain`, or a cell's id."""
    axes, plain = _parse(name)
    table = select(results, axes)
    found = [r for r in table.results if not r.project and (r.plain or not plain)]
    if not found:
        entry = table.untested[0] if table.untested else None
        lines = [
            f"Nearest: {recommend.describe(n.result)}" for n in (entry.nearest if entry else ())
        ]
        run = (entry.note or f"To settle it: {entry.command}") if entry else "Run it with --plain."
        raise FindingError(f"{name} is untested.", "\n".join([*lines, run]))
    passed = recommend.ranked([result for result in found if result.outcome == "pass"], results)
    best = (passed or found[::-1])[0]
    # Where the name leaves room, a set whose behaviour is known serves better.
    if axes.keys() & set(AXIS_PACKAGES):
        best = next((result for result in passed if result.suite == "full"), best)
    versions = best.packages | {"python": best.python, "java": best.java}
    return Side(name, versions, best, cell_of(best))


def installed_side(
    name: str, python: str, packages: Mapping[str, str], results: Sequence[Result]
) -> Side:
    """An artifact. Only a cell with the same axes and the same known faults speaks for it."""
    flink = release(packages["apache-flink"])
    pins = {package: packages.get(package, "") for package in AXIS_PACKAGES}
    cell = Cell(flink.version, minor_of(python), flink.default_java, plain=False, **pins)
    versions = {**packages, "python": python}
    return Side(name, versions, result_for(versions, flink, results), cell)


def _parse(name: str) -> tuple[Axes, bool]:
    parts = [part for part in re.split(r"[\s,/:-]+", name.lower()) if part]
    axes: dict[str, list[str]] = {}
    for part in (part for part in parts if part != "plain"):
        found = _PART.fullmatch(part)
        axis = found and {None: "flink", "py": "python"}.get(found[1], found[1])
        if not found or not axis or axis in axes:
            axes.clear()
            break
        axes[axis] = [found[2]]
    if "flink" not in axes:
        raise UsageError(
            f"{name!r} is neither an environment's name nor an artifact on disk.",
            "Write it like 1.20 or 1.20,python=3.10,pyarrow=14, or give an archive's path.",
        )
    return axes, "plain" in parts

"""The cells of the published matrix, derived from the tables in data/."""

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from flinkenv_core.facts.releases import TABLE as RELEASES
from flinkenv_core.facts.releases import Release, known, newest_patches, release
from flinkenv_core.facts.versions import is_version_of, numbers
from flinkenv_core.system.resources import read_table
from flinkenv_matrix.model.cell import Cell
from flinkenv_matrix.model.tables import table

JAVAS = ("8", "11", "17", "21")
_FIRST_PYTHON_WITH_NUMPY_2 = (3, 9)


@dataclass(frozen=True)
class Planned:
    cell: Cell
    roles: frozenset[str]

    @property
    def suite(self) -> str:
        return "full" if "full" in self.roles else "smoke"


@functools.cache
def published_matrix() -> list[Planned]:
    chosen = table("plan")
    releases = [*newest_patches(), *(known()[version] for version in chosen["older_patches"])]
    unpinned = [(r.version, python, r.default_java) for r in releases for python in r.pythons]
    by_role = {
        "default": [Cell(**cell) for cell in chosen["default"]],
        "full": [Cell(r.version, r.default_python, r.default_java) for r in newest_patches()]
        + [Cell(**cell) for cell in table("full_suite").get("cell", [])],
        "recommended": [Cell(*axes) for axes in unpinned],
        "plain": [Cell(*axes, plain=True) for axes in unpinned],
        "pairwise": _pairwise(),
        "grid": [cell for item in newest_patches() for cell in _grid(item)],
        "reported": [Cell(**cell) for cell in chosen["reported"]],
    }
    roles: dict[Cell, set[str]] = {}
    for role, cells in by_role.items():
        for cell in cells:
            roles.setdefault(cell, set()).add(role)
    order = sorted(roles, key=lambda cell: (numbers(cell.flink), int(cell.java)))
    return [Planned(cell, frozenset(roles[cell])) for cell in order]


def select(axes: Mapping[str, Sequence[str]], *, plain: bool = False) -> list[Planned]:
    """The planned cells that have one of the given versions on every given axis."""
    wanted = {**axes, "flink": [release(version).version for version in axes.get("flink", ())]}
    return [
        planned
        for planned in published_matrix()
        if (planned.cell.plain or not plain)
        and all(
            any(is_version_of(getattr(planned.cell, axis), version) for version in versions)
            for axis, versions in wanted.items()
            if versions
        )
    ]


def _grid(item: Release) -> Iterator[Cell]:
    """Every pandas minor by every pyarrow major, as far as the line's bounds go."""
    facts = read_table(RELEASES)[item.line]
    python = facts["grid_python"]
    pandas, pyarrow = (
        _within(table("axes")[name][python], facts.get(f"grid_{name}"))
        for name in ("pandas", "pyarrow")
    )
    for pair in itertools.product(pandas, pyarrow):
        yield Cell(item.version, python, item.default_java, *pair)


def _within(versions: list[str], bounds: list[str] | None) -> list[str]:
    """The versions from the first bound to before the second, and one more on each side."""
    if bounds is None:
        return versions
    low, high = (sum(numbers(v) < numbers(bound) for v in versions) for bound in bounds)
    return versions[max(0, low - 1) : high + 1]


def _pairwise() -> list[Cell]:
    """Few cells in which each possible pair of Flink, Python, Java and numpy major meets."""
    candidates = {}
    for item in newest_patches():
        for python, java, numpy in itertools.product(item.pythons, JAVAS, "12"):
            if numpy == "1" or numbers(python) >= _FIRST_PYTHON_WITH_NUMPY_2:
                values = enumerate((item.version, python, java, numpy))
                cell = Cell(item.version, python, java, numpy=numpy)
                candidates[cell] = set(itertools.combinations(values, 2))
    missing = set().union(*candidates.values())
    chosen = []
    for at_least in range(6, 0, -1):  # A cell has six pairs; take the best cells first.
        for cell, pairs in candidates.items():
            if len(pairs & missing) >= at_least:
                chosen.append(cell)
                missing -= pairs
    return chosen

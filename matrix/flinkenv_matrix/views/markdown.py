"""A table as GitHub-flavoured Markdown."""

import re
from collections.abc import Iterable, Sequence

from flinkenv_core.facts.releases import newest_patches
from flinkenv_matrix.advice.selection import Table
from flinkenv_matrix.model.result import Result
from flinkenv_matrix.model.status import LEGEND, MIXED_LABEL, MIXED_SIGN, status_of
from flinkenv_matrix.views import pins
from flinkenv_matrix.views.grid import Grid, grids

# Emphasis, links, HTML, entities, formulas, table borders, and what GitHub links by itself.
_MARKUP = re.compile(r"[\\`*_~\[\]<>&|$@#]|:(?=//)|(?<=www)\.", re.IGNORECASE)
_AXES = ("Flink", "Python", "pandas", "pyarrow", "numpy", "Java")


def as_markdown(table: Table) -> str:
    """Every selected cell, in a grid or in a list."""
    found = grids(table.results)
    listed = [result for grid in found for result in grid.undrawn]
    untested = [
        (entry.title, entry.command or entry.note) for entry in table.untested if entry.title
    ]
    return _join(
        _section("Recommended pins", _recommended(table)),
        _section("pandas by pyarrow", _grids(found)),
        _section("Cells", _rows((*_AXES, "Result", "Cause", "Fix"), map(_cell, listed))),
        _section("Untested", _rows(("Combination", "To settle it"), untested)),
    )


def manual_page(table: Table) -> str:
    """docs/table.md: short enough to read, so without the cells that no grid shows."""
    return _join(
        "# Compatibility table",
        "<!-- Generated from results/ by `./noxw -s publish`. Do not edit. -->",
        f"{len(table.results):,} combinations, each run as a real Flink job. "
        "[Consulting the table](consulting.md) shows how to search all of them.",
        _section("Recommended pins", _recommended(table, folder="../constraints")),
        _section("pandas by pyarrow", _grids(grids(table.results))),
    )


def short_table(table: Table) -> str:
    """For the README: a row a Flink line, on its newest Python, the newest line first."""
    newest = {result.flink: result for result in table.recommended}
    chosen = [newest[item.version] for item in newest_patches() if item.version in newest]
    rows = [[*_escaped(_axes(r)), _link(r, "constraints")] for r in reversed(chosen)]
    return _table((*_AXES, "All pins"), rows)


def escape(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def _recommended(table: Table, folder: str = "") -> str:
    plain = {(r.flink, r.python_minor): r for r in table.results if r.plain}
    rows = []
    for result in reversed(table.recommended):
        bare = plain.get((result.flink, result.python_minor))
        verdict = _verdict(bare) if bare else ""
        link = [_link(result, folder)] if folder else []
        rows.append([*_escaped([*_axes(result), ", ".join(result.repairs), verdict]), *link])
    header = [*_AXES, "Needs", "Plain pip install", *(["All pins"] if folder else [])]
    return _table(header, rows)


def _grids(found: Sequence[Grid]) -> str:
    drawn = [_grid(grid) for grid in reversed(found) if grid.is_worth_drawing]
    legend = [f"`{status.sign}` {status.label}" for status in LEGEND]
    key = ", ".join([*legend, f"`{MIXED_SIGN}` {MIXED_LABEL}"]) + "."
    return _join(key, *drawn).rstrip() if drawn else ""


def _grid(grid: Grid) -> str:
    def sign(pandas: str, pyarrow: str) -> str:
        square = grid.at(pandas, pyarrow)
        return square.status.sign + (MIXED_SIGN if square.mixed else "")

    rows = [[pandas, *(sign(pandas, p) for p in grid.pyarrow)] for pandas in grid.pandas]
    failed = [s.results[0] for s in grid.squares.values() if s.results[0].outcome != "pass"]
    causes = dict.fromkeys(
        f"- **Cause:** {escape(r.cause)} **Fix:** {escape(r.fix)}" for r in failed
    )
    return _join(
        "### " + escape(f"Flink {grid.flink}, Python {grid.python}"),
        _rows(("pandas ↓ pyarrow →", *grid.pyarrow), rows),
        "\n".join(causes),
    ).rstrip()


def _axes(result: Result) -> list[str]:
    packages = result.pandas, result.pyarrow, result.numpy
    return [result.flink, result.python_minor, *packages, result.java_major]


def _verdict(result: Result) -> str:
    return f"{status_of(result).sign} {status_of(result).label}"


def _cell(result: Result) -> list[str]:
    verdict = _verdict(result) + (" (plain pip install)" if result.plain else "")
    return [*_axes(result), verdict, result.cause, result.fix]


def _link(result: Result, folder: str) -> str:
    return f"[constraints]({folder}/{pins.file_name(result)})"


def _escaped(row: Iterable[str]) -> list[str]:
    return [escape(text) for text in row]


def _rows(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return _table(_escaped(header), [_escaped(row) for row in rows])


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)]
    return "\n".join(lines) if rows else ""


def _section(title: str, body: str) -> str:
    return f"## {title}\n\n{body}" if body else ""


def _join(*blocks: str) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"

"""Results in the terminal: a list for a few cells, a pandas x pyarrow grid for many."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence

import typer

from flinkenv.cli import output
from flinkenv_matrix.advice.recommend import Neighbour, describe
from flinkenv_matrix.advice.selection import Untested
from flinkenv_matrix.model import catalogue, status
from flinkenv_matrix.model.result import Result
from flinkenv_matrix.model.status import MIXED_LABEL, MIXED_SIGN, status_of
from flinkenv_matrix.views.grid import Grid, grids

_COLOURS = {
    status.PASS.word: "green",
    status.UNDECLARED.word: "cyan",
    status.BROKEN.word: "bright_red",
    status.FAIL.word: "red",
    status.ERROR.word: "yellow",
}
_FEW_CELLS = 4
_HEADER = ("Flink", "Python", "pandas", "pyarrow", "numpy", "Java", "Result", "")


def print_results(results: Sequence[Result]) -> None:
    """Prints every result, then each cause once with its fix, then the totals."""
    causes = list(dict.fromkeys((r.cause, r.fix) for r in results if r.outcome != "pass"))
    notes = {cause: number for number, cause in enumerate(causes, 1)}
    found = grids(results)
    drawn = [grid for grid in found if grid.is_worth_drawing]
    listed = [result for grid in found for result in grid.undrawn]
    for grid in drawn:
        _print_grid(grid, notes)
    if listed:
        print_columns([_HEADER, *(_row(result, notes) for result in listed)])
        output.answer()
    for (cause, fix), number in notes.items():
        output.answer(f"[{number}] {one_line(cause)}\n    Fix: {one_line(fix)}")
    if notes:
        output.answer()
    probed = [
        r for r in results if r.outcome == "pass" and {"wrong", "fail"} & {*r.probes.values()}
    ]
    for result in probed:
        _print_probes(result, in_detail=len(results) <= _FEW_CELLS)
    if probed and len(results) > _FEW_CELLS:
        output.answer("Select one cell to see them, with workarounds.")
    if probed:
        output.answer("")
    _print_totals(results, drawn)


def print_neighbours(heading: str, neighbours: Sequence[Neighbour]) -> None:
    if neighbours:
        output.answer(f"\n{heading}")
    for neighbour in neighbours:
        result = neighbour.result
        print_columns([[status_of(result).word, describe(result)]], indent="  ")
        for reason in filter(None, [*neighbour.unmet, result.cause]):
            output.answer(f"      {one_line(reason)}")


def print_commands(heading: str, *commands: str) -> None:
    output.answer("\n  ".join([f"\n{heading}", *map(one_line, commands)]))


def print_untested(entry: Untested) -> None:
    output.answer(f"Untested: {entry.title}. {entry.note}".rstrip())
    print_neighbours("Nearest tested:", entry.nearest)
    if entry.command:
        print_commands("To settle it:", entry.command)


def print_columns(rows: Iterable[Sequence[str]], indent: str = "") -> None:
    """Aligns rows of equal length, and colours the verdicts among them."""
    table = [[one_line(text) for text in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = [
        "  ".join(_paint(text) + " " * (w - len(text)) for text, w in zip(row, widths, strict=True))
        for row in table
    ]
    typer.echo("\n".join((indent + line).rstrip() for line in lines))


def one_line(text: str) -> str:
    """A line break in a result's text must not pass for another row."""
    return output.printable(" ".join(text.split()))


def _paint(text: str) -> str:
    colour = _COLOURS.get(text.partition(" ")[0].removesuffix(MIXED_SIGN))
    return typer.style(text, fg=colour) if colour and not os.environ.get("NO_COLOR") else text


def _verdict(result: Result, notes: dict[tuple[str, str], int]) -> str:
    word = status_of(result).word
    return word if result.outcome == "pass" else f"{word} [{notes[result.cause, result.fix]}]"


def _row(result: Result, notes: dict[tuple[str, str], int]) -> list[str]:
    axes = (result.flink, result.python_minor, result.pandas, result.pyarrow, result.numpy)
    remark = "plain pip install" if result.plain else "your project" if result.project else ""
    return [*(v or "-" for v in axes), result.java_major, _verdict(result, notes), remark]


def _print_grid(grid: Grid, notes: dict[tuple[str, str], int]) -> None:
    def text(pandas: str, pyarrow: str) -> str:
        square = grid.at(pandas, pyarrow)
        if not square.results:
            return square.status.word
        return _verdict(square.results[0], notes) + (MIXED_SIGN if square.mixed else "")

    output.answer(one_line(f"Flink {grid.flink}, Python {grid.python}"))
    rows = [
        [f"pyarrow {pyarrow}", *(text(pandas, pyarrow) for pandas in grid.pandas)]
        for pyarrow in reversed(grid.pyarrow)
    ]
    print_columns([["pandas", *grid.pandas], *rows], indent="  ")
    output.answer()


def _print_probes(result: Result, in_detail: bool) -> None:
    """A hazard leaves its cell green, so it is shown beside it."""
    counts = Counter(result.probes.values())
    output.answer(describe(result))
    output.answer(f"  {counts['wrong']} probes silently change a value, and {counts['fail']} fail.")
    if not in_detail:
        return
    hazards = {hazard.name: hazard for hazard in catalogue.hazards()}
    for name, verdict in result.probes.items():
        if verdict in ("wrong", "fail"):
            output.answer("  " + one_line(f"{verdict}: {name}: {result.observed.get(name, '')}"))
            if name in hazards and result.probes.get(hazards[name].workaround_probe) == "pass":
                output.answer(f"      Workaround: {hazards[name].workaround}")


def _print_totals(results: Sequence[Result], drawn: Sequence[Grid]) -> None:
    counts = Counter(map(status_of, results))
    parts = [
        f"{counts[s]} {s.word}" + ("" if s in (status.PASS, status.FAIL) else f" ({s.label})")
        for s in status.BEST_FIRST
        if counts[s]
    ]
    cells = f"{len(results)} cell{'' if len(results) == 1 else 's'}"
    output.answer(f"{cells}: {', '.join(parts)}" if parts else "No cells.")
    if any(len(g.squares) < len(g.pandas) * len(g.pyarrow) for g in drawn):
        output.answer(f"{status.UNTESTED.word} is {status.UNTESTED.label}")
    if any(square.mixed for grid in drawn for square in grid.squares.values()):
        output.answer(f"{MIXED_SIGN} {MIXED_LABEL}")

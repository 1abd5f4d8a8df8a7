import io
import sys
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Literal

from typer import Option

from flinkenv.cli import consulting, options, output, terminal
from flinkenv_core.errors import UsageError
from flinkenv_core.facts import settings
from flinkenv_matrix.advice.selection import Table, select
from flinkenv_matrix.model.cell import AXES
from flinkenv_matrix.model.ranking import by_target
from flinkenv_matrix.model.result import Result
from flinkenv_matrix.model.status import status_of
from flinkenv_matrix.model.store import load
from flinkenv_matrix.views import exports, markdown
lazy from flinkenv_matrix.views import page

Format = Literal["text", "markdown", "csv", "json", "html"]


def command(
    flink: options.Flinks = None,
    python: options.Pythons = None,
    pandas: options.Pandases = None,
    pyarrow: options.Pyarrows = None,
    numpy: options.Numpys = None,
    java: options.Javas = None,
    form: Annotated[Format, Option("--format", help="html is one self-contained page.")] = "text",
    everything: Annotated[
        bool, Option("--all", help="Ignore the axes in [tool.flinkenv].")
    ] = False,
    folder: options.Results = None,
    as_json: options.Json = False,
) -> None:
    """Look up what was tested, offline.

    With no axis it prints the recommended pins of every Flink and Python. With axes it prints
    their cells, and names the combinations that were never run.

    \b
    Examples:
      flinkenv table
      flinkenv table --flink 1.20 --python 3.11
      flinkenv table --flink 2.3 --pandas 2.2 --pyarrow 20
      flinkenv table --format html > table.html
    """
    if as_json and form not in ("text", "json"):
        raise UsageError(f"--json contradicts --format {form}.", "Drop one of them.")
    configured = settings.load()
    flags = dict(zip(AXES, (flink, python, pandas, pyarrow, numpy, java), strict=True))
    axes = {
        axis: flag or (() if everything else getattr(configured, axis))
        for axis, flag in flags.items()
    }
    if taken := [axis for axis in AXES if axes[axis] and not flags[axis]]:
        output.print_progress(f"[tool.flinkenv] selects {', '.join(taken)}; --all ignores it.")
    folder = consulting.own_results(folder, configured)
    table = select(consulting.known_results(folder, axes["flink"]), axes)
    if as_json or form != "text":
        _print_document(table, "json" if as_json else form)
    elif any(axes.values()):
        _print_selection(table)
    else:
        _print_overview(table, load(folder) if folder else [])


def _print_document(table: Table, form: Format) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    if form == "html":
        text = page.as_html(table)
    else:
        write = {"json": exports.as_json, "csv": exports.as_csv, "markdown": markdown.as_markdown}
        text = write[form](table)
    output.answer(text.removesuffix("\n"))
    if form in ("csv", "html"):  # These have no place for them.
        for entry in table.untested:
            output.print_progress(f"Untested: {entry.title}. {entry.note or entry.command}")


def _print_selection(table: Table) -> None:
    if table.results:
        _print_recommended(table.recommended)
        terminal.print_results(table.results)
    for number, entry in enumerate(table.untested):
        if number or table.results:
            output.answer()
        terminal.print_untested(entry)


def _print_recommended(recommended: Sequence[Result]) -> None:
    if recommended:
        output.answer("Recommended")
        rows = [[r.flink, r.python_minor, *_pins(r)] for r in recommended]
        terminal.print_columns([["Flink", "Python", *_PIN_HEADER], *rows], indent="  ")
        output.answer()


def _print_overview(table: Table, own: Sequence[Result]) -> None:
    recommended = {(result.flink, result.python_minor): result for result in table.recommended}
    rows = [["Flink", "Python", *_PIN_HEADER, "Plain install", "Cells passed"]]
    for target, cells in by_target(table.results).items():
        plain = next((result for result in cells if result.plain), None)
        passed = Counter(result.outcome for result in cells)["pass"]
        verdicts = [status_of(plain).word, f"{passed} of {len(cells)}"]
        rows.append([*target, *_pins(recommended.get(target)), *verdicts])
    output.answer("Recommended pins, and what a plain `pip install apache-flink==X` gives\n")
    terminal.print_columns(rows)
    output.answer(f"\n{len(table.results):,} cells. For a grid: flinkenv table --flink 1.20")
    if own:
        output.answer("\nYour own results\n")
        terminal.print_results(own)


_PIN_HEADER = ("pandas", "pyarrow", "numpy", "Java")


def _pins(result: Result | None) -> list[str]:
    if result is None:
        return ["-"] * len(_PIN_HEADER)
    return [result.pandas, result.pyarrow, result.numpy, result.java_major]

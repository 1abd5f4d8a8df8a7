from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from flinkenv.cli import options, output, terminal
from flinkenv_core.errors import FindingError, UsageError
from flinkenv_core.facts import settings
from flinkenv_core.system import files
from flinkenv_matrix.model.cell import AXES, cross
from flinkenv_packager.bench import chart, report, sweep, targets
from flinkenv_packager.bench.measure import Run
from flinkenv_packager.bench.report import Report
from flinkenv_packager.bench.workload import DEFAULT_ROWS, FORMS, MAX_ROWS, MIN_ROWS

_DEFAULT_BUDGET_MB = 1000
_BAR = 20


def command(
    artifact: Annotated[
        Path | None,
        Argument(
            metavar="[ARTIFACT]",
            help="An archive or a venv to measure, in place of the axis flags.",
        ),
    ] = None,
    flink: options.Flinks = None,
    python: options.Pythons = None,
    pandas: options.Pandases = None,
    pyarrow: options.Pyarrows = None,
    numpy: options.Numpys = None,
    java: options.Javas = None,
    rows: Annotated[
        int | None,
        Option(
            metavar="N",
            min=MIN_ROWS,
            max=MAX_ROWS,
            help=f"Rows in each job. Default: {DEFAULT_ROWS:,}.",
        ),
    ] = None,
    repeats: Annotated[
        int, Option(metavar="N", min=1, max=100, help="Timed jobs for each figure.")
    ] = 3,
    form: Annotated[
        list[str] | None, Option(metavar="NAME", help=f"Only these: {', '.join(FORMS)}.")
    ] = None,
    sweeping: Annotated[
        bool, Option("--sweep", help="Try batch and bundle sizes. The flags below imply it.")
    ] = False,
    row_bytes: Annotated[
        int | None,
        Option(
            metavar="N", min=0, max=sweep.MAX_ROW_BYTES, help="Bytes of text to add to each row."
        ),
    ] = None,
    memory_mb: Annotated[
        int | None,
        Option(metavar="N", min=1, help=f"What a worker may use. Default: {_DEFAULT_BUDGET_MB}."),
    ] = None,
    batch_size: Annotated[
        list[int] | None, Option(metavar="N", min=1, help="Try this. Repeatable.")
    ] = None,
    bundle_size: Annotated[
        list[int] | None, Option(metavar="N", min=1, help="Try this. Repeatable.")
    ] = None,
    svg: Annotated[
        Path | None, Option("--chart", metavar="FILE.svg", help="Draw the sweep into this file.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Measure UDF throughput and worker memory, by UDF form or by batch size.

    Every job's results are checked, and start-up is not counted.

    \b
    Examples:
      flinkenv bench --flink 1.20 --python 3.11
      flinkenv bench env.tar.gz --form row --form pandas
      flinkenv bench --flink 2.3 --row-bytes 10000 --memory-mb 500 --chart sweep.svg
    """
    axes = dict(zip(AXES, (flink, python, pandas, pyarrow, numpy, java), strict=True))
    environments = _environments(artifact, axes)
    budget = (memory_mb or _DEFAULT_BUDGET_MB) * 1_000_000
    sizes = []
    if sweeping or row_bytes is not None or memory_mb or batch_size or bundle_size or svg:
        if form:
            raise UsageError("A sweep measures the pandas UDF only.", "Drop --form.")
        sizes = sweep.cases(row_bytes or 0, budget, rows or 0, batch_size or (), bundle_size or ())
    if svg and (len(environments) > 1 or svg.suffix.lower() != ".svg" or not svg.parent.is_dir()):
        raise UsageError(
            "--chart draws one environment, as SVG.",
            "Give one of each axis, and a FILE.svg in a folder that exists.",
        )
    if unknown := set(form or ()) - set(FORMS):
        raise UsageError(f"There is no form {min(unknown)!r}.", f"Use {', '.join(FORMS)}.")

    reports = []
    for environment in environments:
        with environment as target:
            if sizes:
                reports.append(report.by_size(target, sizes, budget, repeats))
            else:
                reports.append(report.by_form(target, form or (), rows or DEFAULT_ROWS, repeats))
        if not as_json:
            (_print_sweep if sizes else _print_forms)(reports[-1])
    if svg:
        (only,) = reports
        heading = f"pandas UDF, {row_bytes or 0:,} bytes of text a row"
        files.write_text(svg, chart.svg(heading, only.title, only.runs, only.recommended, budget))
    if as_json:
        output.answer_json(report.document(reports))
    if not all(found.ok for found in reports):
        raise typer.Exit(FindingError.exit_code)


def _environments(
    artifact: Path | None, axes: dict[str, list[str] | None]
) -> list[AbstractContextManager[targets.Measured]]:
    if artifact is None:
        configured = settings.load()
        chosen = {name: flag or getattr(configured, name) for name, flag in axes.items()}
        return [targets.of_cell(cell) for cell in cross(**chosen, plain=False)]
    if given := [name for name, flag in axes.items() if flag and name != "java"]:
        raise UsageError(f"{artifact} settles its own versions.", f"Drop --{given[0]}.")
    return [targets.of_artifact(artifact, major) for major in axes["java"] or [""]]


def _print_forms(found: Report) -> None:
    rows = [[run.case.title, *_figures(run, found)] for run in found.runs]
    _print_table(found, ["Form"], rows)


def _print_sweep(found: Report) -> None:
    best = found.recommended
    most = max(run.peak_bytes for run in found.runs)
    rows = [
        [
            *(f"{size:,}" for size in run.case.settings.values()),
            *_figures(run, found),
            _bar(run.peak_bytes, most)
            + (" over budget" if run.peak_bytes > found.budget_bytes else ""),
        ]
        for run in found.runs
    ]
    _print_table(found, ["Batch", "Bundle"], rows, "")
    budget = f"{found.budget_bytes / 1e6:,.0f} MB a worker"
    if best is None:
        output.answer(f"No sizes ran within {budget}. Raise --memory-mb, or lower --bundle-size.")
    else:
        lines = [f"{key}: {size}" for key, size in best.case.settings.items()]
        output.answer("\n  ".join([f"Recommended within {budget}:", *lines]))


def _print_table(found: Report, first: list[str], rows: Iterable[list[str]], *last: str) -> None:
    case = found.runs[0].case
    width = f" with {case.row_bytes:,} bytes of text" if case.row_bytes else ""
    output.answer(f"{found.title}; {case.rows:,} rows{width}\n")
    terminal.print_columns([[*first, "Rows/s", "", "Spread", "Worker peak", *last], *rows])
    for run in found.runs:
        if run.error:
            output.answer(f"{run.case.title}: {terminal.one_line(run.error)}")
    output.answer()


def _figures(run: Run, found: Report) -> list[str]:
    if run.error:
        return ["failed", "", "", ""]
    return [
        f"{run.rows_per_second:>10,.0f}",
        _bar(run.rows_per_second, max(other.rows_per_second for other in found.runs)),
        f"{run.spread:>4.0%}" if len(run.rates) > 1 else "   -",
        f"{run.peak_bytes / 1e6:>5,.0f} MB" if run.peak_bytes else "    -",
    ]


def _bar(value: float, most: float) -> str:
    return "#" * round(_BAR * value / most) if most else ""

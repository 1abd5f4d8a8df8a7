import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from flinkenv.cli import options, output, terminal
from flinkenv_core.errors import FindingError, MachineError, UsageError
from flinkenv_core.facts import settings
from flinkenv_matrix.model import plan
from flinkenv_matrix.model.cell import AXES, cross
from flinkenv_matrix.model.store import document
from flinkenv_matrix.run import runner
from flinkenv_matrix.run.cell import DEFAULT_TIMEOUT, RunOptions


def command(
    flink: options.Flinks = None,
    python: options.Pythons = None,
    pandas: options.Pandases = None,
    pyarrow: options.Pyarrows = None,
    numpy: options.Numpys = None,
    java: options.Javas = None,
    plain: Annotated[
        bool, Option("--plain", help="Test what a bare `pip install apache-flink==V` gives today.")
    ] = False,
    everything: Annotated[
        bool, Option("--all", help="Run the published matrix, or the part that the axes select.")
    ] = False,
    suite: Annotated[
        str, Option(metavar="smoke|full", help="`full` adds every UDF form, type and hazard.")
    ] = "",
    jobs: Annotated[
        int, Option("--jobs", "-j", metavar="N", min=0, help="Cells at a time; 0 picks.")
    ] = 0,
    fresh_jvm: Annotated[bool, Option("--fresh-jvm", help="Start a JVM for each job.")] = False,
    timeout: Annotated[
        int,
        Option(
            metavar="SECONDS",
            min=0,
            help=f"Seconds before a job counts as hung; 0 is {DEFAULT_TIMEOUT}.",
        ),
    ] = 0,
    folder: Annotated[
        Path | None, Option("--results", metavar="DIR", help="Keep results here, and resume.")
    ] = None,
    rerun: Annotated[bool, Option("--rerun", help="Also run cells that are unchanged.")] = False,
    shard: Annotated[str, Option(metavar="I/N", help="Run only part I of N.")] = "",
    as_json: options.Json = False,
) -> None:
    """Run a real vectorized-UDF job in each combination of versions.

    Repeated flags make a cross product. An axis left out gets the newest version that fits the
    rest. Pins are honoured even outside Flink's declared ranges.

    \b
    Examples:
      flinkenv test --flink 1.20 --python 3.11
      flinkenv test --flink 1.20 --flink 2.3 --pyarrow 14 --pyarrow 20
      flinkenv test --all --shard 2/4 --results out
    """
    configured = settings.Settings() if everything else settings.load()
    flags = (flink, python, pandas, pyarrow, numpy, java)
    axes = {name: flag or getattr(configured, name) for name, flag in zip(AXES, flags, strict=True)}
    if everything:
        suites = {p.cell: suite or p.suite for p in plan.select(axes, plain=plain)}
    else:
        suites = dict.fromkeys(cross(**axes, plain=plain), suite or configured.suite)
    common = RunOptions.of(configured, fresh_jvm=fresh_jvm, timeout=timeout)
    chosen = runner.shard(list(suites), *_parse_shard(shard)) if shard else list(suites)
    work = {cell: replace(common, suite=suites[cell]) for cell in chosen}

    output.print_progress(f"Running {output.counted(len(work), 'cell')}.")
    with runner.Runner(folder or configured.results_folder, rerun=rerun) as matrix:
        found = matrix.run_all(work, jobs or configured.jobs)
    if as_json:
        output.answer_json(document(found))
    else:
        terminal.print_results(found)
    outcomes = {result.outcome for result in found}
    if outcomes - {"pass"}:
        raise typer.Exit((MachineError if "error" in outcomes else FindingError).exit_code)


def _parse_shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d{1,4})/(\d{1,4})", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise UsageError(f"--shard {text} names no part.", "Write it like 2/4, from 1/4 to 4/4.")
    return int(found[1]), int(found[2])

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from flinkenv.cli import options, output
from flinkenv_core.faults import logs
from flinkenv_core.faults.table import Diagnosis


def command(
    log: Annotated[
        Path, typer.Argument(metavar="LOG", help="A log file, or - for standard input.")
    ],
    as_json: options.Json = False,
) -> None:
    """Find the root cause in a Flink or pip log, and give the fix.

    Takes a client, TaskManager, YARN or pip log of any size, as plain text, gzip or JSON lines.
    Exits 0 when it names a cause, and 1 when it cannot.

    \b
    Examples:
      flinkenv explain flink-taskexecutor-0.log
      kubectl logs my-taskmanager | flinkenv explain -
      yarn logs -applicationId application_17_0001 | flinkenv explain - --json
    """
    with open(sys.stdin.fileno() if str(log) == "-" else log, "rb") as stream:
        explanation = logs.explain(stream)
    if explanation.cut_short:
        output.print_progress(
            "warning: The gzip stream is cut short or damaged; the part before was read."
        )
    if as_json:
        output.answer_json(
            {
                "findings": [_as_json(found, "error") for found in explanation.causes],
                "symptoms": [_as_json(found, "info") for found in explanation.symptoms],
                "lines": explanation.lines,
            }
        )
    elif explanation.causes:
        for index, found in enumerate(explanation.causes):
            _show("\nAlso in this log" if index else "Cause", found, "Fix")
    else:
        output.answer(f"Cause unknown: no known fault shows in these {explanation.lines:,} lines.")
        for found in explanation.symptoms:
            _show("\nSymptom", found, "Next")
    raise typer.Exit(0 if explanation.causes else 1)


def _as_json(found: Diagnosis, severity: str) -> dict[str, Any]:
    return {
        "id": found.fault.id,
        "severity": severity,
        "cause": found.cause,
        "fix": found.fix,
        "evidence": "\n".join(text for _, text in found.excerpt),
        "line": found.line,
    }


def _show(heading: str, found: Diagnosis, advice: str) -> None:
    output.answer(f"{heading}: {found.cause} [{found.fault.id}]")
    for number, text in found.excerpt:
        output.answer(f"{number:>8} | {text}")
    output.answer(f"{advice}: {found.fix}")

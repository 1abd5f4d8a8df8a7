from collections.abc import Sequence
from typing import Any

import typer

from flinkenv.cli import consulting, options, output, terminal
from flinkenv_core.errors import FindingError
from flinkenv_core.facts.versions import numbers
from flinkenv_matrix.advice import caps
from flinkenv_matrix.advice.recommend import Advice, Neighbour, describe
from flinkenv_matrix.model.result import AXIS_PACKAGES, Result
from flinkenv_matrix.model.store import SCHEMA
from flinkenv_matrix.views import exports, pins

_FAILURES_SHOWN = 3


def command(
    requirements: consulting.Requirements = None,
    flink: consulting.Flink = None,
    python: consulting.Python = None,
    folder: options.Results = None,
    as_json: options.Json = False,
) -> None:
    """Name the best tested set of versions that meets your requirements.

    If there is none, it exits 1 and shows the nearest sets and what stands in the way.

    \b
    Examples:
      flinkenv recommend --flink 1.20
      flinkenv recommend --flink 1.20 'pyarrow>=14'
      flinkenv recommend --flink 2.3 --python 3.11 'pandas<2' 'numpy<2'
    """
    wanted = requirements or []
    advice, known = consulting.advise(flink, python, wanted, folder)
    own = ["--results", str(folder)] if folder else []
    if as_json:
        output.answer_json(_document(advice, own))
    elif advice.best:
        _print_best(advice.best, advice, known, own)
    else:
        _print_obstacles(advice, wanted, python)
    if not advice.best:
        raise typer.Exit(FindingError.exit_code)


def _document(advice: Advice, own: Sequence[str]) -> dict[str, Any]:
    best = advice.best
    return {
        "schema": SCHEMA,
        "flink": advice.flink,
        "python": advice.python,
        "verdict": advice.verdict,
        "cell": best and best.to_json(),
        "caps": caps.exceeded(best) if best and not best.declared else [],
        "install": pins.install_steps(best, *own) if best else [],
        "build": pins.build_command(best, *advice.unchecked) if best else "",
        "unchecked": advice.unchecked,
        "failing": [result.to_json() for result in advice.failing],
        "nearest": [exports.neighbour_json(neighbour) for neighbour in advice.nearest],
        "command": advice.command,
    }


def _print_best(best: Result, advice: Advice, known: Sequence[Result], own: Sequence[str]) -> None:
    def say(text: str) -> None:
        output.answer(terminal.one_line(text))

    say(describe(best))
    say(f"Passed on {best.evidence.date}.")
    if not best.declared:
        reasons = "; ".join(caps.exceeded(best)) or "the packages' own metadata rules this set out"
        say(f"Undeclared but working: {reasons}.")
    if needs := [repair for repair in best.repairs if not repair.startswith(AXIS_PACKAGES)]:
        say(f"It needs {', '.join(needs)}, which Flink does not ask for.")
    for result in known:
        same = (result.python_minor, result.packages) == (best.python_minor, best.packages)
        if same and result.outcome == "fail" and not result.project:
            say(f"It fails on Java {result.java_major}: {result.cause}")
    for name, versions in _variants(best, advice.alternatives).items():
        say(f"Also passed with {name} {', '.join(versions)}.")
    if advice.unchecked:
        say(f"Untested with {', '.join(advice.unchecked)}: the build below adds and verifies that.")
    heading = "Install it:" if best.declared else "Install it past the cap, in a new environment:"
    terminal.print_commands(heading, *pins.install_steps(best, *own))
    terminal.print_commands("Or ship it:", pins.build_command(best, *advice.unchecked))


def _variants(best: Result, alternatives: Sequence[Result]) -> dict[str, list[str]]:
    """For each axis, the versions that passed in its place with the other two unchanged."""
    found: dict[str, set[str]] = {}
    for result in alternatives:
        moved = [name for name in AXIS_PACKAGES if getattr(result, name) != getattr(best, name)]
        if len(moved) == 1 and result.declared == best.declared:
            found.setdefault(moved[0], set()).add(getattr(result, moved[0]))
    return {name: sorted(found[name], key=numbers) for name in AXIS_PACKAGES if name in found}


def _print_obstacles(advice: Advice, wanted: Sequence[str], python: str | None) -> None:
    output.answer(terminal.one_line(consulting.no_set(advice, wanted, python)))
    by_cause = {result.cause: result for result in reversed(advice.failing)}
    failures = [result for result in advice.failing if by_cause[result.cause] is result]
    shown = [Neighbour(result, ()) for result in failures[:_FAILURES_SHOWN]]
    terminal.print_neighbours("What stands in the way:", shown)
    terminal.print_neighbours("Nearest sets that pass:", advice.nearest)
    if advice.command:
        terminal.print_commands("To settle it:", advice.command)

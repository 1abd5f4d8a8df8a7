import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from flinkenv.cli import consulting, options, output, terminal
from flinkenv_core.facts import settings
from flinkenv_matrix.advice import diff, sides
from flinkenv_matrix.advice.diff import BehaviourChange, VersionChange
from flinkenv_matrix.advice.recommend import describe
from flinkenv_matrix.advice.sides import Side
from flinkenv_matrix.model.result import Result
from flinkenv_matrix.model.status import status_of
from flinkenv_matrix.model.store import SCHEMA
lazy from flinkenv_packager.docker import lookup
lazy from flinkenv_packager.locking import lock

_HELP = "Such as 1.20, or 1.20,python=3.10,pyarrow=14, or the path of a lock, archive or venv."


def command(
    first: Annotated[str, Argument(metavar="A", help=_HELP)],
    second: Annotated[str, Argument(metavar="B", help="Likewise.")],
    folder: options.Results = None,
    as_json: options.Json = False,
) -> None:
    """Show what changes from one environment to another: versions, and observed behaviour.

    An axis that is left out is taken from the recommended set.

    \b
    Examples:
      flinkenv diff 1.20 2.3
      flinkenv diff 1.20 1.20,pyarrow=14
      flinkenv diff env.zip 2.3
      flinkenv diff old.lock.json env.lock.json
    """
    known = consulting.known_results(consulting.own_results(folder, settings.load()))
    a = _side(first, known)
    b = _side(second, known)
    versions = diff.version_changes(a.versions, b.versions)
    behaviour = diff.behaviour_changes(a.probed, b.probed) if a.probed and b.probed else None
    if as_json:
        output.answer_json(
            {
                "schema": SCHEMA,
                "a": _side_json(a),
                "b": _side_json(b),
                "versions": [asdict(change) for change in versions],
                "behaviour": behaviour and [asdict(change) for change in behaviour],
            }
        )
        return
    terminal.print_columns([_summary("A", a), _summary("B", b)])
    _print_versions(versions)
    if behaviour is None:
        _print_why_not_compared(a, b)
    else:
        _print_behaviour(behaviour)


def _side(name: str, known: Sequence[Result]) -> Side:
    # A folder that happens to be called 1.20 is not what `diff 1.20 2.3` means.
    if not os.path.exists(name) or (name.replace(".", "0").isdigit() and name[0] != "."):
        return sides.tested_side(name, known)
    if name.endswith((".json", ".lock")):
        locked = lock.load(Path(name))
        return sides.installed_side(name, locked.python, locked.versions, known)
    found = lookup.find_artifact(name)
    python = found.manifest.python if found.manifest else found.python
    packages = {**found.packages, "apache-flink": found.release.version}
    return sides.installed_side(name, python, packages, known)


def _settling_command(side: Side) -> str:
    known_to_fail = side.result and side.result.outcome != "pass"
    return "" if side.probed or known_to_fail else f"{side.cell.command} --suite full"


def _side_json(side: Side) -> dict[str, Any]:
    cell = side.result and side.result.to_json()
    return {"name": side.name, "cell": cell, "command": _settling_command(side)}


def _summary(letter: str, side: Side) -> list[str]:
    verdict = status_of(side.result).word if side.result else "untested"
    return [letter, describe(side.result) if side.result else side.name, verdict]


def _print_versions(versions: Sequence[VersionChange]) -> None:
    output.answer("\nVersions" if versions else "\nNo version differs.")
    if versions:
        rows = [[c.name, c.before or "(none)", "->", c.after or "(none)"] for c in versions]
        terminal.print_columns(rows, indent="  ")


def _print_behaviour(behaviour: Sequence[BehaviourChange]) -> None:
    output.answer("\nBehaviour" if behaviour else "\nNo probe saw a difference in behaviour.")
    for change in behaviour:
        output.answer(f"  {terminal.one_line(change.title)}")
        details = {"A": change.before, "B": change.after, "Workaround": change.workaround}
        for label, text in details.items():
            if text:
                output.answer(f"      {label}: {terminal.one_line(text)}")


def _print_why_not_compared(a: Side, b: Side) -> None:
    for letter, side in (("A", a), ("B", b)):
        if run := _settling_command(side):
            heading = f"The behaviour of {letter} is untested. Run this, then pass --results here:"
            terminal.print_commands(heading, f"{run} --results my-results")
        elif side.result and side.result.outcome != "pass":
            terminal.print_commands(f"{letter} does not work:", side.result.cause, side.result.fix)

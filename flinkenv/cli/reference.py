"""Writes the manual's reference page from the commands' own help."""

import textwrap
from collections.abc import Iterator
from typing import Any

import typer

from flinkenv.cli.main import application

_HEAD = """\
# Command reference

<!-- Written by `./noxw -s publish` from the commands' help. Edit that, not this page. -->

Every command exits 0 when all is well, 1 on a finding, 2 on bad usage or input, and 3 on a fault of
the machine. A flag that is followed by `...` may be repeated. [Settings](settings.md) can stand in
for many flags.
"""


def page() -> str:
    root = typer.main.get_command(application([]))
    return "\n".join([_HEAD, *_sections("flinkenv", root)])


def _sections(name: str, command: Any) -> Iterator[str]:
    # `\b` is how a help text marks lines that are not to be wrapped.
    description, _, examples = command.help.partition("\b\nExamples:\n")
    yield f"## `{name}`\n\n{description.strip()}\n"
    if examples:
        yield f"```sh\n{textwrap.dedent(examples).strip()}\n```\n"
    if command.params:
        context = typer.Context(command)
        rows = [_row(parameter, context) for parameter in command.params]
        yield "| Argument | Meaning |\n|---|---|\n" + "".join(rows)
    for word, below in sorted(getattr(command, "commands", {}).items()):
        yield from _sections(f"{name} {word}", below)


def _row(parameter: Any, context: typer.Context) -> str:
    usage, _ = parameter.get_help_record(context)
    meaning = parameter.help
    if parameter.required:
        meaning += " Required."
    elif parameter.default:
        meaning += f" Default: {parameter.default}."
    if parameter.param_type_name == "argument":
        usage = parameter.metavar
    elif parameter.multiple:
        usage += " ..."
    cells = [f"`{usage}`", meaning]
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |\n"

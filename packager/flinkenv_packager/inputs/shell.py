"""As much of a shell's syntax as a Dockerfile's install commands use."""

import re
import shlex
from collections.abc import Iterator, Mapping

from flinkenv_core.errors import UsageError

_VARIABLE = re.compile(r"\$\{(\w+)(?::?-([^}]*))?\}|\$(\w+)")
_SEPARATORS = "();|&\n"
_BEFORE_A_COMMAND = re.compile(r"\w+=.*|sudo|then|else|do|exec|env|time|\{")
_COMMENT = re.compile(r"(?m)(?:^|\s)#[^\"\n]*$")
_REDIRECTION = re.compile(r"(?<=\s)\d?>>?(?:&\d|\s*/\S+)")


def expanded(text: str, variables: Mapping[str, str]) -> str:
    """A variable with no value stays, as `${NAME}`: the user may set it, as for `--build-arg`."""

    def value(found: re.Match[str]) -> str:
        name = found[1] or found[3]
        if variables.get(name) or found[2] is None:
            return variables.get(name, f"${{{name}}}")
        return found[2]

    return _VARIABLE.sub(value, text)


def words(text: str, where: str) -> list[str]:
    return _tokens(shlex.shlex(text, posix=True), where)


def commands(script: str, where: str) -> Iterator[list[str]]:
    """Each simple command's words, with `sh -c` opened."""
    script = _REDIRECTION.sub("", _COMMENT.sub("", script))
    lexer = shlex.shlex(script, posix=True, punctuation_chars=_SEPARATORS)
    lexer.whitespace = " \t\r"
    command: list[str] = []
    for token in [*_tokens(lexer, where), ";"]:
        if token.strip(_SEPARATORS) or not token:
            if command or not _BEFORE_A_COMMAND.fullmatch(token):
                command.append(token)
            continue
        if len(command) > 2 and command[0].endswith("sh") and command[-2].endswith("c"):
            yield from commands(command[-1], where)
        elif command:
            yield command
        command = []


def _tokens(lexer: shlex.shlex, where: str) -> list[str]:
    lexer.whitespace_split = True
    lexer.commenters = ""  # shlex would also take the # inside an address for one.
    try:
        return list(lexer)
    except ValueError:
        raise UsageError(f"{where}: a quotation is not closed.", "Close it.") from None

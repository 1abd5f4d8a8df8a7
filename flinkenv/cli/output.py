"""Answers go to standard output; progress and errors go to standard error."""

import json
import logging
import re
import sys

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Text from logs, archives and results must not steer the terminal."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def answer(text: str = "") -> None:
    print(printable(text))


def answer_json(document: object) -> None:
    print(json.dumps(document, indent=2, default=str))


def print_progress(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


class _Progress(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print_progress(
            ("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage()
        )


_PROGRESS = _Progress()


def show_progress(verbose: bool = False) -> None:
    logger = logging.getLogger("flinkenv")
    logger.addHandler(_PROGRESS)
    logger.setLevel(logging.DEBUG if verbose else logging.INFO)
    logger.propagate = False


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"

"""Finds a pattern in a log, with the lines that show it.

Patterns run on RE2, which takes linear time on any text, and tries a whole table in one pass.
"""

import functools
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import re2  # type: ignore[import-untyped]

from flinkenv_core.system.redact import hosts_only

REACH = 32 << 10  # How many bytes around a signature belong to the same error.
_WIDTH = 400
_TRACEBACK = "Traceback (most recent call last)"
_FRAME = re.compile(r'\s+File "([^"]+)", line (\d+)')
_PLUMBING = re.compile(r"(^|/)(site-packages|lib/python3\.\d+|apache_beam|pyflink)/|^<|\.p(yx|xi)$")
_ANCHOR = re.compile(r"(?<![\[\\])[$^]")
# What a line's prefix ends with: a quote, Compose's bar, or a time or flag of Kubernetes'.
_LOOSE = {"^": r'(?:^|"|\| ?|[ZFP\d] )', "$": r'(?:$|[\r"])'}
_RAISED = re.compile(r"[A-Za-z_][\w.<>]*(:|$)")


@dataclass(frozen=True)
class LogMatch:
    caught: Mapping[str, str]
    line: int  # Counted from 1.
    excerpt: tuple[tuple[int, str], ...]


class Screen:
    """Tells which patterns may match. A line may still be in its JSON quotes, or have a prefix."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._patterns = sorted(set(patterns))
        self._set = re2.Set.SearchSet(_options())
        for pattern in self._patterns:
            loose = _ANCHOR.sub(lambda anchor: _LOOSE[anchor[0]], pattern)
            self._set.Add(b"(?m)" + loose.encode())
        self._set.Compile()

    def matching(self, text: bytes) -> set[str]:
        return {self._patterns[index] for index in self._set.Match(text) or ()}


def search(
    text: bytes, patterns: Sequence[str], after: str = "", wants: Collection[str] = ()
) -> LogMatch | None:
    """Beside the named groups, `wants` may ask for what follows the match:

    `raised`, the exception that ends the Python traceback; `innermost`, Java's last "Caused by".
    """
    for pattern in patterns:
        position = 0
        while found := _compiled(pattern).search(text, position):
            position = found.end() + 1
            if after and not _compiled(after).search(text, max(0, position - REACH), position):
                context = _compiled(after).search(text, position)
                if context is None:
                    break
                position = context.start()
            elif match := _sighting(text, found, wants):
                return match
            else:
                position += REACH // 2
            if position >= len(text):
                break
    return None


def _sighting(text: bytes, found: Any, wants: Collection[str]) -> LogMatch | None:
    start = max(0, found.start() - REACH)
    lines = [line.rstrip() for line in _text(text[start : found.end() + REACH]).split("\n")]
    first = at = text.count(b"\n", start, found.start())
    groups = found.groupdict().items()
    caught = {_text(name): _text(value).strip()[:_WIDTH] for name, value in groups if value}
    for name, locate in (("raised", _raised), ("innermost", _innermost)):
        if name in wants:
            if (index := locate(lines, first)) is None:
                return None
            at = index
            caught[name] = lines[index].split("Caused by: ")[-1][:_WIDTH]
    if at == first and len(lines[at]) > _WIDTH:
        column = lines[at].find(_text(found[0]).strip())
        lines[at] = lines[at][max(0, column - _WIDTH // 4) :]
    offset = text.count(b"\n", 0, start) + 1
    shown = sorted({*_frames_before(lines, at), at})
    return LogMatch(caught, offset + at, tuple((offset + n, lines[n][:_WIDTH]) for n in shown))


def _raised(lines: Sequence[str], start: int) -> int | None:
    in_frames = False
    for index in range(start + 1, len(lines)):
        in_frames = in_frames or bool(_FRAME.match(lines[index]))
        if in_frames and _RAISED.match(lines[index]):
            return index
    return None


def _innermost(lines: Sequence[str], start: int) -> int:
    innermost = start
    for index in range(start + 1, len(lines)):
        if lines[index].startswith("Caused by: "):
            innermost = index
        elif not lines[index][:1].isspace():
            break
    return innermost


def _frames_before(lines: Sequence[str], end: int) -> list[int]:
    """Where a Python traceback ends at `end`: its last frame, and the last in the user's code."""
    frames = []
    for index in range(end - 1, -1, -1):
        if frame := _FRAME.match(lines[index]):
            frames.append((index, frame[1]))
        elif not lines[index].startswith("  ") or _TRACEBACK in lines[index]:
            break
    own = [index for index, path in frames if not _PLUMBING.search(path)]
    chosen = {*own[:1], *(index for index, _ in frames[:1])}
    sources = [n + 1 for n in chosen if lines[n + 1].startswith("    ")]
    return [*chosen, *sources]


def _text(value: bytes) -> str:
    return hosts_only(value.decode(errors="replace"))


@functools.cache
def _compiled(pattern: str) -> Any:
    return re2.compile(b"(?m)" + pattern.encode(), _options())


def _options() -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1  # A log need not be valid UTF-8.
    options.never_nl = True
    options.max_mem = 24 << 20
    return options

"""Streams a log of any size past the fault table: plain text, gzip or JSON lines."""

import codecs
import gzip
import io
import itertools
import json
import re
import warnings
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

from flinkenv_core.errors import UsageError
from flinkenv_core.faults import table
from flinkenv_core.faults.signatures import REACH
from flinkenv_core.faults.table import Diagnosis

BLOCK = 1 << 20
_CONTEXT = 4 * REACH  # JSON spends more bytes on a line than plain text does.
_COLOUR = re.compile(rb"\x1b\[[0-9;]*m")
# What Kubernetes, GitHub Actions and Compose put before each line.
_PREFIX = re.compile(
    r"(?:\[pod/\S+\] )?(?:[\w.-]+[-_]\d+ +\| ?)?"
    r"(?:\d{4}-\d\d-\d\dT[\d:]+\.\d{6,9}(?:Z|[+-][\d:]+)(?: std(?:out|err) [FP])?(?: |$))?"
)


@dataclass(frozen=True)
class Explanation:
    causes: tuple[Diagnosis, ...]  # The root cause first; empty if no known fault shows.
    symptoms: tuple[Diagnosis, ...]  # Wrapper errors, whose `fix` says where to look next.
    lines: int
    cut_short: bool = False  # A gzip stream ended early; what came before was read.


def explain(stream: io.BufferedReader) -> Explanation:
    seen: dict[str, Diagnosis] = {}
    damage: list[Exception] = []
    before = b""
    lines = 0
    ends_whole = True
    for block, following in itertools.pairwise(itertools.chain(_blocks(stream, damage), [b""])):
        ahead = following[:_CONTEXT]
        suspects = table.suspects(_roughly_plain(block + ahead))
        count = block.count(b"\n")
        if new := [fault for fault in suspects if fault.id not in seen]:
            first = lines + 1 - before.count(b"\n")
            numbers, text = _plain(before + block + following[: 2 * _CONTEXT], first)
            for found in filter(None, (table.find(fault, text) for fault in new)):
                # What starts further on is left to the next block, which sees how it ends.
                if numbers[found.line - 1] <= lines + count + 1 + ahead.count(b"\n"):
                    seen[found.fault.id] = _renumbered(found, numbers)
        before = block[-_CONTEXT:]
        lines = lines + count
        ends_whole = block.endswith(b"\n")
    symptoms = [seen[fault.id] for fault in table.table() if fault.wrapper and fault.id in seen]
    causes = table.causes(seen.values(), {})
    return Explanation(tuple(causes), tuple(symptoms), lines + (not ends_whole), bool(damage))


def _blocks(stream: io.BufferedReader, damage: list[Exception]) -> Iterator[bytes]:
    source = gzip.GzipFile(fileobj=stream) if stream.peek(2).startswith(b"\x1f\x8b") else stream
    block = bytearray()
    try:
        head = source.peek(8)
        if head.startswith((b"PK\x03\x04", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"BZh91AY")):
            raise UsageError(
                "This is an archive, or a log compressed with something other than gzip.",
                "Unpack the log first. `flinkenv doctor` checks an environment's archive.",
            )
        pieces: Iterator[bytes] = iter(lambda: source.read1(BLOCK - len(block)), b"")
        if head.startswith(codecs.BOM_UTF16_LE):  # What PowerShell's `>` writes.
            pieces = map(str.encode, codecs.iterdecode(pieces, "utf-16", "replace"))
        for piece in pieces:
            block += piece
            if len(block) >= BLOCK:
                yield bytes(block)
                block.clear()
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        damage.append(error)
    if block:
        yield bytes(block)


def _roughly_plain(block: bytes) -> bytes:
    """Enough of `_plain` to tell whether a signature is there, at a small part of the cost."""
    if b"\\" in block and (b'{"' in block or b"\\n\\t" in block):
        block = _unescaped(block)
    return _COLOUR.sub(b"", block) if b"\x1b" in block else block


def _unescaped(text: bytes) -> bytes:
    with warnings.catch_warnings(action="ignore"):  # About backslashes that escape nothing.
        decoded = text.replace(b"\\/", b"/").decode("unicode_escape", "replace")
    return decoded.encode("latin-1", "replace")


def _plain(block: bytes, first: int) -> tuple[list[int], bytes]:
    """The text as the program wrote it, and for each of its lines the file's line number."""
    numbers = []
    lines = []
    for number, raw in enumerate(block.decode("utf-8-sig", "replace").split("\n"), first):
        for line in _unwrapped(raw).split("\n"):
            numbers.append(number)
            lines.append(line.removesuffix("\r"))
    return numbers, _COLOUR.sub(b"", "\n".join(lines).encode(errors="replace"))


def _unwrapped(line: str) -> str:
    line = _PREFIX.sub("", line, count=1)
    if line.startswith(('{"', '[{"', "{ ")):
        try:
            return "\n".join(_strings(json.loads(line)))
        except ValueError, RecursionError:
            pass  # Cut by a block's edge or by a log driver.
    elif "\\n\\t" not in line and '\\"' not in line:
        return line
    return _unescaped(line.encode()).decode(errors="replace")


def _strings(value: object, key: str = "") -> Iterator[str]:
    """Every text of a record, since each log layout has its own keys."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _strings(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item, key)
    # Single words are times, levels and names, which would split a traceback logged by the line.
    elif isinstance(value, str) and (" " in value or key in ("log", "message", "msg")):
        yield _unwrapped(value.removesuffix("\n")) if value[:1] == "{" else value.removesuffix("\n")


def _renumbered(found: Diagnosis, numbers: list[int]) -> Diagnosis:
    excerpt = tuple((numbers[line - 1], text) for line, text in found.excerpt)
    return replace(found, line=numbers[found.line - 1], excerpt=excerpt)

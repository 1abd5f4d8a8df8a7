"""Gathers, in one pass over an archive or a folder, all that the checks look at."""

import io
import os
import re
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, cast

from flinkenv_core.errors import UsageError
from flinkenv_core.install import needs
from flinkenv_core.install.needs import Need
from flinkenv_core.system.files import walk_files
from flinkenv_packager.artifact import manifest
from flinkenv_packager.artifact.reader import MAX_KEPT_BYTES, ArchiveMember, Content
from flinkenv_packager.elf.read import Elf, read_elf

_PROGRAM = re.compile(r"(?:^|/)(?:python[\d.]*m?|python\.exe)$|\.(?:so(?:\.\d+)*|pyd)$")
_TEXT = re.compile(
    r"-info/(?:METADATA|RECORD|PKG-INFO)$|-packages/[^/]+\.pth$|(?:^|/)pyflink/version\.py$"
    rf"|(?:^|/)(?:sitecustomize\.py|pyvenv\.cfg|{re.escape(manifest.NAME)})$"
)
_SYSTEMS = {
    b"\xcf\xfa\xed\xfe": "macOS",
    b"\xca\xfe\xba\xbe": "macOS",
    b"MZ": "Windows",
    b"#!": "script",
}
_MAX_TEXT_BYTES = 256 << 20
_WINDOW = 32 << 20


@dataclass
class Gathered:
    texts: dict[str, bytes] = field(default_factory=dict)
    binaries: dict[str, Elf] = field(default_factory=dict)
    # Other interpreters and libraries: "macOS", "Windows", "script", or empty for none of these.
    systems: dict[str, str] = field(default_factory=dict)
    needs: dict[str, Need] = field(default_factory=dict)
    _text_bytes: int = 0

    def visit(self, member: ArchiveMember, content: Content) -> None:
        inside = member.name.rpartition("-packages/")[2]
        may_have_need = inside != member.name and needs.may_have_need(inside)
        if _PROGRAM.search(member.name):
            seen = needs.NumpyMarks()
            passing = seen.passing(content) if may_have_need else content
            self._add_program(member.name, cast(IO[bytes], _Rewindable(passing)))
            if may_have_need:
                self._add_need(member.name, seen.need(inside, passing))
        elif member.size > MAX_KEPT_BYTES:
            return
        elif _TEXT.search(member.name):
            self._add_text(member.name, b"".join(content))
        elif may_have_need:
            self._add_need(member.name, needs.of_file(inside, content))

    def add_folder(self, folder: Path) -> dict[str, ArchiveMember]:
        """Lists the folder as if it were an archive's site-packages."""
        members = {}
        for inside in walk_files(folder):
            name = f"site-packages/{inside}"
            path = f"{folder}/{inside}"
            members[name] = ArchiveMember(name, "file")
            if _PROGRAM.search(name) and os.path.isfile(path):
                with open(path, "rb") as file:
                    self._add_program(name, file)
            elif _TEXT.search(name) and os.path.isfile(path):
                with open(path, "rb") as file:
                    self._add_text(name, file.read(MAX_KEPT_BYTES))
            for need in needs.of_files({inside: path}) if os.path.isfile(path) else ():
                self._add_need(name, need)
        return members

    def _add_need(self, name: str, need: Need | None) -> None:
        if need:
            self.needs[name] = need

    def _add_program(self, name: str, stream: IO[bytes]) -> None:
        if found := read_elf(stream):
            self.binaries[name] = found
        else:
            stream.seek(0)
            head = stream.read(4)
            self.systems[name] = _SYSTEMS.get(head) or _SYSTEMS.get(head[:2], "")

    def _add_text(self, name: str, text: bytes) -> None:
        self._text_bytes += len(text)
        if self._text_bytes > _MAX_TEXT_BYTES:
            raise UsageError(
                f"The packages' metadata is over {_MAX_TEXT_BYTES >> 20} MiB.",
                "Give `doctor` one environment at a time.",
            )
        self.texts[name] = text


class _Rewindable(io.RawIOBase):
    """A stream that remembers its start and its latest part, where an ELF file has its tables."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = iter(chunks)
        self._start: list[tuple[int, bytes]] = []
        self._latest: deque[tuple[int, bytes]] = deque()
        self._position = self._end = 0

    def seek(self, position: int, whence: int = 0) -> int:
        self._position = position
        return position

    def read(self, size: int = -1) -> bytes:
        stop = self._position + size
        while self._end < stop and (chunk := next(self._chunks, b"")):
            (self._start if self._end < _WINDOW else self._latest).append((self._end, chunk))
            self._end += len(chunk)
            while self._latest and self._latest[0][0] < self._end - _WINDOW:
                self._latest.popleft()
        parts = []
        for at, chunk in (*self._start, *self._latest):
            if at <= self._position < min(stop, at + len(chunk)):
                parts.append(chunk[self._position - at : stop - at])
                self._position += len(parts[-1])
        return b"".join(parts)

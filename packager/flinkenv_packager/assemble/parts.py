"""An artifact as values: parts made of members. Files in the cache are read, and never edited."""

import functools
import hashlib
import os
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from flinkenv_core.errors import MachineError
from flinkenv_core.system import cache
from flinkenv_core.system.files import BLOCK, digest, sha256_of
from flinkenv_core.system.parallel import parallel_map
from flinkenv_packager.elf.read import Elf

_MEMBERS_A_PIECE = 1000  # On average.


class Member(NamedTuple):
    path: str
    size: int
    sha256: str
    executable: bool = False
    source: str | bytes = b""  # The file that has the content, or the content itself.
    link: str = ""  # A symbolic link's target, in the same folder.

    @property
    def mode(self) -> int:
        return 0o755 if self.executable else 0o644

    def blocks(self, size: int = BLOCK) -> Iterator[bytes]:
        """The content. It is cached under its hash, so it must not differ from it."""
        if isinstance(self.source, bytes):
            yield self.source
            return
        seen = hashlib.sha256()
        with open(self.source, "rb") as file:
            while block := file.read(min(size, self.size + 1)):
                seen.update(block)
                yield block
        if seen.hexdigest() != self.sha256:
            raise MachineError(
                f"{self.source} changed since it was listed.",
                "Build again. If it is in the cache, first run `flinkenv cache prune --max-gb 0`.",
            )

    def read(self) -> bytes:
        return b"".join(self.blocks(self.size + 1))


def of_file(path: str, source: Path | str, executable: bool | None = None) -> Member:
    status = os.stat(source)
    is_executable = bool(status.st_mode & 0o100) if executable is None else executable
    return Member(path, status.st_size, sha256_of(source), is_executable, str(source))


def of_content(path: str, content: bytes | str, executable: bool = False) -> Member:
    data = content.encode() if isinstance(content, str) else content
    return Member(path, len(data), hashlib.sha256(data).hexdigest(), executable, data)


def folder(path: str) -> Member:
    """An entry for a folder, whose path ends in a slash. Only a zip takes one."""
    return of_content(path, b"", executable=True)


def link(path: str, target: str) -> Member:
    """Flink applies a link's mode to its target, and every target here is executable."""
    return of_content(path, target, executable=True)._replace(link=target)


@dataclass(frozen=True)
class Part:
    """What is slimmed, compressed and cached together: one package's files, say."""

    name: str
    members: tuple[Member, ...]
    binaries: Mapping[str, Elf] = field(default_factory=dict)  # By path, once it is slimmed.
    leases: tuple[cache.Entry, ...] = ()  # They keep the members' sources in the cache.
    is_stable: bool = False  # Compressed once for many builds, so it is worth more effort.

    @functools.cached_property
    def key(self) -> str:
        return digest([(m.path, m.sha256, m.executable, m.link) for m in self.members])

    @property
    def size(self) -> int:
        return sum(member.size for member in self.members)

    def pieces(self) -> list[Part]:
        """Cut at names that their hash picks, so that a new file changes only its own piece."""
        runs: list[list[Member]] = [[]]
        for member in self.members:
            runs[-1].append(member)
            if zlib.crc32(os.fsencode(member.path)) % _MEMBERS_A_PIECE == 0:
                runs.append([])
        return [replace(self, members=tuple(run)) for run in runs]


def for_each[Value](
    function: Callable[[Part], Value], parts: Sequence[Part], threads: int
) -> list[Value]:
    """In the parts' order, but the largest is started first."""
    order = sorted(range(len(parts)), key=lambda at: -parts[at].size)
    values = parallel_map(lambda at: function(parts[at]), order, threads)
    return [value for _, value in sorted(zip(order, values, strict=True), key=lambda p: p[0])]

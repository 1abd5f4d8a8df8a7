"""What a binary may take from a host. The audit, `doctor` and verification all ask here."""

import fnmatch
import posixpath
from collections.abc import Collection, Iterable, Mapping

from flinkenv_core.facts.versions import numbers
from flinkenv_core.flink.loader_log import BARE_HOST_LIBRARIES, HOST_PLUGIN
from flinkenv_packager import knowledge
from flinkenv_packager.elf.read import Elf

_SYSTEM_FOLDERS = ("/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/")
# glibc -> the GLIBCXX of the distribution with the oldest libstdc++ that came with it or later.
_HOST_GLIBCXX = {"2.17": "3.4.19", "2.27": "3.4.25", "2.31": "3.4.28", "2.34": "3.4.29"}


def host_glibcxx(glibc: str) -> str:
    """The newest GLIBCXX that a host with this glibc can be relied on to have."""
    reached = [cxx for c, cxx in _HOST_GLIBCXX.items() if numbers(c) <= numbers(glibc)]
    return reached[-1] if reached else "3.4.13"


def provided(binaries: Iterable[tuple[str, Elf]], machine: str) -> set[str]:
    """Packages preload each other's libraries, so one that is anywhere in an artifact counts."""
    names: set[str] = set()
    for path, binary in binaries:
        if binary.machine == machine:
            names.update((posixpath.basename(path), binary.soname))
    return names


def lacking(path: str, binary: Elf, present: Collection[str]) -> list[str]:
    """The libraries that it needs, that are not `present`, and that it cannot do without."""
    tolerated = knowledge.table()["tolerated"]
    return [
        library
        for library in binary.needed
        if posixpath.basename(library) not in present
        and not fnmatch.fnmatchcase(path, tolerated.get(library, ""))
    ]


def needs_newer(binary: Elf, family: str, available: str) -> bool:
    """`family` is that of a symbol version: GLIBC or GLIBCXX."""
    return numbers(binary.versions.get(family, "")) > numbers(available)


def foreign(loaded: Mapping[str, Elf], promised: Collection[str]) -> list[str]:
    """Of the libraries that a job loaded from its host, those that other hosts may lack.

    A library that only follows from another is left out, whether that one is allowed or listed.
    """
    remaining = dict(loaded)
    allowed_names = set(promised)

    def is_allowed(path: str) -> bool:
        name = name_of(path, remaining[path])
        is_basic = name in BARE_HOST_LIBRARIES and path.startswith(_SYSTEM_FOLDERS)
        return is_basic or name in allowed_names or bool(HOST_PLUGIN.search(path))

    while allowed := list(filter(is_allowed, remaining)):
        for path in allowed:
            allowed_names.update(set(remaining.pop(path).needed) - BARE_HOST_LIBRARIES)
    needed = {name for binary in remaining.values() for name in binary.needed}
    roots = [path for path, binary in remaining.items() if name_of(path, binary) not in needed]
    return roots or list(remaining)


def name_of(path: str, library: Elf) -> str:
    return library.soname or posixpath.basename(path)

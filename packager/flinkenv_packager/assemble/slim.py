"""Leaves out what only a debugger or compiler reads, and the deeper cuts that the user asks for."""

import fnmatch
import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from flinkenv_core.errors import UsageError
from flinkenv_packager import knowledge
from flinkenv_packager.assemble.derived import derive
from flinkenv_packager.assemble.formats.selection import Selection
from flinkenv_packager.assemble.parts import Member, Part, for_each, of_file
from flinkenv_packager.elf.read import Elf, read_elf
from flinkenv_packager.elf.strip import strip
from flinkenv_packager.locking.lock import ContentFlags

log = logging.getLogger("flinkenv")


def slim(
    selected: Selection, contents: ContentFlags, cut_already: Sequence[str], threads: int
) -> list[Part]:
    return for_each(stripped, cut(selected.parts, contents, selected.site, cut_already), threads)


def patterns(contents: ContentFlags) -> list[str]:
    cuts = knowledge.table()["cuts"]
    for name in contents.slim:
        if name not in cuts:
            raise UsageError(f"--slim has no cut named {name!r}.", f"Use {', '.join(cuts)}.")
    return [*(pattern for name in contents.slim for pattern in cuts[name]), *contents.exclude]


def matcher(patterns: Sequence[str], site: str = "") -> Callable[[str], bool]:
    """Whether a path inside `site` matches one; a folder goes with all that is in it."""
    whole = [site + pattern.rstrip("/") + below for pattern in patterns for below in ("", "/*")]
    matches = re.compile("|".join(map(fnmatch.translate, whole)) or "(?!)").match
    return lambda path: bool(matches(path))


def cut(
    parts: Sequence[Part], contents: ContentFlags, site: str, cut_already: Sequence[str] = ()
) -> list[Part]:
    """`cut_already` are the included files that the same patterns have left out."""
    gone = {path for part in parts for path in _compiled_sources(part)}
    paths = [member.path for part in parts for member in part.members]
    paths += [site + path for path in cut_already]
    for pattern in patterns(contents):
        found = list(filter(matcher([pattern], site), paths))
        if not found and pattern in contents.exclude:
            log.warning("--exclude %s matches nothing in site-packages.", pattern)
        gone.update(found)
    return [replace(p, members=tuple(m for m in p.members if m.path not in gone)) for p in parts]


def stripped(part: Part) -> Part:
    """The part with its ELF files stripped, and with what each of them needs of a host."""
    candidates = Part(part.name, tuple(m for m in part.members if _may_be_elf(m)))

    def make(folder: Path) -> dict[str, Any]:
        found = {}
        for number, member in enumerate(candidates.members):
            assert isinstance(member.source, str)
            with open(member.source, "rb") as file:
                needs = read_elf(file)
            if needs:
                copy = folder / str(number)
                smaller = of_file(copy.name, copy)[:3] if strip(member.source, copy) else ()
                found[member.path] = (asdict(needs), smaller)
        return found

    if not candidates.members:
        return part
    entry, found = derive("stripped", candidates.key, make)

    def slimmed(member: Member) -> Member:
        if member.path not in found or not found[member.path][1]:
            return member
        name, size, sha256 = found[member.path][1]
        return member._replace(size=size, sha256=sha256, source=f"{entry.path}/{name}")

    binaries = {path: _elf_from_json(facts) for path, (facts, _) in found.items()}
    return Part(part.name, tuple(map(slimmed, part.members)), binaries, (*part.leases, entry))


def _compiled_sources(part: Part) -> list[str]:
    """The C that Cython generated, where the module built from it lies beside it."""
    paths = [member.path for member in part.members]
    built = {re.sub(r"\.[^/]*$", "", path) for path in paths if path.endswith(".so")}
    return [p for p in paths if p.endswith((".c", ".cpp")) and p.rpartition(".")[0] in built]


def _may_be_elf(member: Member) -> bool:
    is_text = member.path.endswith((".py", ".pyi", ".h", ".json", ".txt"))
    return isinstance(member.source, str) and not is_text


def _elf_from_json(facts: dict[str, Any]) -> Elf:
    lists: dict[str, Any] = {name: tuple(facts[name]) for name in ("needed", "rpath", "runpath")}
    return Elf(**facts | lists)

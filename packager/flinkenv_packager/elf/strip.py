"""Takes debug information and the static symbol table out of an ELF file.

binutils' strip lays the whole file out anew, which breaks libraries that auditwheel has patched.
Here every byte that the loader maps keeps its value and its offset, and that is checked: so the
result loads wherever the original does. What is dropped between two segments becomes zeros.
"""

import struct
from collections.abc import Sequence
from pathlib import Path
from typing import IO, NamedTuple

from flinkenv_core.system.files import BLOCK
from flinkenv_packager.elf import read
from flinkenv_packager.elf.read import HEADER, Header, Segment

_SECTION = struct.Struct("<IIQQQQIIQQ")
_EXECUTABLE = 2
_SHARED = 3
_ALLOCATED = 2
_NO_BITS = 8
_DROPPED = (b".debug", b".zdebug", b".symtab\0", b".strtab\0", b".gdb_index\0")
_WORTHWHILE_BYTES = 4096


class Section(NamedTuple):
    name: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int

    @property
    def end(self) -> int:
        return self.offset + (0 if self.type == _NO_BITS else self.size)


def strip(source: Path | str, target: Path) -> bool:
    """False, with no `target` left, if there is little to gain or any doubt."""
    with open(source, "rb") as old, open(target, "w+b") as new:
        try:
            done = _strip(old, new) and loads_alike(old, new)
        except struct.error, ValueError, IndexError:
            done = False
    if not done:
        target.unlink()
    return done


def loads_alike(old: IO[bytes], new: IO[bytes]) -> bool:
    """Whether the two differ only in what no loader reads."""
    before = _header(old)
    after = _header(new)
    if before._replace(sections_at=0) != after._replace(sections_at=0):
        return False
    segments = read.read_segments(old, before)
    return segments == read.read_segments(new, after) and all(
        read.read_at(old, at, size) == read.read_at(new, at, size)
        for s in segments
        for at, size in _blocks(max(s.offset, HEADER.size), s.offset + s.size)
    )


def _strip(old: IO[bytes], new: IO[bytes]) -> bool:
    header = _header(old)
    if header.ident[4:6] != b"\x02\x01" or header.type not in (_EXECUTABLE, _SHARED):
        return False
    segments = read.read_segments(old, header)
    table = read.read_at(old, header.sections_at, header.section_count * _SECTION.size)
    sections = [Section(*fields) for fields in _SECTION.iter_unpack(table)]
    names = read.read_at(old, *sections[header.names_section][4:6])
    dropped = {
        section
        for section in sections
        if names.startswith(_DROPPED, section.name)
        and section != sections[header.names_section]
        and not (section.flags & _ALLOCATED or _is_mapped(section, segments))
    }
    mapped_end = max(segment.offset + segment.size for segment in segments)
    known_end = max(mapped_end, header.sections_at + len(table), *(s.end for s in sections))
    # What follows the known end is a payload or a signature, which the program may look for.
    if old.seek(0, 2) > known_end + 8 or sum(s.size for s in dropped) < _WORTHWHILE_BYTES:
        return False

    _copy(old, new, 0, mapped_end)
    for section in dropped:
        for at, size in _blocks(section.offset, min(section.end, mapped_end)):
            new.seek(at)
            new.write(bytes(size))
    new.seek(mapped_end)
    kept = []
    for section in sections:
        if section in dropped:
            # An empty slot keeps the numbers by which dynamic symbols name their sections.
            section = Section(*[0] * len(Section._fields))
        elif section.end > mapped_end and not section.flags & _ALLOCATED:
            new.write(bytes(-new.tell() % 8))
            section = section._replace(offset=_copy(old, new, section.offset, section.end))
        kept.append(section)
    new.write(bytes(-new.tell() % 8))
    header = header._replace(sections_at=new.tell())
    new.writelines(_SECTION.pack(*section) for section in kept)
    new.seek(0)
    new.write(HEADER.pack(*header))
    return True


def _header(file: IO[bytes]) -> Header:
    return Header(*HEADER.unpack(read.read_at(file, 0, HEADER.size)))


def _is_mapped(section: Section, segments: Sequence[Segment]) -> bool:
    return any(s.offset < section.end and section.offset < s.offset + s.size for s in segments)


def _copy(old: IO[bytes], new: IO[bytes], start: int, end: int) -> int:
    copied_to = new.tell()
    new.writelines(read.read_at(old, at, size) for at, size in _blocks(start, end))
    return copied_to


def _blocks(start: int, end: int) -> list[tuple[int, int]]:
    return [(at, min(BLOCK, end - at)) for at in range(start, min(end, 1 << 36), BLOCK)]

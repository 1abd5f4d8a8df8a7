"""What one ELF file asks of the machine that loads it.

Only the few tables that the loader reads are read, with at most two seeks backwards, so that a
member of a compressed archive is as cheap to ask as it can be.
"""

import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import IO, NamedTuple

from flinkenv_core.facts.versions import numbers

MAGIC = b"\x7fELF"


_MACHINES = {3: "i686", 21: "ppc64le", 22: "s390x", 40: "arm", 62: "x86_64", 183: "aarch64"}
_MAX_TABLE_BYTES = 64 << 20
_PT_LOAD = 1
_PT_DYNAMIC = 2
_NEEDED = 1
_STRTAB = 5
_STRSZ = 10
_SONAME = 14
_RPATH = 15
_RUNPATH = 29
_VERNEED = 0x6FFFFFFE
_VERNEEDNUM = 0x6FFFFFFF
_WEAK = 2

HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
_SEGMENT = struct.Struct("<IIQQQQQQ")


class Header(NamedTuple):
    ident: bytes
    type: int
    machine: int
    version: int
    entry: int
    segments_at: int
    sections_at: int
    flags: int
    size: int
    segment_size: int
    segment_count: int
    section_size: int
    section_count: int
    names_section: int


class Segment(NamedTuple):
    type: int
    flags: int
    offset: int
    address: int
    physical_address: int
    size: int
    memory_size: int
    alignment: int


@dataclass(frozen=True)
class Elf:
    machine: str  # As `uname -m` prints it.
    needed: tuple[str, ...] = ()
    soname: str = ""
    rpath: tuple[str, ...] = ()  # Also searched for the libraries that this one loads.
    runpath: tuple[str, ...] = ()  # If there is one, no file's rpath is searched for `needed`.
    # The newest symbol version needed, by family: {"GLIBC": "2.17", "GLIBCXX": "3.4.19"}.
    versions: Mapping[str, str] = field(default_factory=dict)

    @property
    def glibc(self) -> str:
        return self.versions.get("GLIBC", "")

    @property
    def glibcxx(self) -> str:
        return self.versions.get("GLIBCXX", "")


def read_elf(stream: IO[bytes]) -> Elf | None:
    """None unless the seekable stream holds a whole ELF file.

    Of a 32-bit or big-endian file, which no Flink runs, only the machine is read.
    """
    start = stream.read(HEADER.size)
    if len(start) < HEADER.size or not start.startswith(MAGIC):
        return None
    code = int.from_bytes(start[18:20], "little" if start[5] == 1 else "big")
    machine = _MACHINES.get(code, f"machine {code}")
    if start[4:6] != b"\x02\x01":
        return Elf(machine)
    try:
        segments = read_segments(stream, Header(*HEADER.unpack(start)))
        found = _read_dynamic(stream, machine, segments)
        # The loader maps a file that is cut short, and the process dies when it gets there.
        read_at(stream, max((s.offset + s.size for s in segments), default=1) - 1, 1)
        return found
    except struct.error, ValueError, KeyError, OverflowError:
        return None


def read_segments(stream: IO[bytes], header: Header) -> list[Segment]:
    table = read_at(stream, header.segments_at, header.segment_count * _SEGMENT.size)
    return [Segment(*fields) for fields in _SEGMENT.iter_unpack(table)]


def read_at(stream: IO[bytes], offset: int, size: int) -> bytes:
    if size > _MAX_TABLE_BYTES or offset >= 1 << 40:
        raise ValueError("no real table is this large")
    stream.seek(offset)
    data = stream.read(size)
    if len(data) < size:
        raise ValueError("the file is cut short")
    return data


def _read_dynamic(stream: IO[bytes], machine: str, segments: Sequence[Segment]) -> Elf:
    dynamic = next((s for s in segments if s.type == _PT_DYNAMIC), None)
    if dynamic is None or not dynamic.size:
        return Elf(machine)
    entries = []
    for tag, value in struct.iter_unpack("<qQ", read_at(stream, dynamic.offset, dynamic.size)):
        if not tag:
            break
        entries.append((tag, value))
    last = dict(entries)

    def offset_of(address: int) -> int:
        for s in segments:
            if s.type == _PT_LOAD and s.address <= address < s.address + s.size:
                return address - s.address + s.offset
        raise ValueError("an address lies outside the file")

    strings = read_at(stream, offset_of(last[_STRTAB]), last[_STRSZ])

    def string(at: int) -> str:
        return strings[at : strings.index(0, at, at + 65536)].decode(errors="replace")

    def folders(tag: int) -> tuple[str, ...]:
        return tuple(string(last[tag]).split(":")) if tag in last else ()

    versions: dict[str, str] = {}
    if _VERNEED in last:
        stream.seek(offset_of(last[_VERNEED]))
        for at in _version_names(stream.read(1 << 14), last[_VERNEEDNUM]):
            name = string(at).replace("GLIBC_ABI_DT_RELR", "GLIBC_2.36")
            family, _, version = name.rpartition("_")
            if numbers(version) > numbers(versions.get(family, "")):
                versions[family] = version
    return Elf(
        machine,
        needed=tuple(string(value) for tag, value in entries[:1000] if tag == _NEEDED),
        soname=string(last[_SONAME]) if _SONAME in last else "",
        rpath=folders(_RPATH),
        runpath=folders(_RUNPATH),
        versions=versions,
    )


def _version_names(table: bytes, libraries: int) -> Iterator[int]:
    library = 0
    for _ in range(min(libraries, 200)):
        _, count, _, first, to_next_library = struct.unpack_from("<HHIII", table, library)
        version = library + first
        for _ in range(min(count, 200)):
            _, flags, _, name, to_next_version = struct.unpack_from("<IHHII", table, version)
            if not flags & _WEAK:
                yield name
            version += to_next_version
        library += to_next_library

"""Writes zips from runs of members that were compressed earlier. `zipfile` cannot do that.

Entries are Unix-made, since Flink applies only those modes, and have one fixed date.
"""

import stat
import struct
import threading
import zlib
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from typing import IO, NamedTuple

import deflate

from flinkenv_core.errors import MachineError
from flinkenv_core.system.files import BLOCK
from flinkenv_packager.assemble.parts import Member

# libdeflate holds a member and its result in memory; larger members stream through zlib.
MAX_WHOLE_BYTES = 64 << 20
ZIP64_BYTES = 0xFFFFFFFF
ZIP64_COUNT = 0xFFFF
_STORED = 0
_DEFLATED = 8
_DATE = 2 << 5 | 1  # 1 February 1980: still within the format's range in any time zone.
_MADE_ON_UNIX = 3 << 8 | 45
_UTF8_NAME = 1 << 11
_large_members = threading.Semaphore(2)


class ZipEntry(NamedTuple):
    name: str
    mode: int
    method: int
    crc: int
    compressed: int
    size: int
    offset: int  # Of its local header, from the start of its run.


def write_run(members: Iterable[Member], output: IO[bytes], level: int) -> list[ZipEntry]:
    entries = []
    for member in members:
        mode = _file_type(member) | member.mode
        entry = ZipEntry(member.path, mode, _DEFLATED, 0, 0, member.size, output.tell())
        if member.size > MAX_WHOLE_BYTES:
            entries.append(_write_streamed(entry, member, output))
            continue
        with _large_members if member.size > BLOCK else nullcontext():
            entries.append(_write_whole(entry, member.read(), output, level))
    return entries


def write_directory(entries: Sequence[ZipEntry], output: IO[bytes]) -> None:
    """Ends the zip. The entries' offsets are from the start of the file."""
    start = output.tell()
    output.writelines(map(_directory_record, entries))
    end = output.tell()
    count = len(entries)
    if count >= ZIP64_COUNT or end >= ZIP64_BYTES:
        record = (44, _MADE_ON_UNIX, 45, 0, 0, count, count, end - start, start)
        output.write(struct.pack("<4sQHHIIQQQQ", b"PK\6\6", *record))
        output.write(struct.pack("<4sIQI", b"PK\6\7", 0, end, 1))
    count = min(count, 0xFFFF)
    size = min(end - start, 0xFFFFFFFF)
    start = min(start, 0xFFFFFFFF)
    output.write(struct.pack("<4sHHHHIIH", b"PK\5\6", 0, 0, count, count, size, start, 0))


def require_round_trip(packed: bytes | bytearray, data: bytes, window: int) -> None:
    """Reads it back with another implementation, since Flink checks no CRC."""
    reader = zlib.decompressobj(window)
    position = 0
    for at in range(0, len(packed), 1 << 16):
        block = reader.decompress(packed[at : at + (1 << 16)])
        position = position + len(block) if data.startswith(block, position) else -len(data) - 1
    if position != len(data) or not reader.eof:
        raise MachineError("Compressed data did not read back.", "Check the machine's memory.")


def _file_type(member: Member) -> int:
    if member.link:
        return stat.S_IFLNK
    return stat.S_IFDIR if member.path.endswith("/") else stat.S_IFREG


def _write_whole(entry: ZipEntry, data: bytes, output: IO[bytes], level: int) -> ZipEntry:
    packed: bytes | bytearray = deflate.deflate_compress(data, level)
    if len(packed) < len(data):
        require_round_trip(packed, data, -zlib.MAX_WBITS)
    else:
        packed = data
        entry = entry._replace(method=_STORED)
    entry = entry._replace(crc=deflate.crc32(data), compressed=len(packed))
    output.writelines([_local_header(entry), packed])
    return entry


def _write_streamed(entry: ZipEntry, member: Member, output: IO[bytes]) -> ZipEntry:
    output.write(_local_header(entry))
    start = output.tell()
    crc = 0
    compressor = zlib.compressobj(6, wbits=-zlib.MAX_WBITS)
    for block in member.blocks():
        crc = deflate.crc32(block, crc)
        output.write(compressor.compress(block))
    output.write(compressor.flush())
    entry = entry._replace(crc=crc, compressed=output.tell() - start)
    output.seek(entry.offset)
    output.write(_local_header(entry))
    output.seek(0, 2)
    return entry


def _local_header(entry: ZipEntry) -> bytes:
    # Decided by the size alone, with room for data that grows, so that it can be rewritten.
    wide = [entry.size, entry.compressed] if entry.size * 1.01 >= ZIP64_BYTES else []
    fields, rest = _common(entry, wide)
    return b"PK\3\4" + fields + rest


def _directory_record(entry: ZipEntry) -> bytes:
    is_wide = max(entry.size * 1.01, entry.offset) >= ZIP64_BYTES
    fields, rest = _common(entry, [entry.size, entry.compressed, entry.offset] if is_wide else [])
    more = struct.pack("<HHHII", 0, 0, 0, entry.mode << 16, 0xFFFFFFFF if is_wide else entry.offset)
    return b"PK\1\2" + struct.pack("<H", _MADE_ON_UNIX) + fields + more + rest


def _common(entry: ZipEntry, wide: Sequence[int]) -> tuple[bytes, bytes]:
    """The fields that both kinds of header have, and the name and ZIP64 field that end them."""
    name = entry.name.encode()
    extra = struct.pack(f"<HH{len(wide)}Q", 1, 8 * len(wide), *wide) if wide else b""
    sizes = (0xFFFFFFFF, 0xFFFFFFFF) if wide else (entry.compressed, entry.size)
    start = (45 if wide else 20, 0 if name.isascii() else _UTF8_NAME, entry.method, 0, _DATE)
    return struct.pack("<5H3I2H", *start, entry.crc, *sizes, len(name), len(extra)), name + extra

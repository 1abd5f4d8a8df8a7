"""Writes a tar.gz as a series of gzip members, so that runs compressed earlier can be joined."""

import tarfile
import zlib
from collections.abc import Iterable, Iterator
from typing import IO

import deflate

from flinkenv_core.system.files import BLOCK
from flinkenv_packager.assemble.parts import Member
from flinkenv_packager.assemble.write.zip_format import require_round_trip

DATE = 318211200  # 1 February 1980, as in a zip.


def write_run(members: Iterable[Member], output: IO[bytes], level: int) -> None:
    pending = bytearray()
    for piece in _pieces(members):
        pending += piece
        if len(pending) >= BLOCK:
            output.write(_gzip(bytes(pending), level))
            pending.clear()
    if pending:
        output.write(_gzip(bytes(pending), level))


def write_end(output: IO[bytes]) -> None:
    output.write(_gzip(bytes(tarfile.RECORDSIZE), level=1))


def _pieces(members: Iterable[Member]) -> Iterator[bytes]:
    for member in members:
        header = tarfile.TarInfo(member.path)
        header.mode = member.mode
        header.mtime = DATE
        if member.link:
            header.type = tarfile.SYMTYPE
            header.linkname = member.link
        else:
            header.size = member.size
        # GNU's format holds names as bytes, so that tar needs no locale to restore them.
        yield header.tobuf(tarfile.GNU_FORMAT, "utf-8")
        if not member.link:
            yield from member.blocks()
            yield bytes(-member.size % tarfile.BLOCKSIZE)


def _gzip(data: bytes, level: int) -> bytes:
    packed = bytes(deflate.gzip_compress(data, level))
    require_round_trip(packed, data, zlib.MAX_WBITS | 16)
    return packed

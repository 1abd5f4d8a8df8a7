"""Tells whether a folder still holds the files that it was made with."""

import contextlib
import json
import os
from pathlib import Path

import deflate

from flinkenv_core.system.files import walk_files

NAME = ".flinkenv-seal.json"
_REWRITTEN_IN_USE = (".pyc", ".lock")
_BLOCK = 256 << 10


def write(folder: Path) -> None:
    sealed = {}
    for name in walk_files(folder):
        if not name.endswith(_REWRITTEN_IN_USE):
            path = f"{folder}/{name}"
            sealed[name] = (os.lstat(path).st_size, _checksum(path))
    (folder / NAME).write_text(json.dumps(sealed))


def is_intact(folder: Path, *, read_all: bool = False) -> bool:
    """Files may have been added. Only those written since the seal are read, unless `read_all`."""
    has_newer = False
    try:
        sealed_at = (folder / NAME).stat().st_mtime_ns
        for name, (size, checksum) in json.loads((folder / NAME).read_bytes()).items():
            path = f"{folder}/{name}"
            status = os.lstat(path)
            is_newer = status.st_mtime_ns >= sealed_at
            has_newer |= is_newer
            if status.st_size != size or ((read_all or is_newer) and _checksum(path) != checksum):
                return False
    except FileNotFoundError, NotADirectoryError, ValueError:
        return False
    if has_newer:  # As in a cache that was copied, which need not be read again next time.
        with contextlib.suppress(OSError):
            os.utime(folder / NAME)
    return True


def _checksum(path: str) -> int:
    value = 0
    if not os.path.islink(path):
        with open(path, "rb", buffering=0) as file:
            while block := file.read(_BLOCK):
                value = deflate.crc32(block, value)
    return value

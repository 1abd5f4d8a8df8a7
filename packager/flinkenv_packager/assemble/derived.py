"""Cache entries that hold what a stage made of a part: some files, and facts about them."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import deflate

from flinkenv_core.system import cache
from flinkenv_core.system.files import BLOCK, digest

# Raise it whenever a stage would make other bytes of the same input.
REVISION = 4
_FACTS = "facts.json"


def derive(kind: str, key: object, make: Callable[[Path], object]) -> tuple[cache.Entry, Any]:
    """`make` fills a folder and returns JSON-like facts. A damaged entry is made anew."""

    def build(folder: Path) -> None:
        (folder / _FACTS).write_text(json.dumps(make(folder)))
        (folder / "checksum").write_bytes(_checksum(folder))

    def is_whole(folder: Path) -> bool:
        stored = folder / "checksum"
        return stored.is_file() and stored.read_bytes() == _checksum(folder)

    entry = cache.entry(kind, digest(REVISION, key), build, is_whole)
    return entry, json.loads((entry.path / _FACTS).read_bytes())


def _checksum(folder: Path) -> bytes:
    value = 0
    for name in sorted(set(os.listdir(folder)) - {"checksum"}):
        with open(f"{folder}/{name}", "rb", buffering=0) as file:
            while block := file.read(BLOCK // 16):
                value = deflate.crc32(block, value)
    return b"%d" % value

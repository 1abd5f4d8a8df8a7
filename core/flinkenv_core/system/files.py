"""Small file operations that several stages share."""

import errno
import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def digest(*values: object) -> str:
    """A short, stable name for JSON-like values."""
    text = json.dumps(values, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def sha256_of(path: Path | str) -> str:
    # Not hashlib.file_digest, which clears a large buffer for each of many small files.
    seen = hashlib.sha256()
    with open(path, "rb", buffering=0) as file:
        while block := file.read(1 << 16):
            seen.update(block)
    return seen.hexdigest()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write beside `path`, which replaces it only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # The suffix stays last, since Flink picks its extractor by it.
    aside = path.with_name(f".{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield aside
        aside.replace(path)
    finally:
        aside.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as aside:
        aside.write_text(text, encoding="utf-8")


def link_or_copy(source: Path | str, target: Path | str) -> None:
    try:
        os.link(source, target)
    except OSError as error:
        if error.errno not in (errno.EXDEV, errno.EPERM, errno.EMLINK, errno.ENOTSUP):
            raise
        shutil.copy2(source, target)


def walk_files(root: Path) -> Iterator[str]:
    """Relative paths of the files and symbolic links under `root`, in a fixed order."""
    start = len(str(root)) + 1
    for folder, subfolders, names in os.walk(root):
        subfolders.sort()
        links = [name for name in subfolders if os.path.islink(f"{folder}/{name}")]
        for name in sorted(names + links):
            yield f"{folder}/{name}"[start:]


BLOCK = 4 << 20

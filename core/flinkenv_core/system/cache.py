"""The cache: folders that are built aside, published whole, and evicted oldest first.

Every entry has a lock file beside it. Users of the entry hold it shared; building and evicting
need it exclusively. So any number of processes can share one cache while it is being pruned.

The lock file is made before its folder, and so proves that the folder is flinkenv's. Nothing
without one is ever removed: the cache may be put in a folder that holds other things.
"""

import contextlib
import json
import os
import shutil
import tempfile
import time
import uuid
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
lazy import fcntl  # Not on Windows, where the commands that need no cache still work.

import platformdirs

from flinkenv_core.errors import UsageError
from flinkenv_core.system import seal

DEFAULT_LIMIT_GB = 15.0
_FACTS = ".flinkenv-facts.json"


def cache_dir() -> Path:
    chosen = os.environ.get("FLINKENV_CACHE_DIR") or platformdirs.user_cache_dir("flinkenv")
    return Path(chosen).resolve()


def size_limit() -> int:
    text = os.environ.get("FLINKENV_CACHE_MAX_GB") or DEFAULT_LIMIT_GB
    try:
        return int(float(text) * 1e9)
    except ValueError, OverflowError:
        raise UsageError(
            f"FLINKENV_CACHE_MAX_GB is {text!r}, which is not a number.", "Set it to, say, 15."
        ) from None


class FileLock:
    """An advisory lock on a file or a folder, held until it is released or nothing refers to it."""

    def __init__(self, path: Path, *, shared: bool = False, wait: bool = True) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(path, os.O_RDONLY | (0 if path.is_dir() else os.O_CREAT), 0o666)
        self.release = weakref.finalize(self, os.close, descriptor)
        mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        fcntl.flock(descriptor, mode | (0 if wait else fcntl.LOCK_NB))

    def __enter__(self) -> FileLock:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()


@dataclass(frozen=True)
class Entry:
    """A cache folder. It cannot be evicted for as long as this object is alive."""

    path: Path
    lease: FileLock

    def facts(self) -> Any:
        return json.loads((self.path / _FACTS).read_bytes())


def folder(kind: str, key: str) -> Entry:
    """A folder whose contents are its user's to keep in order, as uv keeps its own cache."""
    return _entry(kind, key, lambda _: None, Path.is_dir)


def entry(kind: str, key: str, build: Callable[[Path], object], *, read_all: bool = False) -> Entry:
    """The folder for `key`. If it is missing or damaged, `build` fills an empty one first.

    What `build` returns must be JSON-like, and is kept as the entry's `facts`.
    """

    def build_and_seal(new: Path) -> None:
        (new / _FACTS).write_text(json.dumps(build(new)))
        seal.write(new)

    return _entry(kind, key, build_and_seal, lambda path: seal.is_intact(path, read_all=read_all))


def _entry(
    kind: str, key: str, build: Callable[[Path], None], is_whole: Callable[[Path], bool]
) -> Entry:
    path = cache_dir() / "entries" / kind / key
    lease = FileLock(_lock_path(path), shared=True)
    if not is_whole(path):
        with FileLock(_lock_path(path, ".building")):
            if not is_whole(path):
                with scratch() as work:
                    (work / "new").mkdir()
                    build(work / "new")
                    path.parent.mkdir(parents=True, exist_ok=True)
                    if path.exists():
                        path.rename(work / "damaged")
                    (work / "new").rename(path)
    os.utime(path)
    return Entry(path, lease)


def touch(kind: str, key: str) -> None:
    """Counts as a use of the entry, if it is there."""
    with contextlib.suppress(FileNotFoundError):
        os.utime(cache_dir() / "entries" / kind / key)


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    """A private, empty folder on the cache's file system, so that hard links reach it."""
    path = cache_dir() / "scratch" / uuid.uuid4().hex[:12]
    with contextlib.ExitStack() as cleanup:
        cleanup.enter_context(FileLock(_lock_path(path), shared=True))
        cleanup.callback(_lock_path(path).unlink, missing_ok=True)
        path.mkdir(mode=0o700, parents=True)
        cleanup.callback(shutil.rmtree, path, ignore_errors=True)
        if str(path).isascii() and not set(str(path)) & set(" \t,#'\"*?[%"):
            yield path
        else:
            # Flink's shell scripts leave paths unquoted, and its options split at , and #.
            alias = Path(cleanup.enter_context(tempfile.TemporaryDirectory())) / "work"
            alias.symlink_to(path)
            yield alias


@dataclass(frozen=True)
class Usage:
    path: Path
    kind: str
    bytes: int
    last_used: float


def usage() -> list[Usage]:
    """Every entry, least recently used first. Hard-linked bytes count once."""
    seen: set[int] = set()
    found = []
    for path in _own_folders("entries/*/*"):
        with contextlib.suppress(FileNotFoundError):  # Another process may be pruning too.
            found.append(Usage(path, path.parent.name, _size(path, seen), path.stat().st_mtime))
    return sorted(found, key=lambda item: item.last_used)


def prune(limit: int) -> int:
    """Evicts unused entries until the cache fits in `limit` bytes. Returns the bytes freed."""
    for abandoned in _own_folders("scratch/*"):
        if _evict(abandoned):
            _lock_path(abandoned).unlink(missing_ok=True)
    entries = usage()
    excess = sum(item.bytes for item in entries) - limit
    freed = 0
    for item in entries:
        if freed < excess and _evict(item.path):
            freed += item.bytes
    return freed


def keep_within_limit(*, unless_within_seconds: float = 0) -> None:
    """Prunes if entries were added since the last time. Cheap otherwise."""
    limit = size_limit()
    stamp = cache_dir() / "pruned"
    last = stamp.stat().st_mtime if stamp.exists() else 0
    if last > time.time():  # The clock was wrong then.
        last = 0
    if time.time() - last < unless_within_seconds:
        return
    # Locks (a few bytes of entry each) are added by most runs, and never fill a disk.
    kinds = [kind for kind in (cache_dir() / "entries").glob("*") if kind.name != "resolutions"]
    if any(kind.stat().st_mtime > last for kind in kinds):
        stamp.touch()
        prune(limit)


def _own_folders(pattern: str) -> list[Path]:
    found = sorted(cache_dir().glob(pattern))
    return [path for path in found if path.is_dir() and _lock_path(path).is_file()]


def _evict(path: Path) -> bool:
    try:
        with FileLock(_lock_path(path), wait=False), scratch() as bin_:
            path.rename(bin_ / "evicted")
    except BlockingIOError, FileNotFoundError:
        return False
    return True


def _lock_path(path: Path, suffix: str = "") -> Path:
    return cache_dir() / "locks" / f"{path.parent.name}-{path.name}{suffix}"


def _size(path: Path | str, seen: set[int]) -> int:
    total = 0
    for item in os.scandir(path):
        if item.is_dir(follow_symlinks=False):
            total += _size(item.path, seen)
        elif item.inode() not in seen:
            seen.add(item.inode())
            total += item.stat(follow_symlinks=False).st_blocks * 512
    return total

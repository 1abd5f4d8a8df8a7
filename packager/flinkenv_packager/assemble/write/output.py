"""Writes parts as a zip, a tar.gz or a folder. Each part is compressed once, and then cached."""

import collections
import contextlib
import hashlib
import os
import shutil
import uuid
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import deflate

from flinkenv_core.system import cache, files, process
from flinkenv_core.system.files import BLOCK
from flinkenv_packager.artifact.formats import Format
from flinkenv_packager.assemble.derived import derive
from flinkenv_packager.assemble.parts import Part, for_each
from flinkenv_packager.assemble.write import own_files, tar_format, zip_format
from flinkenv_packager.assemble.write.zip_format import ZipEntry

Sizes = dict[str, int]  # Bytes of the result, by the parts' names.

_RUN = "run"
_QUICK, _THOROUGH = 6, 10  # libdeflate's levels: the second saves 3% in ten times the time.


class Written(NamedTuple):
    sha256: str
    bytes: int
    sizes: Sizes


@contextlib.contextmanager
def replacing(path: Path, *, is_folder: bool = False) -> Iterator[Path]:
    """Yields a path beside `path`, which takes its place only if the block succeeds."""
    swap = _replacing_folder(path.resolve()) if is_folder else files.replacing(path)
    with contextlib.ExitStack() as watched, swap as aside:
        yield watched.enter_context(process.removed_if_killed(aside))


def artifact(parts: Sequence[Part], path: Path, format_: Format, threads: int) -> Written:
    if format_.is_folder:
        sizes = folder(parts, path)
        listing = "".join(f"{m.sha256} {m.mode:o} {m.path}\0" for p in parts for m in p.members)
        sha256 = hashlib.sha256(listing.encode()).hexdigest()
        size = sum(sizes.values())
    else:
        sizes = archive(parts, path, is_zip=format_.is_zip, threads=threads)
        sha256 = files.sha256_of(path)
        size = path.stat().st_size
    return Written(sha256, size, dict(sorted(sizes.items(), key=lambda item: -item[1])))


def compressors(parts: Sequence[Part], is_zip: bool) -> dict[str, str]:
    """The versions of those that these parts go through. Another version may give other bytes."""
    used = {"deflate": deflate.__version__}
    largest = max((member.size for part in parts for member in part.members), default=0)
    if is_zip and largest > zip_format.MAX_WHOLE_BYTES:
        used["zlib"] = zlib.ZLIB_RUNTIME_VERSION
    return used


def archive(parts: Sequence[Part], path: Path, *, is_zip: bool, threads: int = 1) -> Sizes:
    def compress(part: Part) -> tuple[cache.Entry, list[list[object]] | None]:
        level = _THOROUGH if part.is_stable else _QUICK

        def make(folder: Path) -> object:
            with open(folder / _RUN, "wb") as run:
                return (zip_format if is_zip else tar_format).write_run(part.members, run, level)

        return derive("compressed", (part.key, is_zip, level, compressors([part], is_zip)), make)

    parts = [part for part in parts if part.members]
    sizes: Sizes = collections.Counter()
    directory: list[ZipEntry] = []
    with open(path, "wb") as output:
        for part, (kept, entries) in zip(parts, for_each(compress, parts, threads), strict=True):
            start = output.tell()
            with open(kept.path / _RUN, "rb") as run:
                shutil.copyfileobj(run, output, BLOCK // 4)
            sizes[part.name] += output.tell() - start
            for entry in map(ZipEntry._make, entries or ()):
                directory.append(entry._replace(offset=start + entry.offset))
        if is_zip:
            zip_format.write_directory(directory, output)
        else:
            tar_format.write_end(output)
    return sizes


def folder(parts: Sequence[Part], path: Path) -> Sizes:
    """Copies, so that the folder outlives the cache and editing it harms nothing."""
    sizes: Sizes = collections.Counter()
    for part in parts:
        sizes[part.name] += part.size
        for name in {os.path.dirname(member.path) for member in part.members}:
            (path / name).mkdir(parents=True, exist_ok=True)
        for member in part.members:
            if member.link:
                (path / member.path).symlink_to(member.link)
                continue
            with open(path / member.path, "wb") as file:
                file.writelines(member.blocks())
                os.fchmod(file.fileno(), member.mode)
    for inside, _, _ in os.walk(path):
        os.chmod(inside, 0o755)
    return sizes


@contextlib.contextmanager
def _replacing_folder(path: Path) -> Iterator[Path]:
    aside, old = (path.with_name(f".{uuid.uuid4().hex[:8]}-{path.name}") for _ in range(2))
    aside.mkdir(parents=True)
    try:
        yield aside
        if path.exists():
            own_files.refuse_losing_files(path)  # One may have been added during the build.
            own_files.carry_over_logs(path, aside)
            path.rename(old)
        aside.rename(path)
        if old.exists():
            old.rename(aside)  # Under that name it is removed even after SIGKILL.
    finally:
        if old.exists() and not path.exists():
            old.rename(path)
        shutil.rmtree(aside, ignore_errors=True)
        shutil.rmtree(old, ignore_errors=True)

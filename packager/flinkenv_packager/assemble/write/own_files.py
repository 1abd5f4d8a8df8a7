"""A build replaces only what it can show to be its own, or what it was told to write."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from flinkenv_core.errors import UsageError
from flinkenv_core.system.files import link_or_copy, sha256_of, walk_files
from flinkenv_packager.assemble.parts import Member, Part, link, of_content

LISTING = "flinkenv-files.json"
_FLINKS_LOGS = "lib/python3*/site-packages/pyflink/log/*"
_SHOWN = 5


def listing(parts: Sequence[Part]) -> Member:
    """For a folder, so that the next build can tell what was added to it or changed."""
    hashes = {member.path: member.sha256 for part in parts for member in part.members}
    return of_content(LISTING, json.dumps(hashes, indent=0) + "\n")


def refuse_losing_files(folder: Path) -> None:
    """For a folder that an earlier build made, and that is about to be replaced whole."""
    if not (folder.is_dir() and any(folder.iterdir())):
        return
    logs = {str(log.relative_to(folder)) for log in folder.glob(_FLINKS_LOGS)}
    changed = _unlike_the_listing(folder) if (folder / LISTING).is_file() else _newer(folder)
    foreign = [name for name in changed if name not in logs and not _is_bytecode(name)]
    if foreign:
        more = f" and {len(foreign) - _SHOWN:,} more" if len(foreign) > _SHOWN else ""
        raise UsageError(
            f"{folder} has files that were added or changed since it was built, and a new build "
            f"would lose them: {', '.join(foreign[:_SHOWN])}{more}.",
            "Move them out, choose another path, or remove the folder yourself.",
        )


def carry_over_logs(old: Path, new: Path) -> None:
    """A job that runs from a venv logs into it."""
    for log in old.glob(_FLINKS_LOGS):
        target = new / log.relative_to(old)
        if log.is_file() and not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            link_or_copy(log, target)


def refuse_overwriting(written: Sequence[Path], read: Iterable[Path]) -> None:
    read = list(read)
    for at, path in enumerate(written):
        for other in (*written[at + 1 :], *read):
            if other.resolve().is_relative_to(path.resolve()):
                raise UsageError(f"Writing {path} would replace {other}.", "Choose another path.")


def refuse_other_kind(path: Path, flag: str, marker: bytes) -> None:
    """A slip of the hand after --sbom or --pylock must not cost a file."""
    if not (path.is_file() and path.stat().st_size):
        return
    with open(path, "rb") as file:
        if marker not in file.read(1 << 20):
            raise UsageError(
                f"{flag} {path} would replace a file of another kind.",
                "Choose another path, or remove it yourself.",
            )


def _unlike_the_listing(folder: Path) -> Iterator[str]:
    try:
        hashes = dict(json.loads((folder / LISTING).read_bytes()))
    except ValueError, TypeError:
        hashes = {}
    for name in walk_files(folder):
        path = folder / name
        if name == LISTING or _is_bytecode(name):
            continue
        if name not in hashes or hashes[name] != _hash_of(path):
            yield name


def _hash_of(path: Path) -> str:
    if path.is_symlink():
        return link(path.name, os.readlink(path)).sha256
    return sha256_of(path) if path.is_file() else ""


def _newer(folder: Path) -> Iterator[str]:
    """With no listing: a build ends by setting each folder's mode, and a ctime cannot be forged."""
    built = min(os.stat(inside).st_ctime_ns for inside, _, _ in os.walk(folder))
    return (name for name in walk_files(folder) if os.lstat(folder / name).st_ctime_ns > built)


def _is_bytecode(name: str) -> bool:
    return "__pycache__/" in name and name.endswith(".pyc")

"""The user's own modules, placed so that a plain `import` finds them."""

import os
import sys
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from flinkenv_matrix import cache
from flinkenv_matrix.errors import UsageError
from flinkenv_packager import lock, manifest, members
from flinkenv_packager.members import Member, Part

NAME = "your code"  # No package can have this name.
_NOT_FOR_WORKERS = ("setup.py", "conftest.py", "noxfile.py", "tests", "test")


def is_environment(path: Path) -> bool:
    return any(os.path.exists(path / n) for n in ("pyvenv.cfg", "conda-meta", manifest.NAME))


def part(paths: Sequence[Path], site: str, outputs: Collection[Path] = ()) -> Part:
    """`outputs` are the build's own files, which may lie in an included folder."""
    skipped = {path.resolve() for path in (*outputs, cache.cache_dir())}
    found: dict[str, Member] = {}
    tops: dict[str, Path] = {}
    for top in (top for path in paths for top in _top_level(path, skipped)):
        if tops.setdefault(top.name, top).resolve() != top.resolve():
            raise UsageError(
                f"--include brings both {tops[top.name]} and {top}, which have one name.",
                "Rename one, or include their parent package.",
            )
        for name, source in _files(top, top.name, skipped, ()):
            found[name] = members.of_file(site + name, source)
    return Part(NAME, tuple(found[name] for name in sorted(found)))


def modules(included: Part, site: str) -> tuple[str, ...]:
    """The names that `import` takes."""
    paths = [m.path.removeprefix(site) for m in included.members if m.path.endswith((".py", ".so"))]
    return tuple(sorted({name for name in map(_import_name, paths) if name.isidentifier()}))


def refuse_shadowing(included: Part, packages: Sequence[Part], site: str) -> None:
    ours = {_import_name(m.path.removeprefix(site)) for m in included.members}
    taken = dict.fromkeys(
        sys.stdlib_module_names & {*modules(included, site)}, "the standard library"
    )
    for package in packages if ours else ():
        paths = [m.path.removeprefix(site) for m in package.members if m.path.startswith(site)]
        taken |= dict.fromkeys(map(_import_name, paths), package.name)
    for name in sorted(ours & taken.keys()):
        raise UsageError(
            f"--include brings {name}, and so does {taken[name]}.",
            "Rename yours, or move it into a package.",
        )


def _import_name(path: str) -> str:
    top = path.partition("/")[0]
    return top.partition(".")[0] if top.endswith((".py", ".so")) else top


def _top_level(path: Path, skipped: Collection[Path]) -> list[Path]:
    """A package or a file stands for itself, and a folder such as src for what it holds."""
    if not path.exists():
        raise UsageError(f"--include {path} does not exist.", "Check the path.")
    if path.name.endswith((".whl", ".egg")):
        raise UsageError(f"{path} is a package, not a module.", "Pass it as a requirement.")
    is_package = (path / "__init__.py").exists()
    if (is_package or path.suffix == ".py") and not path.name.removesuffix(".py").isidentifier():
        raise UsageError(
            f"Python cannot import {path.name!r}.", "Name it with letters, digits and underscores."
        )
    if path.is_file() or is_package:
        return [path]
    inside = [Path(entry) for entry in _children(path, skipped)]
    if not inside:
        raise UsageError(f"--include {path} is empty.", "Check the path.")
    is_root = path.name == "src" or not path.name.isidentifier() or path == Path.cwd()
    if is_root or any((child / "__init__.py").exists() for child in inside):
        return [child for child in inside if child.name not in _NOT_FOR_WORKERS]
    return [path]


def _children(folder: Path | str, skipped: Collection[Path]) -> list[os.DirEntry[str]]:
    """Hidden files stay behind: that is where .env and .git keep credentials."""
    entries = {entry.name: entry for entry in os.scandir(folder)}
    skipped_names = {path.name for path in skipped}
    return [
        entry
        for name, entry in sorted(entries.items())
        if not name.startswith((".", "__pycache__"))
        and not name.endswith((".pyc", ".egg-info", lock.SUFFIX))
        and name + lock.SUFFIX not in entries  # What an earlier build wrote.
        and not (entry.is_dir() and is_environment(Path(entry)))
        and not (name in skipped_names and Path(entry).resolve() in skipped)
    ]


def _files(
    path: Path | os.DirEntry[str], name: str, skipped: Collection[Path], above: tuple[str, ...]
) -> Iterator[tuple[str, str]]:
    if path.is_file():
        yield name, os.fspath(path)
    elif not path.is_dir() or (real := os.path.realpath(path)) in above:
        raise UsageError(
            f"{os.fspath(path)} is a broken or circular link, or no regular file.",
            "Remove it, or mend it.",
        )
    else:
        for child in _children(os.fspath(path), skipped):
            yield from _files(child, f"{name}/{child.name}", skipped, (*above, real))

"""The user's own code: which files of an included folder ship, and under which names."""

import ast
import logging
import os
import shlex
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from flinkenv_core.errors import UsageError
from flinkenv_core.probes.package_checks import OWN_CODE
from flinkenv_core.system import cache
from flinkenv_packager.artifact import layout
from flinkenv_packager.assemble import parts, withheld
from flinkenv_packager.assemble.parts import Part

log = logging.getLogger("flinkenv")

NAME = OWN_CODE  # No package can have this name.
_CODE = (".py", ".so", ".pyd")
_NOT_FOR_WORKERS = ("setup.py", "conftest.py", "noxfile.py", "tests", "test")
_TOOLS_FOLDERS = ("build", "dist", "docs", "node_modules")
_LITTER = ("__pycache__", ".pyc", ".egg-info")
_LOOSE = "not code, and in no package"
_SHOWN = 12


@dataclass
class Included:
    files: dict[str, str] = field(default_factory=dict)  # Their places, by path in site-packages.
    left_out: dict[str, str] = field(default_factory=dict)  # The reasons, by such a path.
    excluded: list[str] = field(default_factory=list)  # By --exclude or --slim.
    # Top-level modules of a project's folder that do their work as soon as they are imported.
    scripts: list[str] = field(default_factory=list)

    @property
    def modules(self) -> tuple[str, ...]:
        """The names that `import` takes."""
        names = {_import_name(path) for path in self.files if path.endswith((".py", ".so"))}
        return tuple(sorted(name for name in names if name.isidentifier()))

    def part(self, site: str) -> Part:
        found = sorted(self.files.items())
        return Part(NAME, tuple(parts.of_file(site + name, source) for name, source in found))


def select(
    paths: Sequence[Path],
    outputs: Collection[Path] = (),
    is_excluded: Callable[[str], bool] = lambda _: False,
) -> Included:
    """`outputs` are the build's own files, which may lie in an included folder."""
    walk = _Walk(paths, outputs, is_excluded)
    for path in sorted(paths, key=Path.is_file):  # A folder's walk may meet a named file.
        walk.add(path)
    return walk.found


def _top_of(path: str) -> str:
    """A file's own name, or its top folder's with a slash."""
    top, slash, _ = path.partition("/")
    return top + slash


def log_summary(included: Included) -> None:
    counts = Counter(_top_of(path) for path in included.files)
    tops = [f"{top} ({count:,} files)" if count > 1 else top for top, count in counts.items()]
    if tops:
        log.info("Including %s", _some_of(tops))
    for reason in dict.fromkeys(included.left_out.values()):
        names = [name for name, why in included.left_out.items() if why == reason]
        log.info("Leaving out (%s): %s", reason, _some_of(names))
    if included.scripts:
        scripts = _some_of([f"{name}.py" for name in included.scripts])
        log.info("Checking only the imports of %s, since importing would run them", scripts)


def in_pieces(parts: Sequence[Part]) -> list[Part]:
    """With the user's code cut up, so that one changed file redoes little work."""
    pieces = []
    for part in parts:
        pieces += part.pieces() if part.name == NAME else [part]
    return pieces


def refuse_shadowing(included: Included, packages: Sequence[Part], site: str) -> None:
    ours = set(map(_import_name, included.files))
    taken = dict.fromkeys(sys.stdlib_module_names & {*included.modules}, "the standard library")
    for package in packages if ours else ():
        paths = [m.path.removeprefix(site) for m in package.members if m.path.startswith(site)]
        taken |= dict.fromkeys(map(_import_name, paths), package.name)
    if clashes := sorted(ours & taken.keys()):
        raise UsageError(
            f"--include brings {clashes[0]}, and so does {taken[clashes[0]]}.",
            "Rename yours, or move it into a package.",
        )


class _Walk:
    def __init__(
        self, paths: Sequence[Path], outputs: Collection[Path], is_excluded: Callable[[str], bool]
    ) -> None:
        self.found = Included()
        self._named = {path.resolve() for path in paths}
        self._outputs = {path.resolve() for path in (*outputs, cache.cache_dir())}
        self._output_names = {path.name for path in self._outputs}
        self._is_excluded = is_excluded
        self._tops: dict[str, Path] = {}
        self._shipped_in_place: set[Path] = set()

    def add(self, path: Path) -> None:
        """A package or a file stands for itself, and a folder such as src for what it holds."""
        _refuse_unusable(path)
        if path.resolve() in self._shipped_in_place:
            return
        if path.is_dir() and _is_root(path):
            self._add_root(path)
        else:
            self._add_top(path)
        is_empty = not any(source.startswith(str(path)) for source in self.found.files.values())
        if is_empty and not self.found.excluded:
            raise UsageError(f"--include {path} holds no code to ship.", "Check the path.")

    def _add_root(self, root: Path) -> None:
        for entry in self._children(root, ""):
            path = Path(entry)
            is_tools = entry.name in _TOOLS_FOLDERS and not _is_package(path)
            if entry.name in _NOT_FOR_WORKERS or is_tools:
                self.found.left_out[entry.name] = "not for workers"
            elif not _holds_code(entry):
                self.found.left_out[entry.name] = _LOOSE
            else:
                self._add_top(path, with_data=False)
                if path.suffix == ".py" and _works_when_imported(path):
                    self.found.scripts.append(path.stem)

    def _add_top(self, top: Path, with_data: bool = True) -> None:
        if self._tops.setdefault(top.name, top).resolve() != top.resolve():
            raise UsageError(
                f"--include brings both {self._tops[top.name]} and {top}, which have one name.",
                "Rename one, or include their parent package.",
            )
        self._add(top, top.name, with_data, ())

    def _add(
        self, path: Path | os.DirEntry[str], name: str, with_data: bool, above: tuple[str, ...]
    ) -> None:
        if self._is_excluded(name):
            self.found.excluded.append(name)
        elif path.is_file():
            self.found.files[name] = os.fspath(path)
        elif not path.is_dir() or (real := os.path.realpath(path)) in above:
            raise UsageError(
                f"{os.fspath(path)} is a broken or circular link, or no regular file.",
                "Remove it, or mend it.",
            )
        else:
            children = self._children(path, f"{name}/")
            # Data belongs to the modules beside it and above it.
            with_data = with_data or any(child.name.endswith(_CODE) for child in children)
            for child in children:
                if with_data or _holds_code(child):
                    self._add(child, f"{name}/{child.name}", with_data, (*above, real))
                else:
                    self.found.left_out[f"{name}/{child.name}"] = _LOOSE

    def _children(self, folder: Path | os.DirEntry[str], prefix: str) -> list[os.DirEntry[str]]:
        kept = []
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            name = prefix + entry.name
            is_output = entry.name in self._output_names and Path(entry).resolve() in self._outputs
            if is_output or entry.name.endswith(_LITTER):
                continue
            if self._is_excluded(name):
                self.found.excluded.append(name)
                continue
            if entry.is_symlink() and not entry.name.startswith("."):
                self._refuse_stray_link(entry, name)
            reason = withheld.reason(entry)
            if reason and entry.is_file() and Path(entry).resolve() in self._named:
                self._shipped_in_place.add(Path(entry).resolve())
                self.found.files[name] = entry.path
            elif reason:
                self.found.left_out[name] = reason
            else:
                kept.append(entry)
        return kept

    def _refuse_stray_link(self, link: os.DirEntry[str], name: str) -> None:
        target = Path(link).resolve()
        if layout.is_environment(target):
            return
        insides = [target.relative_to(n) for n in self._named if target.is_relative_to(n)]
        if not insides:
            where = "out of the included folder"
        elif all(any(part.startswith(".") for part in inside.parts) for inside in insides):
            where = "to a hidden file"
        else:
            return
        raise UsageError(
            f"{link.path} is a link that leads {where}: {os.readlink(link)}.",
            f"Leave it out with --exclude {shlex.quote(name)}, or replace it with a copy.",
        )


def _refuse_unusable(path: Path) -> None:
    if not path.exists():
        raise UsageError(f"--include {path} does not exist.", "Check the path.")
    if path.name.endswith((".whl", ".egg")):
        raise UsageError(f"{path} is a package, not a module.", "Pass it as a requirement.")
    is_code = _is_package(path) or path.suffix == ".py"
    if is_code and not path.name.removesuffix(".py").isidentifier():
        raise UsageError(
            f"Python cannot import {path.name!r}.", "Name it with letters, digits and underscores."
        )


def _is_package(folder: Path) -> bool:
    return (folder / "__init__.py").exists()


def _is_root(folder: Path) -> bool:
    if _is_package(folder):
        return False
    is_project = folder.name == "src" or not folder.name.isidentifier() or folder == Path.cwd()
    visible = [child for child in folder.iterdir() if not child.name.startswith(".")]
    return is_project or any(map(_is_package, visible))


def _holds_code(entry: os.DirEntry[str]) -> bool:
    """Whether `import` can reach a module at or below it."""
    if not _import_name(entry.name).isidentifier():
        return False
    if entry.is_dir(follow_symlinks=False):
        return any(map(_holds_code, os.scandir(entry)))
    return entry.is_dir() or entry.name.endswith(_CODE)


def _works_when_imported(script: Path) -> bool:
    """Whether it calls anything outside its definitions and its `__main__` guard."""
    try:
        with warnings.catch_warnings(action="ignore"):  # They are about this Python.
            statements = ast.parse(script.read_bytes()).body
    except SyntaxError, ValueError, RecursionError:
        return True  # It may be for another Python than this one.
    definitions = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
    for statement in statements:
        is_guard = isinstance(statement, ast.If) and "__name__ ==" in ast.unparse(statement.test)
        if is_guard or isinstance(statement, definitions):
            continue
        if any(isinstance(node, ast.Call | ast.While) for node in ast.walk(statement)):
            return True
    return False


def _import_name(path: str) -> str:
    top = path.partition("/")[0]
    return top.partition(".")[0] if top.endswith(_CODE) else top


def _some_of(names: Sequence[str]) -> str:
    more = f" and {len(names) - _SHOWN:,} more" if len(names) > _SHOWN else ""
    return ", ".join(names[:_SHOWN]) + more

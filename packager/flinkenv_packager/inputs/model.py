"""What dependency files and command lines ask for, whatever their form."""

import json
import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal, NamedTuple, NoReturn
from urllib.parse import unquote, urlsplit

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from flinkenv_core.errors import UsageError
from flinkenv_core.facts.settings import parse_toml
from flinkenv_core.install.markers import name_of
from flinkenv_core.system.redact import host_of, hosts_only, keep_secret

MAX_FILE_BYTES = 10 << 20
MAX_REQUIREMENT_LENGTH = 2000
_PACKAGE_FILES = (".whl", ".tar.gz", ".zip")
_CONDA_BUILD_FOLDER = re.compile(
    r"/(croot|conda-bld|feedstock_root|ci[_\w]*|tmp/build)/|/work(/|$)"
)
_DEPENDENCY_FILES = (".txt", ".in", ".toml", ".yml", ".yaml", ".lock")


class Local(NamedTuple):
    """A wheel, a source archive or a project folder on this machine."""

    path: Path
    extras: str = ""  # With its brackets.
    marker: str = ""


class Index(NamedTuple):
    option: Literal["index-url", "extra-index-url", "find-links", "trusted-host", "no-index"]
    value: str = ""  # `${NAME}` is left as it stands, so that a lock can hold it.

    @property
    def is_folder(self) -> bool:
        return self.option == "find-links" and "://" not in self.value and "${" not in self.value


class ProjectPin(NamedTuple):
    """A package as another tool's lock has it. It is installed only if something requires it."""

    name: str
    version: str
    file: str
    marker: str = ""  # Chooses among several versions of one package.
    hashes: tuple[str, ...] = ()
    url: str = ""
    is_firm: bool = True  # Not so in a conda export, where pip may replace what conda installed.


@dataclass(frozen=True)
class Inputs:
    requirements: tuple[Requirement, ...] = ()
    constraints: tuple[Requirement, ...] = ()
    locals: tuple[Local, ...] = ()
    hashes: tuple[tuple[Requirement, str], ...] = ()
    locked: tuple[ProjectPin, ...] = ()
    python: tuple[SpecifierSet, ...] = ()
    python_hints: tuple[str, ...] = ()  # Versions to take if they can be had.
    options: tuple[str, ...] = ()  # Lines for the resolver, such as `--only-binary scipy`.
    source_only: tuple[str, ...] = ()  # Packages to build although they have wheels.
    hashes_required_by: tuple[str, ...] = ()

    # Where packages come from. `index.settings_of` joins these.
    indexes: tuple[Index, ...] = ()
    uv_settings: tuple[Mapping[str, Any], ...] = ()
    bound: tuple[tuple[str, Any], ...] = ()  # A package, or a pattern, with its uv source.
    listed_files: tuple[str, ...] = ()
    variables: tuple[tuple[str, str], ...] = ()  # For uv, such as an index's login.
    secrets: tuple[str, ...] = ()  # The variables that addresses take their tokens from.

    # For messages, and for reading the same again.
    files: tuple[Path, ...] = ()  # The dependency files that were read, nested ones too.
    given: tuple[Path, ...] = ()  # Those that the user named.
    typed: tuple[str, ...] = ()  # The command line's other words that say what to install.
    origins: tuple[tuple[str, str], ...] = ()  # A package, and the line that names it.
    notes: tuple[str, ...] = ()  # What was left out or assumed, for the user to see.


@dataclass(frozen=True)
class Document:
    """A TOML or JSON file, whose parser keeps no line numbers."""

    path: Path
    text: str
    data: Mapping[str, Any]

    @classmethod
    def read(cls, path: Path) -> Document:
        text = read_text(path)
        if not text.lstrip().startswith("{"):
            return cls(path, text, parse_toml(text, path))
        try:
            return cls(path, text, json.loads(text))
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{path} is not valid JSON: {error}", "Correct that line.") from None

    @property
    def folder(self) -> Path:
        return Path(os.path.abspath(self.path.parent))

    def where(self, *clues: str) -> str:
        """The file, with the line of the first clue that stands in it as a string or a key."""
        for clue in map(re.escape, clues):
            found = re.search(
                rf"""(?m)^[^#\n]*["']{clue}["']|(^|[{{,])[ \t]*{clue}[ \t]*=""", self.text
            )
            if found:
                return f"{self.path}, line {self.text.count(chr(10), 0, found.end()) + 1}"
        return str(self.path)

    def refuse(self, key: str, why: str, fix: str = "Remove it.") -> NoReturn:
        raise UsageError(f"{self.where(key)}: {key} {why}.", fix)

    def refuse_unknown(self, table: Mapping[str, Any], known: Collection[str]) -> None:
        for key in table:
            if key not in known:
                self.refuse(
                    key,
                    "may change what is installed, and flinkenv cannot honour it",
                    "Remove it, or pass a requirements.txt that the project's tool exports.",
                )


def merged(parts: Iterable[Inputs]) -> Inputs:
    parts = list(parts)
    names = [field.name for field in fields(Inputs)]
    return Inputs(*(tuple(item for part in parts for item in getattr(part, n)) for n in names))


def asked_for(requirements: Sequence[Requirement]) -> tuple[str, ...]:
    """Without addresses, which the pins have."""
    extras = [f"[{','.join(sorted(r.extras))}]" if r.extras else "" for r in requirements]
    pairs = zip(requirements, extras, strict=True)
    return tuple(sorted({f"{name_of(r)}{named}{r.specifier}" for r, named in pairs}))


def read_text(path: Path) -> str:
    """UTF-8, with or without a BOM, or UTF-16 as PowerShell's `pip freeze >` writes it."""
    with open(path, "rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise UsageError(
            f"{path} is over {MAX_FILE_BYTES >> 20} MB, which no dependency file is.",
            "Check the path.",
        )
    try:
        # Only comments and paths may be other than ASCII, and both survive this.
        return data.decode(json.detect_encoding(data), "surrogateescape")
    except UnicodeDecodeError:
        raise UsageError(f"{path} cannot be read as text.", "Save it as UTF-8.") from None


def was_read(path: Path) -> Inputs:
    """A pipe, as in `-r <(pip freeze)`, cannot be read again, nor overwritten."""
    return Inputs(files=(Path(os.path.abspath(path)),) if path.is_file() else ())


def with_variables(text: str) -> str:
    def value(found: re.Match[str]) -> str:
        if found[1] not in os.environ:
            raise UsageError(f"The dependencies use {found[0]}, which is not set.", "Set it.")
        keep_secret(os.environ[found[1]])
        return os.environ[found[1]]

    return re.sub(r"\$\{(\w+)\}", value, text)


def python_range(text: str, where: str) -> Inputs:
    try:
        return Inputs(python=(SpecifierSet(text),))
    except InvalidSpecifier:
        raise UsageError(
            f"{where}: {text!r} is not a range of Python versions.", "Write it like >=3.10."
        ) from None


def requirement(text: str, where: str, *folders: Path) -> Inputs:
    """One requirement as pip takes it. A relative path is looked for in each of `folders`."""
    text = text.strip()
    if len(text) > MAX_REQUIREMENT_LENGTH:
        raise UsageError(
            f"{where}: a requirement is over {MAX_REQUIREMENT_LENGTH} characters.",
            "Write one requirement a line.",
        )
    wanted, _, marker = (part.strip() for part in text.partition(";"))
    named = re.fullmatch(r"[\w.-]+ *(\[[^\]]*\])? *@ *(.+)", wanted)
    location, extras = (named[2], named[1] or "") if named else _split_extras(wanted)
    if location.startswith("file:"):
        _refuse_conda_build_folder(text, location, where)
        return _local(unquote(urlsplit(location).path), extras, marker, where, folders)
    if "://" in location:
        text = text if named else f"{_name_in(location, where)}{extras} @ {location}"
        text += f" ; {marker}" if marker and not named else ""
    elif location.startswith(".") or "/" in location or location.endswith(_PACKAGE_FILES):
        return _local(location, extras, marker, where, folders)
    elif location.endswith(_DEPENDENCY_FILES) and any((f / location).is_file() for f in folders):
        raise UsageError(f"{where}: {location} is a file, not a package.", f"Use -r {location}.")
    try:
        parsed = Requirement(text)
    except InvalidRequirement, RecursionError:
        raise UsageError(
            f"{where}: {hosts_only(text)[:200]!r} is not a requirement.",
            "Write it as pip does, such as pandas==2.2.3 or 'pyarrow>=14'.",
        ) from None
    if re.fullmatch(r"[\d.]+\.\d+", parsed.name):
        raise UsageError(
            f"{where}: {text!r} is a version with no package.", f"Write NAME=={parsed.name}."
        )
    return Inputs(requirements=(parsed,), origins=((name_of(parsed), where),))


def location_of(source: Mapping[str, Any]) -> str:
    """The address or path in a table of uv's, Poetry's, PDM's, Pipenv's or pixi's."""
    inside = f"#subdirectory={source['subdirectory']}" if source.get("subdirectory") else ""
    if "git" in source:
        keys = ("revision", "rev", "ref", "tag", "branch")
        revision = next((f"@{source[key]}" for key in keys if source.get(key)), "")
        url = re.sub(r"^(\w+@[\w.-]+):", r"ssh://\1/", source["git"].removeprefix("git+"))
        return f"git+{url}{revision}{inside}"
    if file := source.get("url") or source.get("file"):
        return f"{file}{inside}" if "://" in file else os.path.join(".", file)
    return os.path.join(".", source["path"]) if "path" in source else ""


def host_in(address: str) -> str:
    return host_of(os.path.expandvars(address)).partition("://")[2]


def line_of(name: str, extras: Iterable[str], wanted: str, marker: object = "") -> str:
    """`wanted` is a range, or ` @ ` and an address."""
    named = f"[{','.join(sorted(extras))}]" if extras else ""
    return f"{name}{named}{wanted}" + (f" ; {marker}" if marker else "")


def _refuse_conda_build_folder(text: str, location: str, where: str) -> None:
    if _CONDA_BUILD_FOLDER.search(location) and not os.path.exists(urlsplit(location).path):
        raise UsageError(
            f"{where}: {text.partition('@')[0].strip()} names the folder in which conda built it. "
            "`pip freeze` writes that in a conda environment, in place of the version.",
            "Write the file again there with `pip list --format=freeze`.",
        )


def _split_extras(text: str) -> tuple[str, str]:
    start = text.rfind("[")
    return (text[:start], text[start:]) if start > 0 and text.endswith("]") else (text, "")


def _name_in(url: str, where: str) -> str:
    found = re.search(r"[#&]egg=([\w.-]+)", url) or re.search(
        r"/([\w.-]+?)-\d[^/]*\.(?:whl|tar\.gz)(?:$|[?#])", url
    )
    if not found:
        raise UsageError(
            f"{where}: {hosts_only(url)} does not tell its package's name.",
            "Write it as NAME @ URL.",
        )
    return found[1]


def _local(location: str, extras: str, marker: str, where: str, folders: Iterable[Path]) -> Inputs:
    for folder in folders:
        path = Path(os.path.abspath(folder / location))
        is_project = (path / "pyproject.toml").is_file() or (path / "setup.py").is_file()
        if is_project or (path.is_file() and path.name.endswith(_PACKAGE_FILES)):
            return Inputs(locals=(Local(path, extras, marker),))
    raise UsageError(
        f"{where}: {location} is no wheel, source archive or project folder.",
        "Check the path. Pass a dependency file with -r, and plain modules with --include.",
    )

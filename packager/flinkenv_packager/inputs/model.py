"""What dependency files and command lines ask for, whatever their form."""

import json
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import unquote, urlsplit

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from flinkenv_matrix.errors import UsageError
from flinkenv_matrix.markers import name_of
from flinkenv_matrix.redact import hosts_only, keep_secret

MAX_FILE_BYTES = 10 << 20
MAX_REQUIREMENT_LENGTH = 2000
_PACKAGE_FILES = (".whl", ".tar.gz", ".zip")
_DEPENDENCY_FILES = (".txt", ".in", ".toml", ".yml", ".yaml", ".lock")


class Local(NamedTuple):
    """A wheel, a source archive or a project folder on this machine."""

    path: Path
    extras: str = ""  # With its brackets.
    marker: str = ""


class Index(NamedTuple):
    option: Literal["index-url", "extra-index-url", "find-links", "trusted-host", "no-index"]
    value: str = ""  # `${NAME}` is left as it stands, so that a lock can hold it.


@dataclass(frozen=True)
class Inputs:
    requirements: tuple[Requirement, ...] = ()
    constraints: tuple[Requirement, ...] = ()
    locals: tuple[Local, ...] = ()
    hashes: tuple[tuple[Requirement, str], ...] = ()
    python: tuple[SpecifierSet, ...] = ()
    indexes: tuple[Index, ...] = ()
    options: tuple[str, ...] = ()  # Lines for the resolver, such as `--only-binary scipy`.
    secrets: tuple[str, ...] = ()  # The variables that addresses take their tokens from.
    files: tuple[Path, ...] = ()  # The dependency files that were read, nested ones too.
    notes: tuple[str, ...] = ()  # What was left out or assumed, for the user to see.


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
    except (InvalidRequirement, RecursionError):
        raise UsageError(
            f"{where}: {hosts_only(text)[:200]!r} is not a requirement.",
            "Write it as pip does, such as pandas==2.2.3 or 'pyarrow>=14'.",
        ) from None
    if re.fullmatch(r"[\d.]+\.\d+", parsed.name):
        raise UsageError(
            f"{where}: {text!r} is a version with no package.", f"Write NAME=={parsed.name}."
        )
    return Inputs(requirements=(parsed,))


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

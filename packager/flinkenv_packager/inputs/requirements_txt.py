"""pip's requirements files."""

import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.utils import canonicalize_name

from flinkenv_core.errors import UsageError
from flinkenv_core.system.redact import hosts_only
from flinkenv_packager.inputs import model
from flinkenv_packager.inputs.model import Index, Inputs

MAX_NESTING = 20
_SHORT = {"r": "requirement", "c": "constraint", "e": "editable", "i": "index-url"}
_SHORT["f"] = "find-links"
_OPTION = re.compile(r"(?:--([\w-]+)[=\s]?|-(\w))\s*(.*)")
# These only tell pip to do what flinkenv does anyway.
_NEEDLESS = ("prefer-binary", "use-feature", "no-cache-dir")

Seen = set[tuple[Path, str]]


def read(path: Path) -> Inputs:
    return parse(model.read_text(path).splitlines(), path)


def as_constraints(name: str, where: str) -> Inputs:
    return _nested(Path(_as_path(name)), "constraint", where, 0, set())


def parse(lines: Iterable[str], path: Path, depth: int = 0, seen: Seen | None = None) -> Inputs:
    return parse_numbered(enumerate(lines, 1), path, depth, seen)


def parse_numbered(
    lines: Iterable[tuple[int, str]], path: Path, depth: int = 0, seen: Seen | None = None
) -> Inputs:
    """For lines that stand in another kind of file, each with its number there."""
    seen = {(path.resolve(), "requirement")} if seen is None else seen
    parts = []
    for number, line in _logical(lines):
        where = f"{path}, line {number}"
        if line.startswith("-"):
            parts.append(_option(line, where, path.parent, depth, seen))
        else:
            parts.append(_requirement(line, where, path.parent))
        if "://" in line:
            parts.append(Inputs(secrets=tuple(re.findall(r"\$\{(\w+)\}", line))))
    return model.merged(parts)


def _logical(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """With continued lines joined, under the number of the first."""
    pending: list[tuple[int, str]] = []
    for number, line in [*lines, (0, "")]:
        line = re.split(r"(?:^|\s)#", line.replace("\u00a0", " "), maxsplit=1)[0].rstrip()
        pending.append((number, line.removesuffix("\\")))
        if not line.endswith("\\"):
            if whole := "".join(text for _, text in pending).strip():
                yield pending[0][0], whole
            pending = []


def _requirement(line: str, where: str, folder: Path) -> Inputs:
    text, *options = re.split(r"\s--(?=[a-z])", model.with_variables(line))
    wanted = model.requirement(text, where, Path(), folder)
    hashes = [re.fullmatch(r"hash[=\s]\s*(\w+:[0-9a-fA-F]+)\s*", option) for option in options]
    if not all(hashes):
        raise UsageError(
            f"{where}: only --hash=sha256:... may follow a requirement.",
            "Put other options on lines of their own.",
        )
    pairs = [(r, found[1].lower()) for r in wanted.requirements for found in hashes if found]
    return replace(wanted, hashes=tuple(pairs))


def _option(line: str, where: str, folder: Path, depth: int, seen: Seen) -> Inputs:
    found = _OPTION.fullmatch(line)
    name = found and (found[1] or _SHORT.get(found[2]))
    value, *more = re.split(r"\s(?=--[a-z])", found[3] if found else "", maxsplit=1)
    if value.startswith("--"):
        value, more = "", [" ".join([value, *more])]
    if more:
        if depth >= MAX_NESTING:
            raise UsageError(f"{where}: too many options on one line.", "Write one a line.")
        parts = (line[: -len(more[0])].strip(), more[0])
        return model.merged(_option(part, where, folder, depth + 1, seen) for part in parts)
    value = value.strip().strip("\"'")
    match name:
        case "requirement" | "constraint" if value:
            return _nested(folder / _as_path(model.with_variables(value)), name, where, depth, seen)
        case "editable" if value:
            value = model.with_variables(value)
            return model.requirement(value if "/" in value else f"./{value}", where, Path(), folder)
        case "find-links" if value and "://" not in value and "${" not in value:
            nearby = folder / value if (folder / value).exists() else Path(value)
            return Inputs(indexes=(Index(name, str(nearby.absolute())),))
        case "index-url" | "extra-index-url" | "find-links" | "trusted-host" if value:
            return Inputs(indexes=(Index(name, value),))
        case "no-index":
            return Inputs(indexes=(Index(name),))
        case "only-binary" if value:
            return Inputs(options=tuple(f"--{name} {shlex.quote(v)}" for v in value.split(",")))
        case "no-binary" if ":all:" in value:
            raise UsageError(
                f"{where}: --no-binary :all: would compile Flink, Beam and pyarrow.",
                "Name the packages that must be compiled.",
            )
        case "no-binary" if value:
            names = [canonicalize_name(v) for v in value.split(",") if v != ":none:"]
            return Inputs(source_only=tuple(names))
        case "pre":
            return Inputs(uv_settings=({"prerelease": "allow"},))
        case "require-hashes":
            return Inputs(hashes_required_by=(where,))
        case _ if name in _NEEDLESS:
            return Inputs()
    raise UsageError(
        f"{where}: {hosts_only(line)[:200]!r} is not an option of requirements files.",
        "Correct it, or remove it.",
    )


def _as_path(value: str) -> str:
    return unquote(urlsplit(value).path) if value.startswith("file:") else value


def _nested(path: Path, role: str, where: str, depth: int, seen: Seen) -> Inputs:
    if depth >= MAX_NESTING:
        raise UsageError(f"{where}: files nest over {MAX_NESTING} deep.", "Flatten them.")
    if not path.is_file():
        shown = hosts_only(re.sub(r"^.*?(https?):/", r"\1://", str(path)))
        raise UsageError(
            f"{where}: there is no file {shown}.", "Check the path; download a remote file first."
        )
    if (path.resolve(), role) in seen:
        return Inputs()
    seen.add((path.resolve(), role))
    lines = model.read_text(path).splitlines()
    if role == "requirement":
        return model.merged([model.was_read(path), parse(lines, path, depth + 1, seen)])
    # What a constraints file includes is a constraint too, and may yet be required elsewhere.
    inner = parse(lines, path, depth + 1, {key for key in seen if key[1] == role})
    constraints = inner.requirements + inner.constraints
    bounds = replace(inner, requirements=(), locals=(), constraints=constraints)
    return model.merged([model.was_read(path), bounds])

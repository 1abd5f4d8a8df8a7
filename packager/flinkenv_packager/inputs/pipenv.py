"""Pipfile and Pipfile.lock."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from flinkenv_core.errors import UsageError
from flinkenv_packager.inputs import model
from flinkenv_packager.inputs.model import Document, Index, Inputs, ProjectPin

Table = Mapping[str, Any]

_MARKERS = (
    *("os_name", "sys_platform", "platform_machine", "platform_system", "python_version"),
    *("platform_python_implementation", "python_full_version", "implementation_name"),
)
_RULE_KEYS = (
    *("version", "extras", "markers", "index", "hashes", "editable", "git", "ref", "subdirectory"),
    *("path", "file", *_MARKERS),
)
_IN_THE_LOCK = {"packages": "default", "dev-packages": "develop", "dev": "develop"}


def read(path: Path, extras: Collection[str]) -> Inputs:
    """`extras` are further categories, such as dev-packages."""
    document = Document.read(path)
    lock_path = path.with_name("Pipfile.lock")
    lock = Document.read(lock_path) if lock_path.is_file() else None
    categories = ["packages", *("dev-packages" if name == "dev" else name for name in extras)]
    in_lock = [_IN_THE_LOCK.get(name, name) for name in categories]
    head = document.data.get("_meta", document.data)
    parts = [_sources(head.get("source") or head.get("sources") or [])]
    for category in in_lock if path == lock_path else categories:
        if category not in document.data and category != "packages":
            raise UsageError(f"{path} has no category {category!r}.", "Check the name.")
        rules = document.data.get(category, {})
        parts += [_required(name, rule, document) for name, rule in rules.items()]
    if lock:
        pins = [_locked(*pair) for name in in_lock for pair in lock.data.get(name, {}).items()]
        parts.append(replace(model.was_read(lock_path), locked=tuple(pins)))
    requires = head.get("requires", {})
    if python := requires.get("python_full_version") or requires.get("python_version"):
        minor = ".".join(python.split(".")[:2])
        parts += [model.python_range(f"=={minor}.*", str(path)), Inputs(python_hints=(python,))]
    if document.data.get("pipenv", {}).get("allow_prereleases"):
        parts.append(Inputs(uv_settings=({"prerelease": "allow"},)))
    return model.merged(parts)


def _sources(sources: list[Table]) -> Inputs:
    """The first serves every package that names no other."""
    indexes = [
        {"name": source["name"], "url": _braced(source["url"])}
        | ({"explicit": True} if position else {"default": True})
        for position, source in enumerate(sources)
    ]
    unchecked = [source["url"] for source in sources if source.get("verify_ssl") is False]
    return Inputs(
        uv_settings=({"index": indexes},) if indexes else (),
        indexes=tuple(Index("trusted-host", model.host_in(url)) for url in unchecked),
    )


def _braced(text: str) -> str:
    return re.sub(r"\$(\w+)", r"${\1}", text)


def _required(name: str, rule: str | Table, document: Document) -> Inputs:
    table = {"version": rule} if isinstance(rule, str) else rule
    document.refuse_unknown(table, _RULE_KEYS)
    if location := model.location_of(table):
        wanted = f" @ {model.with_variables(_braced(location))}"
    else:  # In a lock, the version is the lock's to give.
        wanted = "" if "hashes" in table else table.get("version", "").removeprefix("*")
    markers = [f"{key} {table[key]}" for key in _MARKERS if key in table]
    markers += [f"({table['markers']})"] if "markers" in table else []
    line = model.line_of(name, table.get("extras", ()), wanted, " and ".join(markers))
    found = model.requirement(line, document.where(name), document.folder)
    bound = [(canonicalize_name(name), {"index": table["index"]})] if "index" in table else []
    return replace(found, bound=tuple(bound))


def _locked(name: str, table: Table) -> ProjectPin:
    location = model.location_of(table)
    return ProjectPin(
        canonicalize_name(name),
        table.get("version", "").lstrip("="),
        "Pipfile.lock",
        hashes=tuple(table.get("hashes", ())),
        url=model.with_variables(_braced(location)) if "://" in location else "",
    )

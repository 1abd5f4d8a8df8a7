"""A pixi workspace: its default environment, for linux-64."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml
from packaging.utils import canonicalize_name

from flinkenv_core.errors import UsageError
from flinkenv_packager.inputs import conda_environment, conda_names, model
from flinkenv_packager.inputs.conda_environment import Spec
from flinkenv_packager.inputs.model import Document, Index, Inputs, ProjectPin

Table = Mapping[str, Any]

_PLATFORMS = ("unix", "linux", "linux-64")
_PYPI_KEYS = (
    *("version", "extras", "git", "rev", "tag", "branch", "subdirectory", "path", "url"),
    "editable",
)


def read(path: Path, extras: Collection[str]) -> Inputs:
    document = Document.read(path)
    return parse(document, document.data, extras)


def parse(document: Document, table: Table, extras: Collection[str]) -> Inputs:
    """`extras` are features."""
    head = table.get("workspace") or table.get("project") or {}
    default = table.get("environments", {}).get("default", [])
    features = [
        *(default.get("features", ()) if isinstance(default, Mapping) else default),
        *extras,
    ]
    if unknown := [name for name in features if name not in table.get("feature", {})]:
        raise UsageError(f"{document.path} has no feature {unknown[0]!r}.", "Check the name.")
    layers = [table, *(table["feature"][name] for name in features)]
    layers += [layer.get("target", {}).get(name, {}) for layer in layers for name in _PLATFORMS]
    of_conda = {n: rule for layer in layers for n, rule in layer.get("dependencies", {}).items()}
    of_pypi = {
        n: rule for layer in layers for n, rule in layer.get("pypi-dependencies", {}).items()
    }
    channels = [c if isinstance(c, str) else c["channel"] for c in head.get("channels", ())]
    specs = [_spec(name, rule, document) for name, rule in of_conda.items()]
    parts = [conda_environment.as_inputs(specs, channels, document.path)]
    parts += [_required(name, rule, document) for name, rule in of_pypi.items()]
    parts += [_indexes(layer.get("pypi-options", {}), document) for layer in (head, *layers)]
    if (lock := document.folder / "pixi.lock").is_file():
        parts.append(_locked(lock, set(of_conda)))
    return model.merged(parts)


def _spec(name: str, rule: str | Table, document: Document) -> Spec:
    table = {"version": rule} if isinstance(rule, str) else rule
    document.refuse_unknown(table, ("version", "build", "channel"))
    return Spec(
        name.lower(), table.get("version", ""), document.where(name), table.get("channel", "")
    )


def _required(name: str, rule: str | Table, document: Document) -> Inputs:
    table = {"version": rule} if isinstance(rule, str) else rule
    document.refuse_unknown(table, _PYPI_KEYS)
    location = model.location_of(table)
    wanted = f" @ {location}" if location else table.get("version", "").removeprefix("*")
    line = model.line_of(name, table.get("extras", ()), wanted)
    return model.requirement(line, document.where(name), document.folder)


def _indexes(options: Table, document: Document) -> Inputs:
    document.refuse_unknown(options, ("index-url", "extra-index-urls", "find-links"))
    indexes = [Index("index-url", options["index-url"])] if "index-url" in options else []
    indexes += [Index("extra-index-url", url) for url in options.get("extra-index-urls", ())]
    for place in options.get("find-links", ()):
        indexes.append(
            Index("find-links", place.get("url") or str(document.folder / place["path"]))
        )
    return Inputs(indexes=tuple(indexes))


def _locked(path: Path, asked_of_conda: Collection[str]) -> Inputs:
    try:
        lock = yaml.load(model.read_text(path), getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    except yaml.YAMLError:
        raise UsageError(f"{path} is not valid YAML.", "Run `pixi lock`.") from None
    chosen = lock["environments"]["default"]["packages"].get("linux-64", [])
    addresses = {entry.get("pypi") for entry in chosen}
    pins = [
        ProjectPin(canonicalize_name(package["name"]), package["version"], path.name)
        for package in lock["packages"]
        if (package.get("pypi") or package.get("url", "")) in addresses and "name" in package
    ]
    files = [entry["conda"].rpartition("/")[2] for entry in chosen if "conda" in entry]
    versions = dict(re.sub(r"-[^-]+$", "", file).rsplit("-", 1) for file in files)
    python = versions.pop("python", "")
    for name, held in conda_names.distributions_in(versions).items():
        is_firm = name in asked_of_conda
        pins += [
            ProjectPin(inside, versions[name], path.name, is_firm=is_firm) for inside in held or ()
        ]
    hints = (python,) if python else ()
    return replace(model.was_read(path), locked=tuple(pins), python_hints=hints)

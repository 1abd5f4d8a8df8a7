"""pylock.toml (PEP 751): every package at its version, from the files that it lists."""

import os
import re
import tempfile
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.markers import Marker
from packaging.utils import canonicalize_name
lazy from packaging.pylock import Pylock, PylockValidationError

from flinkenv_core.errors import UsageError
from flinkenv_core.install import uv
from flinkenv_core.install.index_settings import FILES_INDEX
from flinkenv_packager.inputs import model
from flinkenv_packager.inputs.model import Document, Index, Inputs, ProjectPin

Package = Mapping[str, Any]


def parse(document: Document, extras: Collection[str]) -> Inputs:
    try:
        lock = Pylock.from_dict(document.data)
    except PylockValidationError as error:
        raise UsageError(
            f"{document.path} is not a valid pylock.toml: {error}", "Export it again."
        ) from None
    chosen = {"extras": set(extras), "dependency_groups": {*(lock.default_groups or ()), *extras}}
    python = Inputs(python=(lock.requires_python,) if lock.requires_python else ())
    packages = document.data["packages"]
    public = _public_index() if any("index" in package for package in packages) else ""
    return model.merged([python, *(_required(p, document, chosen, public) for p in packages)])


def as_locked(package: Package, file: str) -> ProjectPin:
    hashes = [entry["hashes"].get("sha256") for entry in _files(package) if "hashes" in entry]
    return ProjectPin(
        canonicalize_name(package["name"]),
        package.get("version", ""),
        file,
        marker=package.get("marker", ""),
        hashes=tuple(f"sha256:{value}" for value in hashes if value),
        url=_address(package),
    )


def _files(package: Package) -> list[Package]:
    return [*package.get("wheels", ()), *(package[k] for k in ("sdist", "archive") if k in package)]


def _address(package: Package) -> str:
    source = package.get("vcs") or package.get("archive") or {}
    if "url" not in source:
        return ""
    inside = f"#subdirectory={source['subdirectory']}" if source.get("subdirectory") else ""
    if "vcs" in package:
        return f"{source['type']}+{source['url']}@{source['commit-id']}{inside}"
    return f"{source['url']}{inside}"


def _required(
    package: Package, document: Document, chosen: Mapping[str, set[str]], public_index: str
) -> Inputs:
    locked = as_locked(package, document.path.name)
    local = package.get("directory") or package.get("archive") or package.get("vcs")
    if locked.url:
        wanted = f" @ {locked.url}"
    elif local:
        wanted = f" @ {document.folder / local['path'] / local.get('subdirectory', '')}"
    else:
        wanted = f"=={locked.version}" if locked.version else ""
    marker = _settled(Marker(locked.marker), chosen) if locked.marker else ""
    line = model.line_of(locked.name, (), wanted, marker)
    found = model.requirement(line, document.where(package["name"]), document.folder)
    found = replace(found, hashes=tuple((r, h) for r in found.requirements for h in locked.hashes))
    if local:
        return found
    paths = [document.folder / entry["path"] for entry in _files(package) if "url" not in entry]
    folders = sorted({os.path.abspath(path.parent) for path in paths})
    # The public index may have a mirror in the user's settings. The hashes hold either way.
    is_public = package.get("index", "").rstrip("/") == public_index != ""
    urls = [] if is_public else [_with_hash(e) for e in _files(package) if "url" in e]
    return replace(
        found,
        indexes=tuple(Index("find-links", folder) for folder in folders),
        listed_files=tuple(urls),
        bound=((locked.name, {"index": FILES_INDEX}),) if urls else (),
    )


def _with_hash(file: Package) -> str:
    sha256 = file.get("hashes", {}).get("sha256")
    return f"{file['url']}#sha256={sha256}" if sha256 else str(file["url"])


def _public_index() -> str:
    with tempfile.TemporaryDirectory() as folder:
        return uv.default_index(Path(folder), built_in=True).rstrip("/")


def _settled(marker: Marker, chosen: Mapping[str, set[str]]) -> str:
    """Tests of extras and groups exist only in lock files, so they are answered here."""

    def answer(found: re.Match[str]) -> str:
        holds = (found[1] in chosen[found[3]]) != bool(found[2])
        return f'os_name {"==" if holds else "!="} "posix"'

    return re.sub(r'"([^"]*)" (not )?in (extras|dependency_groups)', answer, str(marker))

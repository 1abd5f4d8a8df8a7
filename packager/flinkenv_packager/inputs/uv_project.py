"""A uv project. Its settings reach uv as they stand, and uv itself reads its lock."""

import os
import tempfile
import tomllib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from flinkenv_core.errors import UsageError
from flinkenv_core.install import markers, uv
from flinkenv_core.install.markers import name_of
from flinkenv_packager.inputs import model, pylock
from flinkenv_packager.inputs.declared import Declared
from flinkenv_packager.inputs.model import Document, Inputs

Table = Mapping[str, Any]

_PASSED_ON = (
    *("index", "no-index", "find-links", "index-strategy", "keyring-provider", "torch-backend"),
    *("allow-insecure-host", "native-tls", "system-certs", "resolution", "prerelease"),
    *("prerelease-package", "exclude-newer", "exclude-newer-package", "override-dependencies"),
    *("exclude-dependencies", "build-constraint-dependencies", "dependency-metadata"),
    "no-build-package",
)
_READ_HERE = (
    *("sources", "workspace", "index-url", "extra-index-url", "constraint-dependencies"),
    *("no-binary-package", "dev-dependencies"),
)
# None of these changes what one Linux environment without the developers' groups holds.
_WITHOUT_EFFECT = (
    *("default-groups", "dependency-groups", "managed", "package", "required-version", "pip"),
    *("environments", "required-environments", "conflicts", "fork-strategy", "build-backend"),
    *("cache-dir", "cache-keys", "no-cache", "compile-bytecode", "link-mode", "add-bounds"),
    *("python-preference", "python-downloads", "python-install-mirror", "preview", "offline"),
    *("publish-url", "check-url", "trusted-publishing", "preview-features"),
    *("concurrent-builds", "concurrent-downloads", "concurrent-installs"),
)


@dataclass(frozen=True)
class Workspace:
    root: Document
    members: Mapping[str, Path]  # By name.


def completed(
    document: Document, wanted: Inputs, chosen: Sequence[str], extras: Collection[str]
) -> Inputs:
    """`wanted` with its sources, the project's settings, and its lock. `chosen` has groups too."""
    workspace = _workspace_of(document)
    parts = [_with_sources(wanted, document, workspace, chosen, {document.folder})]
    if document is not workspace.root:
        parts += [model.was_read(workspace.root.path), _indexes(document, _table(document))]
    parts.append(_settings(workspace.root))
    if (lock := workspace.root.folder / "uv.lock").is_file():
        is_extra = set(map(canonicalize_name, extras)).__contains__
        flags = [f"--extra={name}" if is_extra(name) else f"--group={name}" for name in chosen]
        parts += [model.was_read(lock), _exported(document, lock, flags)]
    return model.merged(parts)


def of_dynamic_project(document: Document, declared: Declared) -> Inputs:
    """The packages that have a source, and that no extra or group accounts for."""
    optional = [line for lines in (declared.extras | declared.groups).values() for line in lines]
    elsewhere = {canonicalize_name(markers.name_in_line(line)) for line in optional}
    names = [
        n for n in _table(document).get("sources", ()) if canonicalize_name(n) not in elsewhere
    ]
    return model.merged(model.requirement(name, document.where(name)) for name in names)


def _table(document: Document) -> Table:
    table: Table = document.data.get("tool", {}).get("uv", {})
    return table


def _workspace_of(document: Document) -> Workspace:
    for folder in (document.folder, *document.folder.parents):
        path = folder / "pyproject.toml"
        if folder != document.folder and not path.is_file():
            continue
        root = document if folder == document.folder else Document.read(path)
        if (listed := _table(root).get("workspace")) is None:
            continue
        folders = _globbed(folder, listed.get("members")) - _globbed(folder, listed.get("exclude"))
        projects = {*(member for member in folders if (member / path.name).is_file()), folder}
        if document.folder in projects:
            return Workspace(root, {_name_of_project(member): member for member in projects})
    return Workspace(document, {})


def _globbed(folder: Path, patterns: Iterable[str] | None) -> set[Path]:
    return {Path(os.path.abspath(p)) for pattern in patterns or () for p in folder.glob(pattern)}


def _name_of_project(folder: Path) -> str:
    project = Document.read(folder / "pyproject.toml").data.get("project", {})
    return canonicalize_name(project.get("name", ""))


def _with_sources(
    wanted: Inputs, document: Document, workspace: Workspace, chosen: Sequence[str], seen: set[Path]
) -> Inputs:
    """Ignoring a source would ship whatever the public index has under that name."""
    owners = {
        str(canonicalize_name(name)): (owner, source)
        for owner in (workspace.root, document)
        for name, source in _table(owner).get("sources", {}).items()
    }
    parts = [replace(wanted, requirements=())]
    for requirement in wanted.requirements:
        owner, sources = owners.get(name_of(requirement), (document, []))
        applying = [
            source
            for source in (sources if isinstance(sources, list) else [sources])
            if canonicalize_name(source.get("extra") or source.get("group") or "") in ("", *chosen)
        ]
        parts.append(_from_sources(requirement, applying, owner, workspace))
    found = model.merged(parts)
    nested = [_sources_of_local(local.path, workspace, seen) for local in found.locals]
    return model.merged([found, *nested])


def _from_sources(
    wanted: Requirement, sources: Sequence[Table], owner: Document, workspace: Workspace
) -> Inputs:
    name = name_of(wanted)
    on_indexes = [
        {key: source[key] for key in ("index", "marker") if key in source}
        for source in sources
        if "index" in source
    ]
    parts = [Inputs(bound=((name, on_indexes),) if on_indexes else ())]
    elsewhere = [source for source in sources if "index" not in source]
    if not elsewhere or all("marker" in source for source in elsewhere):
        parts.append(Inputs(requirements=(wanted,)))
    for source in elsewhere:
        location = str(workspace.members.get(name, "")) if source.get("workspace") else ""
        if not (location := location or model.location_of(source)):
            owner.refuse(wanted.name, "has a source that names no place", "Correct it.")
        marker = " and ".join(f"({m})" for m in (wanted.marker, source.get("marker")) if m)
        line = model.line_of(wanted.name, wanted.extras, f" @ {location}", marker)
        parts.append(model.requirement(line, owner.where(wanted.name), owner.folder))
    return model.merged(parts)


def _sources_of_local(folder: Path, workspace: Workspace, seen: set[Path]) -> Inputs:
    """A wheel that is built of a project names its dependencies without their sources."""
    if folder in seen or not (folder / "pyproject.toml").is_file():
        return Inputs()
    seen.add(folder)
    document = Document.read(folder / "pyproject.toml")
    if folder not in workspace.members.values():
        workspace = _workspace_of(document)
    named = {
        canonicalize_name(n)
        for d in (workspace.root, document)
        for n in _table(d).get("sources", ())
    }
    lines = document.data.get("project", {}).get("dependencies", [])
    required = model.merged(model.requirement(x, document.where(x), folder) for x in lines)
    with_source = Inputs(tuple(r for r in required.requirements if name_of(r) in named))
    found = _with_sources(with_source, document, workspace, (), seen)
    if not found.bound:
        return found
    # Its indexes serve the packages that it binds to them, and no others.
    indexes = _indexes(document, _table(document)).uv_settings[0].get("index", [])
    explicit = [index | {"explicit": True, "default": False} for index in indexes]
    return model.merged([found, Inputs(uv_settings=({"index": explicit},))])


def _settings(root: Document) -> Inputs:
    table = dict(_table(root))
    parts = []
    root.refuse_unknown(table, (*_PASSED_ON, *_READ_HERE, *_WITHOUT_EFFECT))
    if (own_file := root.folder / "uv.toml").is_file():
        settings = Document.read(own_file)
        settings.refuse_unknown(settings.data, (*_PASSED_ON, *_READ_HERE, *_WITHOUT_EFFECT))
        table |= {
            **settings.data,
            "index": [*settings.data.get("index", ()), *table.get("index", ())],
        }
        parts.append(model.was_read(own_file))
    passed_on = {key: table[key] for key in _PASSED_ON if key in table and key != "index"}
    if "find-links" in table:
        passed_on["find-links"] = [_absolute(place, root) for place in table["find-links"]]
    lines = table.get("constraint-dependencies", [])
    bounds = model.merged(model.requirement(x, root.where(x), root.folder) for x in lines)
    own = Inputs(
        constraints=bounds.requirements,
        origins=bounds.origins,
        uv_settings=(passed_on,),
        source_only=tuple(map(canonicalize_name, table.get("no-binary-package", ()))),
    )
    return model.merged([*parts, _indexes(root, table), own])


def _indexes(document: Document, table: Table) -> Inputs:
    indexes = [*table.get("index", ()), *({"url": url} for url in table.get("extra-index-url", ()))]
    indexes += [{"url": table["index-url"], "default": True}] if "index-url" in table else []
    placed = [index | {"url": _absolute(index["url"], document)} for index in indexes]
    return Inputs(uv_settings=({"index": placed} if placed else {},))


def _absolute(place: str, document: Document) -> str:
    return place if "://" in place else (document.folder / place).resolve().as_uri()


def _exported(document: Document, lock: Path, flags: Sequence[str]) -> Inputs:
    with tempfile.TemporaryDirectory() as folder:
        exported = Path(folder, "pylock.toml")
        arguments = ["export", "--frozen", "--no-default-groups", "--no-emit-project", *flags]
        arguments += ["--no-cache", "--quiet", f"--output-file={exported}"]
        done = uv.run([*arguments, f"--project={document.folder}"], cwd=Path(folder))
        if not done.ok:
            raise UsageError(
                f"uv cannot read {lock}: {' '.join(done.output.split())[:400]}", "Run `uv lock`."
            )
        packages = tomllib.loads(exported.read_text(encoding="utf-8")).get("packages", [])
    return Inputs(locked=tuple(pylock.as_locked(package, lock.name) for package in packages))

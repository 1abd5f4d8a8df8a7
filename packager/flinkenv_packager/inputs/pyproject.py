"""pyproject.toml: a project's dependencies, extras and groups, and the tool that manages them."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from packaging.dependency_groups import resolve_dependency_groups
from packaging.utils import canonicalize_name

from flinkenv_core.errors import UsageError
from flinkenv_core.install import markers
from flinkenv_core.install.markers import name_of
from flinkenv_packager.inputs import model, pdm, pylock, setuptools_project, uv_project
from flinkenv_packager.inputs.declared import Declared
from flinkenv_packager.inputs.model import Document, Inputs
lazy from flinkenv_packager.inputs import pixi, poetry

_LOCKS = ("uv.lock", "poetry.lock", "pdm.lock")
_DECLARING = {"project", "dependency-groups", "poetry", "pixi"}
_FOR_DEVELOPERS = ("dev", "test", "tests")


def read(path: Path, extras: Collection[str]) -> Inputs:
    """The project's dependencies, not the project. With no `extras`, the one that has Flink."""
    document = Document.read(path)
    if "lock-version" in document.data:
        return pylock.parse(document, extras)
    tool = document.data.get("tool", {})
    if not _DECLARING & {*document.data, *tool}:
        return _of_setuptools(path, extras)
    declared = _declared(document)
    manager = _manager(document)
    if manager == "poetry":
        declared = poetry.declared(document, declared)
    elif manager == "pdm":
        declared = pdm.declared(document, declared)

    if declared.is_dynamic:
        chosen = list(extras)
        wanted = setuptools_project.read(path, extras)
    else:
        chosen, wanted = _chosen(declared, extras, document)
    if manager == "poetry":
        wanted = poetry.completed(document, wanted, declared)
    elif manager == "pdm":
        wanted = pdm.completed(document, wanted)
    elif manager == "pixi":
        wanted = model.merged([wanted, pixi.parse(document, tool["pixi"], extras=())])
    else:
        if declared.is_dynamic:
            wanted = model.merged([wanted, uv_project.of_dynamic_project(document, declared)])
        wanted = uv_project.completed(document, wanted, chosen, declared.extras.keys())
    return model.merged([wanted, declared.python, _python_version_file(document.folder)])


def _of_setuptools(path: Path, extras: Collection[str]) -> Inputs:
    for name in ("setup.py", "setup.cfg"):
        if path.with_name(name).is_file():
            return setuptools_project.read(path.with_name(name), extras)
    raise UsageError(
        f"{path} has neither a [project] nor a [tool.poetry] table.",
        "Pass the file that lists the project's dependencies.",
    )


def _manager(document: Document) -> str:
    """A lock says which tool is in use. Without one, the tool's own table does."""
    locks = [name for name in _LOCKS if (document.folder / name).is_file()]
    if len(locks) > 1:
        raise UsageError(
            f"{document.path} has both {' and '.join(locks)} beside it.",
            "Remove the one that is no longer used.",
        )
    tool = document.data.get("tool", {})
    has_poetry_dependencies = {"dependencies", "source", "group"} & {*tool.get("poetry", ())}
    if locks:
        return locks[0].removesuffix(".lock")
    if has_poetry_dependencies:
        return "poetry"
    if {"source", "resolution", "dev-dependencies"} & {*tool.get("pdm", ())}:
        return "pdm"
    return "pixi" if "pixi" in tool else "uv"


def _declared(document: Document) -> Declared:
    project = document.data.get("project", {})
    groups = document.data.get("dependency-groups", {})
    extras = {
        n: _listed(document, n, v) for n, v in project.get("optional-dependencies", {}).items()
    }
    try:
        resolved = {name: list(resolve_dependency_groups(groups, name)) for name in groups}
    except ExceptionGroup as faults:
        raise UsageError(
            f"{document.where(*groups)}: a dependency group cannot be read: {faults.exceptions[0]}",
            "Correct it.",
        ) from None
    uv = document.data.get("tool", {}).get("uv", {})
    if "dev-dependencies" in uv:
        resolved["dev"] = [*resolved.get("dev", ()), *uv["dev-dependencies"]]
    python = project.get("requires-python")
    return Declared(
        main=_listed(document, "dependencies", project.get("dependencies", [])),
        extras=extras,
        groups=resolved,
        python=model.python_range(python, document.where(python)) if python else Inputs(),
        is_dynamic="dependencies" in project.get("dynamic", ()),
    )


def _listed(document: Document, key: str, lines: object) -> list[str]:
    if not (isinstance(lines, list) and all(isinstance(line, str) for line in lines)):
        document.refuse(key, "is not a list of strings", 'Write it like ["pandas>=2"].')
    return lines


def _chosen(
    declared: Declared, extras: Collection[str], document: Document
) -> tuple[list[str], Inputs]:
    """The extras and groups that are taken, and all the requirements."""

    def parsed(lines: Iterable[str]) -> Inputs:
        return model.merged(
            model.requirement(
                line, document.where(line, markers.name_in_line(line)), document.folder
            )
            for line in lines
        )

    both: Mapping[str, list[str]] = {**declared.groups, **declared.extras}
    offered = {str(canonicalize_name(name)): lines for name, lines in both.items()}
    parts = [parsed(declared.main)]
    queue = [str(canonicalize_name(name)) for name in extras]
    only_for_flink = []
    holders = {name: flink for name, lines in offered.items() if (flink := _flink_in(lines))}
    if not queue and holders and not _flink_in(declared.main):
        if len(set(holders.values())) > 1:
            raise UsageError(
                f"{document.path} has different Flinks in {', '.join(holders)}.",
                "Choose one with --extra.",
            )
        name = min(holders, key=lambda name: len(offered[name]))
        if (
            canonicalize_name(name) in map(canonicalize_name, declared.extras)
            and name not in _FOR_DEVELOPERS
        ):
            queue.append(name)
            note = f"Using the extra {name!r} of {document.path}, which has Flink."
            parts.append(Inputs(notes=(note,)))
        else:
            only_for_flink.append(name)
            parts.append(parsed(holders[name]))
    own_name = canonicalize_name(document.data.get("project", {}).get("name", ""))
    for name in queue:  # It grows while it is read: one extra may ask for another.
        if name not in offered:
            raise UsageError(
                f"{document.path} has no extra or group {name!r}.",
                f"It has {', '.join(offered) or 'none'}.",
            )
        part = parsed(offered[name])
        own = [r for r in part.requirements if name_of(r) == own_name]
        queue += sorted({canonicalize_name(e) for r in own for e in r.extras} - set(queue))
        others = tuple(r for r in part.requirements if r not in own)
        parts.append(replace(part, requirements=others))
    return [*queue, *only_for_flink], model.merged(parts)


def _flink_in(lines: Iterable[str]) -> tuple[str, ...]:
    return tuple(
        line for line in lines if canonicalize_name(markers.name_in_line(line)) == "apache-flink"
    )


def _python_version_file(folder: Path) -> Inputs:
    path = folder / ".python-version"
    found = re.match(r"\D*(3\.\d+(\.\d+)?)", model.read_text(path)) if path.is_file() else None
    return Inputs(python_hints=(found[1],), files=(path,)) if found else Inputs()

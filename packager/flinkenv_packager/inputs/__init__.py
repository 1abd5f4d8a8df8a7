"""Reads requirements and dependency files, in the forms in which people keep them.

Whatever changes what gets installed is honoured, or refused by name.
"""

import importlib
import os
import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

from flinkenv_core.errors import UsageError
from flinkenv_core.install.index_settings import pip_option
from flinkenv_core.install.markers import name_of
from flinkenv_core.system.redact import hosts_only
from flinkenv_packager.inputs import model, requirements_txt
from flinkenv_packager.inputs.model import Inputs

__all__ = ["Inputs", "file_in", "read"]

# A tool's lock is read through the file beside it that says what the project asks for.
_MANIFESTS = {
    **dict.fromkeys(("uv.lock", "poetry.lock", "pdm.lock"), "pyproject.toml"),
    "Pipfile.lock": "Pipfile",
    "pixi.lock": "pixi.toml",
}
# In a project's folder, the first of these that declares dependencies.
_IN_A_FOLDER = (
    *("uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock", "pylock.toml", "requirements.txt"),
    *("environment.yml", "environment.yaml", "pixi.toml", "pyproject.toml", "Pipfile"),
    *("setup.py", "setup.cfg", "requirements.in", "Dockerfile", "Containerfile"),
)
_DECLARES = re.compile(r"(?m)^\s*\[+(project|tool\.(poetry|pixi)|dependency-groups)\b")
_UV_LISTS = {"UV_OVERRIDE": "override-dependencies", "UV_EXCLUDE": "exclude-dependencies"}
_DOCKERFILE = re.compile(r"(.*[._-])?(docker|container)file([._-].*)?", re.IGNORECASE)


def read(
    files: Iterable[Path] = (),
    requirements: Iterable[str] = (),
    extras: Collection[str] = (),
    replacements: Iterable[str] = (),
) -> Inputs:
    """Nothing is resolved or installed. Raises UsageError for what cannot be read."""
    given = list(files)
    typed = tuple(requirements)
    files = [file_in(path) if path.is_dir() else path for path in given]
    if extras and not any(_has_extras(path) for path in files):
        raise UsageError("--extra chooses from a project's extras.", "Pass its file with -r.")
    replacements = tuple(replacements)
    words = [*typed, *(f"--extra={name}" for name in extras)]
    words += [f"--replace={line}" for line in replacements]
    parts = [Inputs(given=tuple(given), typed=tuple(words))]
    for named, path in zip(given, files, strict=True):
        notes = (_choice_of(path),) if named != path else ()
        parts += [model.was_read(path), Inputs(notes=notes), _read_file(path, extras)]
    parts += [model.requirement(text, "The command line", Path()) for text in typed]
    return _replaced(model.merged([*parts, _from_the_environment()]), replacements)


def file_in(folder: Path) -> Path:
    found = _files_in(folder)
    if not found:
        raise UsageError(
            f"{folder} has no dependency file.",
            f"Name yours, or add one of {', '.join(_IN_A_FOLDER)}.",
        )
    # conda's file adds the Python to a requirements.txt that it includes.
    of_conda = [path for path in found if path.name.startswith("environment.")]
    return next((path for path in of_conda if found[0].name in model.read_text(path)), found[0])


def _files_in(folder: Path) -> list[Path]:
    present = [folder / name for name in _IN_A_FOLDER if (folder / name).is_file()]
    return [path for path in present if path.name != "pyproject.toml" or _declares(path)]


def _choice_of(path: Path) -> str:
    read = (path.name, _MANIFESTS.get(path.name))
    others = [other.name for other in _files_in(path.parent) if other.name not in read]
    return f"Reading {path}" + (f"; also there: {', '.join(others)}" if others else "")


def _from_the_environment() -> Inputs:
    """The files that pip and uv apply to every installation."""
    parts = []
    for name in [*pip_option("constraint").split(), *os.environ.get("UV_CONSTRAINT", "").split()]:
        parts.append(requirements_txt.as_constraints(name, "The installers' settings"))
        parts.append(Inputs(notes=(f"Applying {hosts_only(name)}, as pip's or uv's settings ask",)))
    for variable, key in _UV_LISTS.items():
        for name in os.environ.get(variable, "").split():
            lines = [str(line) for line in requirements_txt.read(Path(name)).requirements]
            note = f"Applying {name}, as {variable} asks"
            parts.append(Inputs(uv_settings=({key: lines},), notes=(note,)))
    return model.merged(parts)


def _declares(pyproject: Path) -> bool:
    return bool(_DECLARES.search(model.read_text(pyproject)))


def _has_extras(path: Path) -> bool:
    return path.suffix.lower() in (".toml", ".lock", ".py", ".cfg") or path.name == "Pipfile"


def _read_file(path: Path, extras: Collection[str]) -> Inputs:
    if path.name.endswith(".lock.json"):
        raise UsageError(f"{path} is a lock of flinkenv's.", "Pass it with --lock.")
    os.stat(path)
    if path.name in _MANIFESTS:
        path = _manifest_beside(path)
    if not (reader := _reader_of(path)):
        return requirements_txt.read(path)
    try:
        # Each has its own libraries, which are slow to import.
        found: Inputs = importlib.import_module(f"{__name__}.{reader}").read(path, extras)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise UsageError(
            f"The dependencies in {path} cannot be read: {hosts_only(str(error))}.",
            "Correct them, or export a requirements.txt and pass that.",
        ) from None
    return model.merged([model.was_read(path), found])


def _manifest_beside(lock: Path) -> Path:
    for name in (_MANIFESTS[lock.name], "pyproject.toml" if lock.name == "pixi.lock" else ""):
        if (lock.parent / name).is_file():
            return lock.parent / name
    if lock.name == "Pipfile.lock":  # It is whole by itself.
        return lock
    raise UsageError(
        f"{lock} does not say what the project asks for, and {_MANIFESTS[lock.name]} is not there.",
        "Put that file beside it.",
    )


def _reader_of(path: Path) -> str:
    suffix = path.suffix.lower()
    if path.name in ("Pipfile", "Pipfile.lock"):
        return "pipenv"
    if path.name in ("setup.py", "setup.cfg"):
        return "setuptools_project"
    if suffix in (".yml", ".yaml"):
        return "conda_environment"
    if suffix == ".toml":
        return "pixi" if path.name == "pixi.toml" else "pyproject"
    is_dockerfile = _DOCKERFILE.fullmatch(path.name) and suffix not in (".txt", ".in")
    return "dockerfile" if is_dockerfile else ""


def _replaced(found: Inputs, replacements: Iterable[str]) -> Inputs:
    """Each of `replacements` takes the place of all that the files say of its package's version."""
    given = [model.requirement(text, "--replace", Path()) for text in replacements]
    new = model.merged({tuple(map(name_of, one.requirements)): one for one in given}.values())
    names = set(map(name_of, new.requirements))
    kept = replace(
        found,
        requirements=tuple(r for r in found.requirements if name_of(r) not in names),
        constraints=tuple(r for r in found.constraints if name_of(r) not in names),
        hashes=tuple(pair for pair in found.hashes if name_of(pair[0]) not in names),
        locked=tuple(pin for pin in found.locked if pin.name not in names),
        origins=tuple(pair for pair in found.origins if pair[0] not in names),
    )
    return model.merged([kept, new])

"""Reads requirements and dependency files, in the forms in which people keep them."""

from collections.abc import Collection, Iterable
from pathlib import Path

from flinkenv_matrix.errors import UsageError
from flinkenv_matrix.settings import parse_toml
from flinkenv_packager.inputs import model, requirements_txt
from flinkenv_packager.inputs.model import Inputs

__all__ = ["Inputs", "read"]

_EXPORTS = {
    "uv.lock": "uv export --no-dev -o requirements.txt",
    "poetry.lock": "poetry export -o requirements.txt",
    "pdm.lock": "pdm export -o requirements.txt",
    "Pipfile": "pipenv requirements > requirements.txt",
    "Pipfile.lock": "pipenv requirements > requirements.txt",
}


def read(
    files: Iterable[Path] = (), requirements: Iterable[str] = (), extras: Collection[str] = ()
) -> Inputs:
    """Nothing is resolved, fetched or run. Raises UsageError for what cannot be read."""
    files = list(files)
    if extras and not any(path.suffix.lower() == ".toml" for path in files):
        raise UsageError("--extra chooses from a pyproject.toml.", "Pass one with -r.")
    given = [model.requirement(text, "The command line", Path()) for text in requirements]
    parts = [_read_file(path, extras) for path in files]
    return model.merged([*map(model.was_read, files), *parts, *given])


def _read_file(path: Path, extras: Collection[str]) -> Inputs:
    if path.name in _EXPORTS:
        raise UsageError(
            f"{path} is in its own tool's format.",
            f"Run `{_EXPORTS[path.name]}`, and pass that file.",
        )
    if path.is_dir() or path.name in ("setup.py", "setup.cfg"):
        raise UsageError(
            f"{path} is not a dependency file.",
            "Name the file, or pass the project's folder as a requirement, without -r.",
        )
    if path.name.endswith(".lock.json"):
        raise UsageError(f"{path} is a lock of flinkenv's.", "Pass it with --lock.")
    if path.suffix.lower() in (".yml", ".yaml"):
        from flinkenv_packager.inputs import conda_environment  # PyYAML is slow to import.

        return conda_environment.read(path)
    if path.suffix.lower() == ".toml":
        return _read_toml(path, extras)
    return requirements_txt.read(path)


def _read_toml(path: Path, extras: Collection[str]) -> Inputs:
    from flinkenv_packager.inputs import pylock, pyproject

    document = parse_toml(model.read_text(path), path)
    try:
        parse = pylock.parse if "lock-version" in document else pyproject.parse
        return parse(document, path, extras)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise UsageError(
            f"The dependencies in {path} cannot be read: {error}.",
            "Correct them, or export a requirements.txt and pass that.",
        ) from None

"""The command, manifest or snippet that deploys an artifact, right for its Flink version."""

import shlex
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from flinkenv_core.errors import UsageError
from flinkenv_packager.artifact.formats import ARCHIVES, Format
from flinkenv_packager.artifact.image_names import BuiltImage, require_reference
from flinkenv_packager.artifact.manifest import AWS_PROPERTY_GROUP, Manifest
from flinkenv_packager.artifact.model import Artifact, described_by, image_described_by
from flinkenv_packager.recipes import application, session
from flinkenv_packager.recipes.parts import Deployment, flink_path

Destination = Literal["standalone", "yarn", "kubernetes", "operator", "sql", "python", "aws"]

DEFAULT_JOB = "job.py"
DEFAULT_IMAGE = "my-flink-job:1"


def recipe(
    artifact: Artifact, target: Destination, job: Path | None = None, image: str = ""
) -> str:
    """`image` names the image that holds an archive, for Kubernetes. Raises UsageError if this
    artifact cannot be deployed that way."""
    if target not in _RECIPES:
        raise UsageError(f"There is no recipe for {target!r}.", f"Use {', '.join(_RECIPES)}.")
    write, formats, since = _RECIPES[target]
    if artifact.format not in formats:
        fitting = [name for name, other in _RECIPES.items() if artifact.format in other.formats]
        raise UsageError(
            f"There is no {target} recipe for the {artifact.format} format.",
            f"Build with --format {formats[0]}, or choose --for {', '.join(fitting)}.",
        )
    if not artifact.release.at_least(since):
        raise UsageError(
            f"Python jobs need Flink {since} or later for {target}; "
            f"the artifact is for {artifact.release.version}.",
            "Use --for standalone, which also submits to a session on YARN or Kubernetes.",
        )
    if target != "aws" and artifact.format is not Format.IMAGE:
        # Some recipes copy the artifact, so only its own name reaches Flink.
        is_copied = target in ("yarn", "kubernetes", "operator")
        flink_path(Path(artifact.path.name) if is_copied else artifact.path)
    if job and job.suffix != (suffix := ".sql" if target == "sql" else ".py"):
        raise UsageError(f"Flink takes a {suffix} file here, and {job} is none.", "Rename it.")
    if target == "standalone" and artifact.format is Format.IMAGE:
        write = application.docker_run
    tag = (
        artifact.location
        if artifact.format is Format.IMAGE
        else require_reference(image or DEFAULT_IMAGE)
    )
    return write(Deployment(artifact, job or Path("" if target == "sql" else DEFAULT_JOB), tag))


def usage(path: Path, described: Manifest, job: Path | None = None) -> str:
    """What `build` prints: the `flink run` command, and the lines for Python code."""
    artifact = described_by(described, path)
    if artifact.format is Format.AWS:
        properties = "".join(f"\n  {k} = {v}" for k, v in described.runtime_properties.items())
        return f"Set these runtime properties, in the group {AWS_PROPERTY_GROUP}:{properties}"
    try:
        command = recipe(artifact, "standalone", job)
        code = recipe(artifact, "python")
    except UsageError as error:
        return str(error)
    return f"Submit a job with it:\n\n{command}\n\nOr, in the job's code:\n\n{code}"


def image_usage(image: BuiltImage, described: Manifest, state: str, lock_file: Path) -> str:
    """What `build` prints for an image."""
    lines = [f"Flink {described.flink}, Python {described.python}", f"lock    {lock_file}"]
    lines += [f"context {image.context}"] if image.context else []
    if image.added_bytes is None:
        command = shlex.join(["docker", "build", "--tag", image.tag, str(image.context)])
        return "\n".join([f"{image.tag}: not built yet", *lines, "", "Build it with:", "", command])
    job = Path(f"{described.modules[0]}.py") if len(described.modules) == 1 else None
    run = recipe(image_described_by(described, image.tag), "standalone", job)
    head = f"{image.tag}: {image.added_bytes / 1e6:.1f} MB over {image.base}, {state}"
    return "\n".join([head, *lines, "", "Run a job in application mode:", "", run])


class _Recipe(NamedTuple):
    write: Callable[[Deployment], str]
    formats: tuple[Format, ...]
    since: str  # The first Flink that runs Python that way.


_BESIDE_THE_CLIENT = (*ARCHIVES, Format.VENV, Format.WHEELHOUSE)
_RECIPES: Mapping[Destination, _Recipe] = {
    "standalone": _Recipe(session.standalone, (*_BESIDE_THE_CLIENT, Format.IMAGE), "1.11"),
    "yarn": _Recipe(application.yarn, (*ARCHIVES, Format.VENV), "1.15"),
    "kubernetes": _Recipe(application.kubernetes, (Format.IMAGE, *ARCHIVES), "1.12"),
    "operator": _Recipe(application.operator, (Format.IMAGE, *ARCHIVES), "1.15"),
    "sql": _Recipe(session.sql, _BESIDE_THE_CLIENT, "1.11"),
    "python": _Recipe(session.python, _BESIDE_THE_CLIENT, "1.11"),
    "aws": _Recipe(application.aws, (Format.AWS,), "1.11"),
}

"""Finds an artifact by its name: a path, or else a local image."""

import contextlib
from pathlib import Path

from flinkenv_core.errors import MachineError, UsageError
from flinkenv_packager.artifact.image_names import is_reference
from flinkenv_packager.artifact.layout import TAR_SUFFIXES
from flinkenv_packager.artifact.model import Artifact, image_described_by, read_artifact
lazy from flinkenv_packager.docker.base_image import manifest_in


def find_artifact(name: str | Path) -> Artifact:
    return read_artifact(name) if Path(name).exists() else _read_image(str(name))


def _read_image(name: str) -> Artifact:
    if is_reference(name) and not name.endswith((".zip", *TAR_SUFFIXES)):
        # Without a tag it is more likely a mistyped path, which is not Docker's fault.
        with contextlib.nullcontext() if ":" in name else contextlib.suppress(MachineError):
            if described := manifest_in(name):
                return image_described_by(described, name)
    raise UsageError(
        f"{name} does not exist.", "Give an artifact's path, or the name of a local Docker image."
    )

"""The folder that a Flink image is built from, with Docker or with any other builder."""

import contextlib
import re
import shutil
import tarfile
from dataclasses import dataclass
from pathlib import Path

from flinkenv_core.errors import UsageError
from flinkenv_core.system import files
from flinkenv_core.system.resources import shipped
from flinkenv_packager.artifact import manifest
from flinkenv_packager.artifact.image_names import require_reference
from flinkenv_packager.artifact.manifest import Manifest


@dataclass(frozen=True)
class ImageRequest:
    tag: str
    base: str = ""  # The official image of the Flink version, unless given.
    context: Path | None = None  # A folder to keep the build context in.


def image_request(tag: str, base: str, context: Path | None) -> ImageRequest:
    for name in filter(None, (tag, base)):
        require_reference(name)
    if "@" in tag:
        raise UsageError(f"{tag} names a digest, which cannot be chosen.", "Give NAME:TAG.")
    if context and context.exists() and not _is_ours(context):
        raise UsageError(
            f"{context} exists, and is no build context as flinkenv wrote it.",
            "Choose another folder.",
        )
    return ImageRequest(tag, base, context)


def write(folder: Path, archive: Path, described: Manifest, base: str) -> None:
    """Splits a finished tar.gz into two layers: the environment, and the user's own code."""
    folder.mkdir()
    dockerfile = _template().replace("ARG BASE_IMAGE\n", f"ARG BASE_IMAGE={base}\n")
    (folder / "Dockerfile").write_text(dockerfile, encoding="utf-8", newline="\n")
    with (
        tarfile.open(folder / "environment.tar", "w") as environment,
        tarfile.open(folder / "code.tar", "w") as code,
        tarfile.open(archive, "r:gz") as source,
    ):
        for member in source:
            layer = code if _changes_with_the_code(member.name, described) else environment
            layer.addfile(member, source.extractfile(member) if member.isreg() else None)


def move(written: Path, folder: Path) -> None:
    """Other files in `folder` stay. None of the three is replaced until all have arrived."""
    with contextlib.ExitStack() as on_success:
        for path in list(written.iterdir()):
            shutil.move(path, on_success.enter_context(files.replacing(folder / path.name)))


def _is_ours(folder: Path) -> bool:
    if not folder.is_dir():
        return False
    if (folder / "Dockerfile").is_file():  # An edit of the user's makes it theirs.
        found = (folder / "Dockerfile").read_text("utf-8", "replace")
        return re.sub(r"(?m)^(ARG BASE_IMAGE)=.*", r"\1", found) == _template()
    return not any(folder.iterdir())


def _changes_with_the_code(name: str, described: Manifest) -> bool:
    site = f"lib/python{described.python_minor}/site-packages/"
    top = re.split(r"[./]", name.removeprefix(site).removeprefix("__pycache__/"))[0]
    return name == manifest.NAME or (name.startswith(site) and top in described.modules)


def _template() -> str:
    return (shipped("images") / "flink.Dockerfile").read_text(encoding="utf-8")

"""What a finished artifact is, read from its manifest or, for anyone else's, from its names."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from flinkenv_core.errors import FindingError
from flinkenv_core.facts.releases import Release, release
from flinkenv_packager.artifact import manifest, reader
from flinkenv_packager.artifact.layout import layout_of, unpacking_fault
from flinkenv_packager.artifact.manifest import Manifest
from flinkenv_packager.artifact.reader import Member

Kind = Literal["archive", "venv", "wheelhouse", "aws", "image"]

TARGET = "env"  # The folder that Flink unpacks an archive into.
_KINDS: Mapping[str, Kind] = {"venv": "venv", "wheelhouse": "wheelhouse", "aws": "aws"}
_BUILD_IT = "Make one with `flinkenv build`; `flinkenv doctor` tells more about this one."


@dataclass(frozen=True)
class Artifact:
    location: str  # An absolute path, or an image's name.
    kind: Kind
    release: Release
    python: str  # The minor.
    packages: Mapping[str, str]
    interpreter: str = "bin/python"
    manifest: Manifest | None = None

    @property
    def path(self) -> Path:
        return Path(self.location)

    @property
    def modules(self) -> tuple[str, ...]:
        return self.manifest.modules if self.manifest else ()

    @property
    def importable(self) -> tuple[str, ...]:
        """The user's modules but for scripts, which importing would run."""
        scripts = self.manifest.scripts if self.manifest else ()
        return tuple(name for name in self.modules if name not in scripts)


def described_by(described: Manifest, path: Path) -> Artifact:
    kind = _KINDS.get(described.format, "archive")
    return _from_manifest(described, str(path.absolute()), kind)


def image_described_by(described: Manifest, name: str) -> Artifact:
    return _from_manifest(described, name, "image")


def read_artifact(name: str | Path) -> Artifact:
    """Checks every byte of an archive, and refuses one that is damaged or unsafe to unpack."""
    path = Path(name)
    if path.is_dir():
        if (path / manifest.NAME).is_file():
            return described_by(Manifest.from_json((path / manifest.NAME).read_bytes()), path)
        found = [*path.glob("bin/python*"), *path.glob("lib/python3*/site-packages/*-info")]
        names = [str(item.relative_to(path)) for item in found]
        return _from_names(path, "venv", {name: Member(name, "file") for name in names})
    archive = reader.read(path, keep=[manifest.NAME])
    if manifest.NAME in archive.kept and not _is_repacked(archive.kept[manifest.NAME]):
        artifact = described_by(Manifest.from_json(archive.kept[manifest.NAME]), path)
    else:
        artifact = _from_names(path, "archive", archive.members)
    if fault := unpacking_fault(path.name, archive.format, artifact.release.version):
        raise FindingError(*fault)
    return artifact


def _is_repacked(stored: bytes) -> bool:
    """Whether someone packed a folder of ours, which makes it an archive like anyone's."""
    return Manifest.from_json(stored).format in ("venv", "wheelhouse")


def _from_manifest(described: Manifest, location: str, kind: Kind) -> Artifact:
    flink, python = release(described.flink), described.python_minor
    return Artifact(location, kind, flink, python, described.packages, manifest=described)


def _from_names(path: Path, kind: Kind, members: Mapping[str, Member]) -> Artifact:
    layout = layout_of(members)
    if not layout.interpreter or layout.interpreter.endswith(".exe"):
        raise FindingError(f"{path} has no Linux interpreter (bin/python).", _BUILD_IT)
    if not layout.flink:
        raise FindingError(f"apache-flink is not installed in {path}.", _BUILD_IT)
    flink, location = release(layout.flink), str(path.absolute())
    return Artifact(location, kind, flink, layout.python, layout.packages, layout.interpreter)

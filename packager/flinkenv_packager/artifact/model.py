"""What a finished artifact is, read from its manifest or, for anyone else's, from its names."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from flinkenv_core.errors import FindingError
from flinkenv_core.facts.releases import Release, release
from flinkenv_packager.artifact import manifest, reader
from flinkenv_packager.artifact.formats import Format
from flinkenv_packager.artifact.layout import layout_of, unpacking_fault
from flinkenv_packager.artifact.manifest import Manifest
from flinkenv_packager.artifact.reader import ArchiveMember

UNPACKED_FOLDER = "env"  # The folder that Flink unpacks an archive into.
_BUILD_IT = "Make one with `flinkenv build`; `flinkenv doctor` tells more about this one."


@dataclass(frozen=True)
class Artifact:
    location: str  # An absolute path, or an image's name.
    format: Format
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
    return _from_manifest(described, str(path.absolute()), described.format)


def image_described_by(described: Manifest, name: str) -> Artifact:
    return _from_manifest(described, name, Format.IMAGE)


def read_artifact(name: str | Path) -> Artifact:
    """Checks every byte of an archive, and refuses one that is damaged or unsafe to unpack."""
    path = Path(name)
    if path.is_dir():
        if (path / manifest.NAME).is_file():
            return described_by(Manifest.from_json((path / manifest.NAME).read_bytes()), path)
        found = [*path.glob("bin/python*"), *path.glob("lib/python3*/site-packages/*-info")]
        names = [str(item.relative_to(path)) for item in found]
        return _from_names(path, Format.VENV, {name: ArchiveMember(name, "file") for name in names})
    archive = reader.read(path, keep=[manifest.NAME])
    if manifest.NAME in archive.kept and not _is_repacked(archive.kept[manifest.NAME]):
        artifact = described_by(Manifest.from_json(archive.kept[manifest.NAME]), path)
    else:
        artifact = _from_names(
            path, Format.ZIP if archive.format == "zip" else Format.TAR_GZ, archive.members
        )
    if fault := unpacking_fault(path.name, archive.format, artifact.release.version):
        raise FindingError(*fault)
    return artifact


def _is_repacked(stored: bytes) -> bool:
    """Whether someone packed a folder of ours, which makes it an archive like anyone's."""
    return Manifest.from_json(stored).format.is_folder


def _from_manifest(described: Manifest, location: str, format_: Format) -> Artifact:
    flink = release(described.flink)
    python = described.python_minor
    return Artifact(location, format_, flink, python, described.packages, manifest=described)


def _from_names(path: Path, format_: Format, members: Mapping[str, ArchiveMember]) -> Artifact:
    layout = layout_of(members)
    if not layout.interpreter or layout.interpreter.endswith(".exe"):
        raise FindingError(f"{path} has no Linux interpreter (bin/python).", _BUILD_IT)
    if not layout.flink:
        raise FindingError(f"apache-flink is not installed in {path}.", _BUILD_IT)
    flink = release(layout.flink)
    location = str(path.absolute())
    return Artifact(location, format_, flink, layout.python, layout.packages, layout.interpreter)

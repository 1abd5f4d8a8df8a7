"""Turns a local wheel, source archive or project folder into a cached wheel named by its hash."""

import logging
import shutil
import zipfile
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from flinkenv_core.errors import InstallError, UsageError
from flinkenv_core.install import distributions, uv
from flinkenv_core.install.index_settings import IndexSettings
from flinkenv_core.install.metadata import Metadata
from flinkenv_core.install.resolver import Pin
from flinkenv_core.system import cache
from flinkenv_core.system.files import sha256_of
from flinkenv_packager.artifact.layout import is_environment
from flinkenv_packager.locking import indexes

log = logging.getLogger("flinkenv")


@dataclass(frozen=True)
class LocalWheel:
    source: Path
    pin: Pin  # Its `direct` lies in `entry`.
    entry: cache.Entry

    @property
    def path(self) -> Path:
        return next(self.entry.path.glob("*.whl"))

    @property
    def metadata(self) -> Metadata:
        with zipfile.ZipFile(self.path) as content:
            name = next(n for n in content.namelist() if n.endswith(".dist-info/METADATA"))
            return Metadata(content.read(name))


def wheel_of(source: Path, python: Path, settings: IndexSettings, builder: str = "") -> LocalWheel:
    """`python` is the interpreter that builds it."""
    with cache.scratch() as work:
        (work / "builder.txt").write_text(builder)
        wheel = source if source.suffix == ".whl" else _build(source, python, settings, work)
        try:
            name, version, _, _ = parse_wheel_filename(wheel.name)
        except InvalidWheelFilename as error:
            raise UsageError(f"{error}.", "Give the wheel its original name.") from None
        sha256 = sha256_of(wheel)

        def keep(folder: Path) -> None:
            shutil.copyfile(wheel, folder / wheel.name)

        entry = cache.entry("wheels", f"{name}-{sha256[:16]}", keep)
    address = (entry.path / wheel.name).as_uri()
    return LocalWheel(source, Pin(name, str(version), (f"sha256:{sha256}",), address), entry)


def _build(source: Path, python: Path, settings: IndexSettings, work: Path) -> Path:
    log.info("Building a wheel of %s", source.name)
    project = _copy(source, work / "project") if source.is_dir() else source
    arguments = ["build", "--wheel", str(project), "--out-dir=built", "--no-sources"]
    arguments += [f"--python={python}", "--build-constraints=builder.txt"]
    # uv would look for settings beside the project, and not here.
    uv.write_settings(work, settings.for_pins())
    arguments += ["--config-file=uv.toml"] if settings.table else []
    done = indexes.run_uv(arguments, work, settings, distributions.build_variables())
    if not done.ok:
        raise InstallError(
            f"No wheel can be built of {source}: {' '.join(done.output.split())[-400:]}",
            "Mend the project until `pip wheel` builds it, or ship its modules with --include.",
            log=done.output,
        )
    built = next((work / "built").glob("*.whl"))
    # Back ends keep the umask and the file system's order, which must not reach the hash.
    with zipfile.ZipFile(built) as old, zipfile.ZipFile(work / built.name, "w") as new:
        for member in sorted(old.infolist(), key=lambda member: member.filename):
            fixed = zipfile.ZipInfo(member.filename)
            fixed.file_size = member.file_size
            fixed.external_attr = (
                0o100755 if member.external_attr >> 16 & 0o100 else 0o100644
            ) << 16
            if not member.is_dir():
                with old.open(member) as reader, new.open(fixed, "w") as writer:
                    shutil.copyfileobj(reader, writer)
    return work / built.name


def _copy(project: Path, copy: Path) -> Path:
    """A build in place would litter the project, and pick up what earlier builds left there."""

    def leftovers(folder: str, names: list[str]) -> list[str]:
        at_top = (".git", ".tox", ".nox", "build", "dist") if Path(folder) == project else ()
        return [
            name
            for name in names
            if name in (*at_top, "__pycache__")
            or name.endswith(".egg-info")
            or is_environment(Path(folder, name))
            or Path(folder, name) == cache.cache_dir()
        ]

    shutil.copytree(project, copy, ignore=leftovers, ignore_dangling_symlinks=True)
    if not any((copy / name).exists() for name in ("pyproject.toml", "setup.py")):
        (copy / "pyproject.toml").touch()  # uv needs one, even where setup.cfg says it all.
    if (project / ".git").exists():  # For back ends that take the version from a tag.
        (copy / ".git").symlink_to(project / ".git")
    return copy

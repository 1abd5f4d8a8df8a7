"""A Flink distribution made from the jars and scripts in the PyPI packages."""

import logging
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from flinkenv_core.facts.releases import Release
from flinkenv_core.install import conda, distributions, resolver
from flinkenv_core.system import cache
from flinkenv_core.system.files import link_or_copy

log = logging.getLogger("flinkenv")

_PACKAGE = f"{distributions.SITE}pyflink/"
_FOLDERS = tuple(f"{_PACKAGE}{name}/" for name in ("bin", "conf", "lib", "opt"))


@dataclass(frozen=True)
class FlinkHome:
    release: Release
    entry: cache.Entry

    @property
    def path(self) -> Path:
        return self.entry.path / "flink"

    def write_configuration(self, folder: Path, settings: Mapping[str, object]) -> None:
        """The shipped configuration, which has the flags that Java 17 needs, then `settings`."""
        shutil.copytree(self.path / "conf", folder)
        legacy = folder / "flink-conf.yaml"
        with open(legacy if legacy.exists() else folder / "config.yaml", "a") as file:
            file.write("\n" + as_properties(settings))


def as_properties(settings: Mapping[str, object]) -> str:
    return "".join(f"{key}: {value}\n" for key, value in settings.items())


def flink_home(release: Release, python: str = "") -> FlinkHome:
    """`python` only picks the wheel: name one that is cached already, to save a download."""

    def build(folder: Path) -> None:
        log.info("Assembling Flink %s from its Python packages", release.version)
        minor = python if python in release.pythons else release.default_python
        interpreter = conda.interpreter(minor)
        request = resolver.ResolveRequest(interpreter, (f"apache-flink=={release.version}",))
        # With their hashes, these are the entries that cells use.
        pins = [
            p for p in resolver.resolve_today(request).pins if p.name.startswith("apache-flink")
        ]
        members = distributions.fetch_all(pins, interpreter)
        for name, owner in distributions.merge(members).items():
            if name.startswith(_FOLDERS):
                inside = f"flink/{name.removeprefix(_PACKAGE)}"
                _place(owner.root / name, folder / inside)
        for empty in ("plugins", "log"):
            (folder / "flink" / empty).mkdir()

    return FlinkHome(release, cache.entry("flink", release.version, build))


def _place(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.suffix == ".jar":
        link_or_copy(source, target)
    else:
        # Some wheels lack the scripts' execute bits, and a hard link would share its mode.
        shutil.copyfile(source, target)
        target.chmod(0o755 if target.parent.name == "bin" else 0o644)

"""Puts the environment to measure on disk. A cell and an artifact then run in the same way."""

import contextlib
import logging
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from flinkenv_core.errors import UsageError
from flinkenv_core.facts.releases import Release, release
from flinkenv_core.flink import job_env
from flinkenv_core.install import conda, distributions
from flinkenv_core.install.conda import Jdk
from flinkenv_core.install.venv import assemble, keep_bytecode
from flinkenv_core.system import cache
from flinkenv_matrix.model.cell import Cell
from flinkenv_matrix.model.result import AXIS_PACKAGES
from flinkenv_matrix.run import choose_pins
from flinkenv_packager.artifact.formats import Format
from flinkenv_packager.cluster import staging
from flinkenv_packager.cluster.flink_home import flink_home
from flinkenv_packager.docker import lookup

log = logging.getLogger("flinkenv")

# The first with both kinds of UDAF in a stream, and with a clock for each row.
OLDEST_FLINK = "1.13"


@dataclass(frozen=True)
class Measured:
    release: Release
    python_version: str
    packages: Mapping[str, str]
    executable: Path
    jdk: Jdk
    work: Path
    flink_home: Path

    @property
    def versions(self) -> dict[str, str]:
        axes = {name: self.packages.get(name, "") for name in AXIS_PACKAGES}
        flink = self.release.version
        java = self.jdk.version
        return {"flink": flink, "python": self.python_version, **axes, "java": java}

    @property
    def variables(self) -> dict[str, str]:
        """Unlike a cell's JVM, this one keeps its optimising compiler and default collector."""
        return job_env.for_script(self.executable, self.jdk, self.work, FLINK_HOME=self.flink_home)


@contextlib.contextmanager
def of_cell(cell: Cell) -> Iterator[Measured]:
    """The plain installation that `flinkenv test` makes of these versions."""
    flink = _measurable(release(cell.flink))
    python = conda.interpreter(flink.require_python(cell.python))
    resolution = choose_pins.choose(cell, python)
    members = distributions.fetch_all(resolution.pins, python)
    with cache.scratch() as work:
        env = assemble(work / "env", python, members)
        jdk = conda.jdk(cell.java)
        home = env.site_packages / "pyflink"
        yield Measured(flink, python.version, resolution.versions, env.python, jdk, work, home)
        keep_bytecode(env)


@contextlib.contextmanager
def of_artifact(path: Path, java: str = "") -> Iterator[Measured]:
    """An archive is unpacked once, since Flink's own unpacking is part of start-up."""
    found = lookup.find_artifact(path)
    if not (found.format.is_archive or found.format is Format.VENV):
        raise UsageError(
            f"{path} is in the {found.format} format, whose interpreter cannot be run here.",
            "Give a zip, a tar.gz or a venv, or name the versions with --flink and --python.",
        )
    home = flink_home(_measurable(found.release), found.python)
    jdk = conda.jdk(java or found.release.default_java)
    with cache.scratch() as work:
        # Flink's scripts leave paths unquoted, and either of these may hold a space.
        (work / "flink").symlink_to(home.path)
        if found.format is Format.VENV:
            (work / "env").symlink_to(found.path)
        else:
            log.info("Unpacking %s", path)
            staging.unpack(found.path, work / "env")
        executable = work / "env" / found.interpreter
        if not os.access(executable, os.X_OK):
            raise UsageError(
                f"{found.interpreter} of {path} cannot be run.", "`flinkenv doctor` tells why."
            )
        python = found.manifest.python if found.manifest else found.python
        yield Measured(found.release, python, found.packages, executable, jdk, work, work / "flink")


def _measurable(flink: Release) -> Release:
    if not flink.at_least(OLDEST_FLINK):
        raise UsageError(
            f"Flink {flink.version} lacks some of what the benchmark runs.",
            f"Use Flink {OLDEST_FLINK} or later.",
        )
    return flink

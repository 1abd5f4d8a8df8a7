"""Finds the faults of an interpreter, a venv, a dependency file or anyone's archive."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from flinkenv_core.errors import UsageError
from flinkenv_core.facts.platform import MACHINES
from flinkenv_core.facts.versions import minor_of
from flinkenv_matrix.model import result, store
from flinkenv_matrix.model.cell import cross
from flinkenv_packager import inputs
from flinkenv_packager.artifact import reader
from flinkenv_packager.artifact.layout import TAR_SUFFIXES
from flinkenv_packager.doctor import archive, installed, versions
from flinkenv_packager.doctor.report import ClusterFacts, Finding, Report
lazy from flinkenv_packager.doctor import dependency_file

__all__ = ["ClusterFacts", "Finding", "Report", "examine"]

_INTERPRETER = re.compile(r"(python|pypy)[\d.]*[mt]?")


def examine(path: Path, target: ClusterFacts, own_results: Sequence[result.Result] = ()) -> Report:
    """Only an interpreter, or a venv's, is ever run. `own_results` go over the published ones."""
    _check(target)
    path = _subject_in(path) if path.is_dir() else path
    if _INTERPRETER.fullmatch(path.name) and os.path.lexists(path):
        report = installed.examine(path, target)
    elif path.name.lower().endswith((".zip", *TAR_SUFFIXES)) or _is_archive(path):
        report = archive.examine(path, target)
    else:
        report = dependency_file.examine(path, target)
    flink = versions.release_of(report.packages.get("apache-flink", ""))
    published = store.published([flink.line]) if flink else []
    return versions.judged(report, target, store.merge([*published, *own_results]))


def _is_archive(path: Path) -> bool:
    # Looking into a pipe, as in `doctor <(pip freeze)`, would use up its first lines.
    return path.is_file() and reader.format_of(path) is not None


def _subject_in(folder: Path) -> Path:
    for name in ("bin/python", "bin/python3"):
        if os.path.lexists(folder / name):
            return folder / name
    if (folder / "Scripts" / "python.exe").exists():
        raise UsageError(
            f"{folder} is a Windows environment, and Flink's workers run on Linux.",
            "Check its dependency file instead, and make an archive with `flinkenv build`.",
        )
    return inputs.file_in(folder)


def _check(target: ClusterFacts) -> None:
    given = [[value] if value else [] for value in (minor_of(target.python), target.java)]
    cross([target.flink or "1.20"], python=given[0], java=given[1])
    if target.glibc and not re.fullmatch(r"2\.\d+", target.glibc, re.ASCII):
        raise UsageError(
            f"{target.glibc!r} is not a glibc version.", "`ldd --version` prints it, such as 2.28."
        )
    if target.machine not in ("", *MACHINES):
        raise UsageError(f"Flink does not run on {target.machine!r}.", "Use x86_64 or aarch64.")

"""Flink's Python options for an artifact. Verification runs the same ones that recipes print."""

import posixpath
from collections.abc import Mapping

from flinkenv_core.facts.releases import Release
from flinkenv_packager.artifact.formats import Format
from flinkenv_packager.artifact.manifest import WHEELHOUSE_REQUIREMENTS, WHEELHOUSE_WHEELS
from flinkenv_packager.artifact.model import UNPACKED_FOLDER, Artifact

ARCHIVES = "python.archives"
FILES = "python.files"
REQUIREMENTS = "python.requirements"
WORKER = "python.executable"
CLIENT = "python.client.executable"
_FLAGS = {
    ARCHIVES: "-pyarch",
    FILES: "-pyfs",
    REQUIREMENTS: "-pyreq",
    WORKER: "-pyexec",
    CLIENT: "-pyclientexec",
}


def options(artifact: Artifact, location: str) -> dict[str, str]:
    """`location` is the artifact's path as the driver sees it. Images and aws zips take none."""
    if artifact.format.is_archive:
        python = f"{UNPACKED_FOLDER}/{artifact.interpreter}"
        return {ARCHIVES: f"{location}#{UNPACKED_FOLDER}", WORKER: python, CLIENT: python}
    if artifact.format is Format.VENV:
        return dict.fromkeys((WORKER, CLIENT), f"{location}/{artifact.interpreter}")
    if artifact.format is Format.WHEELHOUSE:
        return {
            REQUIREMENTS: f"{location}/{WHEELHOUSE_REQUIREMENTS}#{location}/{WHEELHOUSE_WHEELS}"
        }
    return {}


def stored_options(artifact: Artifact, location: str) -> dict[str, str]:
    """For application mode, where options pass through flink-conf.yaml and `#` starts a comment.

    With no target, Flink unpacks an archive into a folder of the archive's name.
    """
    if not artifact.format.is_archive:
        return options(artifact, location)
    python = f"{posixpath.basename(location)}/{artifact.interpreter}"
    return {ARCHIVES: location, WORKER: python, CLIENT: python}


def client_unpacks(release: Release) -> bool:
    """Before 1.14 the client's interpreter has to be on disk already, and has no flag."""
    return release.at_least("1.14")


def wheelhouse_needs(release: Release) -> tuple[str, ...]:
    """What the nodes' Python must have, besides PyFlink and pip.

    Before 1.17 Flink asks pkg_resources for pip's version, and takes its warning for the answer.
    """
    return () if release.at_least("1.17") else ("setuptools<67.5",)


def as_command_line(
    chosen: Mapping[str, str], release: Release
) -> tuple[list[tuple[str, str]], dict[str, str]]:
    """The flags with their values, and the variables that stand in for missing flags."""
    by_variable = CLIENT in chosen and not client_unpacks(release)
    flags = [(_FLAGS[k], value) for k, value in chosen.items() if not (by_variable and k == CLIENT)]
    return flags, {"PYFLINK_CLIENT_EXECUTABLE": chosen[CLIENT]} if by_variable else {}

"""Puts on disk what a client needs beside the artifact, for the formats that are not enough."""

import os
from pathlib import Path

from flinkenv_core.facts.releases import release
from flinkenv_core.install import conda, distributions, resolver, venv
from flinkenv_core.install.venv import Environment
from flinkenv_packager.artifact import reader
from flinkenv_packager.artifact.flink_options import wheelhouse_needs
from flinkenv_packager.artifact.formats import Format
from flinkenv_packager.artifact.manifest import Manifest
from flinkenv_packager.artifact.reader import ArchiveMember, Content


def unpack(archive: Path, folder: Path) -> Path:
    """Keeps modes and links. The reader refuses whatever could lead outside `folder`."""

    def write(member: ArchiveMember, content: Content) -> None:
        (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
        with open(folder / member.name, "wb") as file:
            file.writelines(content)
        (folder / member.name).chmod(0o755 if member.mode & 0o100 else 0o644)

    # Links come last, so that nothing is written through one.
    members = reader.read(archive, visit=write).members
    files = {name for name, member in members.items() if member.kind == "file"}
    for member in members.values():
        if member.kind == "hardlink" and member.link in files:
            (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / member.name).unlink(missing_ok=True)
            (folder / member.name).hardlink_to(folder / member.link)
        elif member.kind == "symlink" and not os.path.lexists(folder / member.name):
            (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / member.name).symlink_to(member.link)
    return folder


def plain_runtime(described: Manifest, folder: Path) -> Environment:
    """The Python that a wheelhouse or an aws zip expects: PyFlink, and nothing that it ships."""
    python = conda.interpreter(described.python_minor, described.platform, described.interpreter)
    pins = [p for p in described.pins if p.name in described.runtime and p.name != resolver.JARS]
    if described.format is Format.WHEELHOUSE:
        wanted = ("pip", *wheelhouse_needs(release(described.flink)))
        installers = resolver.resolve_today(resolver.ResolveRequest(python, wanted)).pins
        pins = list({pin.name: pin for pin in (*pins, *installers)}.values())
    return venv.assemble(folder, python, distributions.fetch_all(pins, python))

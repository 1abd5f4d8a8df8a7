"""Checks an archive as Flink would unpack it, without unpacking or running anything."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from flinkenv_core.facts.versions import numbers
from flinkenv_packager.artifact import manifest, reader
from flinkenv_packager.artifact.formats import MAX_BLOB_BYTES
from flinkenv_packager.artifact.layout import EnvironmentPaths, layout_of, unpacking_fault
from flinkenv_packager.artifact.manifest import Manifest
from flinkenv_packager.artifact.reader import Archive, ArchiveMember, follow
from flinkenv_packager.doctor import binaries, packages
from flinkenv_packager.doctor.contents import Gathered
from flinkenv_packager.doctor.report import (
    ClusterFacts,
    Finding,
    Report,
    known,
    listed,
    spaced_path,
)

_RUNNER = "pyflink/bin/pyflink-udf-runner.sh"
_BUILD = "Make an archive that has its own Python: `flinkenv build`."


def examine(path: Path, target: ClusterFacts) -> Report:
    contents = Gathered()
    archive = reader.read(path, visit=contents.visit)
    layout = layout_of(archive.members)
    stored = contents.texts.get(manifest.NAME)
    ours = Manifest.from_json(stored) if stored else None
    if ours:
        glibc = target.glibc or ours.glibc
        machine = target.machine or ours.machine
        target = replace(target, glibc=glibc, machine=machine)
    versions = ours.packages if ours else {}
    versions |= packages.versions_of(layout, contents.texts)
    flink = versions.get("apache-flink", "")
    python = ours.python if ours else layout.python
    program = follow(archive.members, layout.interpreter) or ""

    findings = [*_check_container(archive, target.flink or flink)]
    findings += binaries.check_platform(contents, program, target)
    # AWS brings the interpreter and PyFlink, and takes only what a job adds to them.
    if ours is None or ours.format.has_interpreter:
        findings += _check_self_contained(archive.members, layout, contents)
        findings += _check_start(archive.members, layout)
        findings += packages.check(layout, contents, python)
        findings += _check_moved_conda(archive.members, layout, contents)
        findings += _check_jars(archive.members, layout)
    findings += binaries.check_glibc(contents, flink, target)
    findings += binaries.check_libraries(
        contents, archive.members, ours.host_libraries if ours else (), target.machine
    )
    return Report("archive", findings, python, versions, interpreter=layout.interpreter)


def _check_container(archive: Archive, flink: str) -> Iterator[Finding]:
    if (size := archive.path.stat().st_size) > MAX_BLOB_BYTES:
        cause = (
            f"The archive has {size:,} bytes. Flink's blob server hands a TaskManager at most "
            f"{MAX_BLOB_BYTES:,} (2 GiB), so the job fails after it is submitted."
        )
        yield known("archive-over-2-gib", cause)
    if fault := unpacking_fault(archive.path.name, archive.format, flink):
        yield Finding("archive-unreadable", "error", *fault)
    if archive.duplicates and archive.format == "zip":
        cause = "The zip holds a name twice, and Flink stops unpacking at the second."
        fix = "Delete the zip, and pack it again."
        yield Finding("archive-duplicate-member", "error", cause, fix, listed(archive.duplicates))
    if set(archive.path.name) & set(" ,#"):
        cause = (
            f"Flink splits -pyarch at , and #, and cannot start Python from a folder with a "
            f"space, which it names after the archive: {archive.path.name!r}."
        )
        yield Finding("archive-name", "warning", cause, "Rename the archive.")
    foreign = [name for name in archive.members if not name.isascii()]
    if foreign and archive.format == "zip":
        cause = "Some names are not ASCII, and a JVM under LC_ALL=C fails to unpack them."
        yield known("archive-name-outside-locale", cause, listed(foreign), "warning")


def _check_self_contained(
    members: Mapping[str, ArchiveMember], layout: EnvironmentPaths, contents: Gathered
) -> Iterator[Finding]:
    def present(name: str) -> bool:
        return follow(members, name) in members

    missing = {}
    program = follow(members, layout.interpreter) or ""
    if not layout.interpreter:
        missing["an interpreter"] = "there is no bin/python"
    elif program not in members or members[program].kind != "file":
        missing["its interpreter"] = " -> ".join(_links_from(members, layout.interpreter))
    elif contents.systems.get(program) == "":
        missing["its interpreter"] = f"{program} is not a program; was a link packed as text?"
    library = f"{layout.root}lib/python{layout.python}"
    marks = [f"{library}/encodings/__init__.py", f"{library}/encodings/__init__.pyc"]
    marks += [f"{layout.root}lib/python{layout.python.replace('.', '')}.zip"]
    marks += [f"{layout.root}Lib/os.py", marks[0].replace("lib/python", "lib64/python")]
    if not any(map(present, marks)):
        missing["the standard library"] = f"there is no {library}/encodings"
    if found := contents.binaries.get(program):
        origin = posixpath.dirname(program) or "."
        searched = [f for f in found.runpath or found.rpath if re.match(r"\$\{?ORIGIN", f)]
        for needed in (name for name in found.needed if "libpython" in name):
            places = [needed] if "/" in needed else [f"{f}/{needed}" for f in searched]
            if not any(present(re.sub(r"^\$\{?ORIGIN\}?", lambda _: origin, p)) for p in places):
                missing[needed] = f"{program} looks for {needed} outside the archive"
    if missing:
        is_venv = f"{layout.root}pyvenv.cfg" in members
        why = " A venv only points to the Python that made it." if is_venv else ""
        cause = f"The archive is not self-contained: it lacks {' and '.join(missing)}.{why}"
        yield Finding("not-self-contained", "error", cause, _BUILD, listed([*missing.values()]))


def _links_from(members: Mapping[str, ArchiveMember], name: str) -> list[str]:
    chain = [name]
    while name in members and members[name].link and len(chain) < 8:
        chain.append(members[name].link)
        name = posixpath.normpath(posixpath.join(posixpath.dirname(name), chain[-1]))
    return chain


def _check_start(
    members: Mapping[str, ArchiveMember], layout: EnvironmentPaths
) -> Iterator[Finding]:
    """The two programs that Flink executes, and the path by which it finds them."""
    runner = layout.site_packages + _RUNNER
    if layout.flink and follow(members, runner) not in members:
        yield known("runner-missing", f"{runner} is missing; it starts every worker.")
    programs = [members.get(follow(members, name) or "") for name in (layout.interpreter, runner)]
    if lost := [m for m in programs if m and m.kind == "file" and not m.mode & 0o100]:
        yield known(
            "runner-not-executable" if lost[0].name == runner else "interpreter-not-executable",
            f"{' and '.join(member.name for member in lost)} lost the execute bit.",
            listed([f"{m.name}: {f'mode {m.mode:o}' if m.mode else 'no Unix mode'}" for m in lost]),
        )
    if any(character.isspace() for character in layout.interpreter):
        yield spaced_path(layout.interpreter)
    elif layout.root and layout.interpreter:
        pyexec = shlex.quote(f"env/{layout.interpreter}")
        yield Finding(
            "top-folder",
            "warning",
            f"The environment lies in the top folder {layout.root}, which Flink does not strip.",
            f"With -pyarch ARCHIVE#env, pass -pyexec {pyexec} -pyclientexec {pyexec}.",
        )


def _check_moved_conda(
    members: Mapping[str, ArchiveMember], layout: EnvironmentPaths, contents: Gathered
) -> Iterator[Finding]:
    """conda writes its prefix into OpenSSL and zoneinfo, and Flink never runs conda-unpack."""
    openssl = next(
        (n for n in contents.binaries if n.startswith(f"{layout.root}lib/libcrypto.")), ""
    )
    if not openssl or f"{layout.root}ssl/cacert.pem" not in members:
        return
    start_up = [t for n, t in contents.texts.items() if n.endswith((".pth", "sitecustomize.py"))]
    mended = b"\n".join(start_up)
    if not re.search(rb"SSL_CERT_(FILE|DIR)|flinkenv", mended):
        cause = (
            "TLS will fail: this conda environment looks for CA certificates in the folder where "
            "it was made, so on the cluster Python's ssl module trusts none."
        )
        yield known("no-ca-certificates", cause, openssl, "warning")
    has_zoneinfo = numbers(layout.python) >= (3, 9)
    if (
        has_zoneinfo
        and "tzdata" not in layout.packages
        and not re.search(rb"TZPATH|flinkenv", mended)
    ):
        cause = "zoneinfo looks for time zones in the folder where this environment was made."
        yield Finding("no-time-zones", "warning", cause, "Install tzdata in it with pip.")


def _check_jars(
    members: Mapping[str, ArchiveMember], layout: EnvironmentPaths
) -> Iterator[Finding]:
    folder = f"{layout.site_packages}pyflink/"
    size = sum(m.size for n, m in members.items() if n.startswith(folder) and n.endswith(".jar"))
    if size > 10_000_000:
        cause = f"{size // 1_000_000} MB of the archive are Flink's jars, which the cluster has."
        yield Finding("jars-in-archive", "info", cause, "`flinkenv build` leaves them out.")

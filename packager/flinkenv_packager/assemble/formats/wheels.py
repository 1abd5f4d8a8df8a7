"""Packs installed packages as wheels again, so that a node's pip needs no index and no compiler."""

import base64
import csv
import io
import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from flinkenv_core.install.distributions import SCRIPT_HEADER, SITE, Distribution
from flinkenv_packager.artifact.manifest import WHEELHOUSE_REQUIREMENTS, WHEELHOUSE_WHEELS
from flinkenv_packager.assemble import includes
from flinkenv_packager.assemble.parts import Member, Part, for_each, of_content, of_file
from flinkenv_packager.assemble.write import output

_INCLUDED = "flinkenv_included"
# pip would install a second Flink, with its jars, over the cluster's.
_NEEDS_FLINK = re.compile(rb"^Requires-Dist: *apache[-_.]flink(?![\w.-]).*\n", re.I | re.M)


def pack(
    parts: Sequence[Part], packages: Sequence[Distribution], work: Path, threads: int
) -> tuple[Part, ...]:
    by_name = {package.pin.name: package for package in packages}

    def pack_one(part: Part) -> Part:
        wheel = _of_included(part) if part.name == includes.NAME else _of(part, by_name[part.name])
        output.archive([wheel], work / wheel.name, is_zip=True)
        return Part(
            part.name,
            (of_file(f"{WHEELHOUSE_WHEELS}/{wheel.name}", work / wheel.name, False),),
        )

    wheels = for_each(pack_one, [part for part in parts if part.members], threads)
    names = [posixpath.basename(wheel.members[0].path).split("-") for wheel in wheels]
    # Before 1.14, Flink's own command lets pip ask the index too.
    pins = "--no-index\n" + "".join(f"{name}=={version}\n" for name, version, *_ in names)
    return (Part("requirements", (of_content(WHEELHOUSE_REQUIREMENTS, pins),)), *wheels)


def _of(part: Part, package: Distribution) -> Part:
    info = package.dist_info.name
    data = info.removesuffix("dist-info") + "data"
    files = []
    for member in part.members:
        folder, _, inside = member.path.partition("/")
        if inside == f"{info}/METADATA":
            member = of_content(member.path, _NEEDS_FLINK.sub(b"", member.read()))
        elif folder == "bin" and isinstance(member.source, bytes):
            script = (package.root / member.path).read_bytes().removeprefix(SCRIPT_HEADER)
            member = of_content(member.path, SCRIPT_HEADER + script, executable=True)
        places = {SITE: inside, "bin/": f"{data}/scripts/{inside}"}
        if inside not in (f"{info}/RECORD", f"{info}/INSTALLER"):
            files.append(
                member._replace(path=places.get(f"{folder}/", f"{data}/data/{member.path}"))
            )
    tags = [tag.split("-") for tag in package.wheel.values("Tag")]
    tag = "-".join(".".join(sorted(set(column))) for column in zip(*tags, strict=True))
    name = f"{package.pin.name.replace('-', '_')}-{package.version}-{tag}.whl"
    return replace(part, name=name, members=(*files, _record(files, info)))


def _of_included(part: Part) -> Part:
    info = f"{_INCLUDED}-0.dist-info"
    files = [member._replace(path=member.path.removeprefix(SITE)) for member in part.members]
    files += [
        of_content(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {_INCLUDED}\nVersion: 0\n"),
        of_content(
            f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        ),
    ]
    name = f"{_INCLUDED}-0-py3-none-any.whl"
    return replace(part, name=name, members=(*files, _record(files, info)))


def _record(files: Sequence[Member], info: str) -> Member:
    text = io.StringIO()
    rows = csv.writer(text, lineterminator="\n")
    for member in files:
        encoded = base64.urlsafe_b64encode(bytes.fromhex(member.sha256)).rstrip(b"=").decode()
        rows.writerow([member.path, f"sha256={encoded}", member.size])
    rows.writerow([f"{info}/RECORD", "", ""])
    return of_content(f"{info}/RECORD", text.getvalue())

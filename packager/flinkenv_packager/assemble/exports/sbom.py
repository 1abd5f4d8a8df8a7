"""A CycloneDX bill of exactly what an artifact ships.

It has no time and no serial number, so that it is as reproducible as the artifact.
"""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import quote

from packaging.tags import parse_tag
from packaging.utils import canonicalize_name, parse_wheel_filename

from flinkenv_core.install.distributions import Distribution
from flinkenv_core.install.resolver import JARS
from flinkenv_packager.artifact.manifest import Format
from flinkenv_packager.assemble import licences
from flinkenv_packager.assemble.formats.layouts import Layout, Material
from flinkenv_packager.assemble.licences import CondaPackage
from flinkenv_packager.locking import indexes

Component = dict[str, Any]

_VENDORED = re.compile(r"site/.+/([^/-]+)-([^/-]+)\.dist-info/METADATA")


def render(material: Material, layout: Layout, format_: Format, name: str, sha256: str) -> str:
    shipped = _shipped(material, layout, format_)
    hashes = _hashes(shipped, material)
    components = [_package(package, hashes.get(package.pin.name)) for package in shipped]
    components += sorted(map(_conda_package, layout.conda_packages), key=lambda c: c["purl"])
    head = {"bomFormat": "CycloneDX", "specVersion": "1.6", "version": 1, "metadata": {}}
    return _with_subject({**head, "components": components}, "application", name, sha256)


def for_image(text: str, tag: str, image_id: str) -> str:
    """The bill of an image's environment. A build context has no id yet."""
    return _with_subject(json.loads(text), "container", tag, image_id)


def _with_subject(document: Mapping[str, Any], kind: str, name: str, sha256: str) -> str:
    subject = {"type": kind, "name": name, **(_hashed(sha256) if sha256 else {})}
    return json.dumps({**document, "metadata": {"component": subject}}, indent=1) + "\n"


def _shipped(material: Material, layout: Layout, format_: Format) -> list[Distribution]:
    names = set(layout.shipped if layout.runtime else (p.name for p in layout.parts if p.members))
    if format_ != "venv":
        names.discard(JARS)
    return [package for package in material.installed if package.pin.name in names]


def _hashes(packages: Sequence[Distribution], material: Material) -> dict[str, str]:
    """Of the file that each was installed from. A pin allows the files of every platform."""
    plan = material.plan
    found = {p.pin.name: p.pin.hashes[0] for p in packages if len(p.pin.hashes) == 1}
    open_ones = {p.pin.name: p for p in packages if p.pin.name not in found and not p.pin.direct}
    pins = [package.pin for package in open_ones.values()]
    for offer in indexes.offered(pins, plan.python, plan.settings) if pins else ():
        package = open_ones[offer["name"]]
        files = _wheels_like(package, offer, material)
        if not files or package.pin.name in plan.lock.builders:
            files = [offer.get("sdist", {})]
        values = {f"sha256:{file.get('hashes', {}).get('sha256')}" for file in files}
        if len(values := values.intersection(package.pin.hashes)) == 1:
            found[package.pin.name] = values.pop()
    return {n: value.removeprefix("sha256:") for n, value in found.items() if "sha256:" in value}


def _wheels_like(package: Distribution, offer: indexes.Package, material: Material) -> list[Any]:
    lock = material.plan.lock
    target = material.plan.python.minor, lock.glibc, lock.machine
    suitable = [wheel for wheel in offer.get("wheels", ()) if indexes.suits(wheel, *target)]
    described = (package.dist_info / "WHEEL").read_text("utf-8", "replace")
    tags = {tag for text in re.findall(r"(?m)^Tag: *(\S+)", described) for tag in parse_tag(text)}
    same = [
        wheel for wheel in suitable if parse_wheel_filename(indexes.file_name(wheel))[3] == tags
    ]
    return same or suitable  # Some makers rename a wheel without changing its tags.


def _package(package: Distribution, sha256: str | None) -> Component:
    metadata = (package.dist_info / "METADATA").read_bytes()
    component = _of_python(package.pin.name, package.version, metadata)
    if sha256 is None:  # A repository, or an index that gives no hashes.
        listing = "".join(f"{file.sha256} {name}\n" for name, file in sorted(package.files.items()))
        sha256 = hashlib.sha256(listing.encode()).hexdigest()
        component["properties"] = [{"name": "flinkenv:hash-of", "value": "installed files"}]
    vendored = []
    for found in filter(None, map(_VENDORED.fullmatch, sorted(package.files))):
        inner = _of_python(found[1], found[2], (package.root / found[0]).read_bytes())
        vendored.append(inner | {"bom-ref": found[0].removeprefix("site/")})
    return component | _hashed(sha256) | ({"components": vendored} if vendored else {})


def _of_python(name: str, version: str, metadata: bytes) -> Component:
    name = canonicalize_name(name)
    purl = f"pkg:pypi/{name}@{quote(version)}"
    return _component(name, version, purl, licences.declared_in(metadata))


def _conda_package(package: CondaPackage) -> Component:
    pin = package.pin
    purl = f"pkg:conda/{pin.name}@{quote(pin.version)}?build={quote(pin.build)}&channel=conda-forge"
    declared = [package.licence] if package.licence else []
    return _component(pin.name, pin.version, purl, declared) | _hashed(pin.sha256)


def _component(name: str, version: str, purl: str, declared: Sequence[str]) -> Component:
    component = {"type": "library", "bom-ref": purl, "name": name, "version": version, "purl": purl}
    if len(declared) == 1 and (expression := licences.as_spdx(declared[0])):
        return {**component, "licenses": [{"expression": expression}]}
    names = declared or ["NOASSERTION"]
    return {**component, "licenses": [{"license": {"name": text}} for text in names]}


def _hashed(sha256: str) -> Component:
    return {"hashes": [{"alg": "SHA-256", "content": sha256}]}

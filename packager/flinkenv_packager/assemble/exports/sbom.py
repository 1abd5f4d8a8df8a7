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
from flinkenv_core.install.metadata import Metadata
from flinkenv_packager.artifact.formats import Format
from flinkenv_packager.assemble import licences
from flinkenv_packager.assemble.fetched import Fetched
from flinkenv_packager.assemble.formats import selection
from flinkenv_packager.assemble.formats.layouts import Layout
from flinkenv_packager.assemble.licences import CondaPackage
from flinkenv_packager.locking import indexes

Component = dict[str, Any]

_VENDORED = re.compile(r"site/.+/([^/-]+)-([^/-]+)\.dist-info/METADATA")


def render(fetched: Fetched, layout: Layout, format_: Format, name: str, sha256: str) -> str:
    shipped = _shipped(fetched, layout, format_)
    hashes = _hashes(shipped, fetched)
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


def _shipped(fetched: Fetched, layout: Layout, format_: Format) -> list[Distribution]:
    with_files = {part.name for part in layout.parts if part.members}
    names = selection.shipped_names(fetched, format_) & with_files
    return [package for package in fetched.installed if package.pin.name in names]


def _hashes(packages: Sequence[Distribution], fetched: Fetched) -> dict[str, str]:
    """Of the file that each was installed from. A pin allows the files of every platform."""
    plan = fetched.plan
    found = {p.pin.name: p.pin.hashes[0] for p in packages if len(p.pin.hashes) == 1}
    open_ones = {p.pin.name: p for p in packages if p.pin.name not in found and not p.pin.direct}
    pins = [package.pin for package in open_ones.values()]
    for offer in indexes.offered(pins, plan.python, plan.settings) if pins else ():
        package = open_ones[offer["name"]]
        files = _wheels_like(package, offer, fetched)
        if not files or package.pin.name in plan.lock.builders:
            files = [offer.get("sdist", {})]
        values = {f"sha256:{file.get('hashes', {}).get('sha256')}" for file in files}
        if len(values := values.intersection(package.pin.hashes)) == 1:
            found[package.pin.name] = values.pop()
    return {n: value.removeprefix("sha256:") for n, value in found.items() if "sha256:" in value}


def _wheels_like(package: Distribution, offer: indexes.Package, fetched: Fetched) -> list[Any]:
    target = fetched.plan.python.minor, fetched.plan.lock.platform
    suitable = [wheel for wheel in offer.get("wheels", ()) if indexes.suits(wheel, *target)]
    tags = {tag for text in package.wheel.values("Tag") for tag in parse_tag(text)}
    same = [
        wheel for wheel in suitable if parse_wheel_filename(indexes.file_name(wheel))[3] == tags
    ]
    return same or suitable  # Some makers rename a wheel without changing its tags.


def _package(package: Distribution, sha256: str | None) -> Component:
    component = _of_python(package.pin.name, package.version, package.metadata)
    if sha256 is None:  # A repository, or an index that gives no hashes.
        listing = "".join(f"{file.sha256} {name}\n" for name, file in sorted(package.files.items()))
        sha256 = hashlib.sha256(listing.encode()).hexdigest()
        component["properties"] = [{"name": "flinkenv:hash-of", "value": "installed files"}]
    vendored = []
    for found in filter(None, map(_VENDORED.fullmatch, sorted(package.files))):
        inner = _of_python(found[1], found[2], Metadata((package.root / found[0]).read_bytes()))
        vendored.append(inner | {"bom-ref": found[0].removeprefix("site/")})
    return component | _hashed(sha256) | ({"components": vendored} if vendored else {})


def _of_python(name: str, version: str, metadata: Metadata) -> Component:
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

"""A lock in other tools' formats: pylock.toml (PEP 751), and a CycloneDX bill of materials."""

import json
import logging
import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from flinkenv_matrix import uv
from flinkenv_matrix.conda import CondaPin
from flinkenv_matrix.distributions import Distribution
from flinkenv_matrix.files import sha256_of
from flinkenv_matrix.redact import host_of, without_credentials
from flinkenv_matrix.releases import minor_of
from flinkenv_matrix.resolver import JARS, Pin
from flinkenv_packager import audit, index
from flinkenv_packager.lock import Lock
from flinkenv_packager.manifest import Manifest
from flinkenv_packager.planning import Plan

log = logging.getLogger("flinkenv")


def pylock(lock: Lock, plan: Plan, folder: Path) -> str:
    """Asks the index for the files' addresses, which flinkenv's own lock does without."""
    is_public = audit.PUBLIC_ADDRESSES in lock.contents.assume
    private = set() if is_public else _hosts_with_typed_paths(plan)
    withheld: set[str] = set()

    def address_of(url: str) -> str:
        if (host := host_of(url)) in private or not host:
            withheld.add(host)
            return ""
        return _without_login(url, host)

    remote = [pin for pin in plan.pins if pin.name not in lock.sources]
    offered = {p["name"]: p for p in index.offered(remote, plan.python, plan.index_env)}
    lines = ['lock-version = "1.0"', 'created-by = "flinkenv"']
    lines += [f'requires-python = "=={plan.python.minor}.*"']
    for pin in lock.pins:
        if source := lock.sources.get(pin.name):
            origin = _local(source, folder)
        else:
            origin = _remote(pin, offered[pin.name], lock, folder, address_of)
        version = {} if origin.keys() & {"directory", "vcs"} else {"version": pin.version}
        entry = {"name": pin.name, **version, **origin}
        lines += ["", "[[packages]]", *(f"{key} = {_toml(value)}" for key, value in entry.items())]
    if withheld:
        log.warning(
            "The pylock names the files from %s without their addresses, whose paths may hold a "
            "token. If they hold none, pass --assume %s.",
            ", ".join(sorted(withheld)),
            audit.PUBLIC_ADDRESSES,
        )
    return "\n".join(lines) + "\n"


def sbom(described: Manifest, installed: Sequence[Distribution], name: str, sha256: str) -> str:
    """With no time and no serial number, so that it is as reproducible as the artifact."""
    has_interpreter = not described.runtime
    packages = [
        _package(package)
        for package in installed
        if has_interpreter or package.pin.name in described.shipped
        if package.pin.name != JARS or described.format == "venv"
    ]
    conda = {*described.interpreter, *described.libraries} if has_interpreter else set()
    subject = {"type": "application", "name": name, "hashes": [_hash(sha256)]}
    document = {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {"component": subject},
        "components": packages + sorted(map(_conda_package, conda), key=lambda c: c["purl"]),
    }
    return json.dumps(document, indent=1) + "\n"


def _local(source: Path, folder: Path) -> dict[str, Any]:
    path = os.path.relpath(source, folder)
    if source.is_dir():
        return {"directory": {"path": path}}
    return {"archive": {"path": path, "hashes": {"sha256": sha256_of(source)}}}


def _hosts_with_typed_paths(plan: Plan) -> set[str]:
    typed = [pin.direct.removeprefix("git+") for pin in plan.pins if pin.direct]
    typed += uv.configured_addresses(plan.index_env)
    return {host_of(url) for url in typed if urlsplit(url).path.strip("/") not in ("", "simple")}


def _without_login(url: str, host: str) -> str:
    user = "git@" if url.startswith("ssh://git@") else ""
    return without_credentials(host + urlsplit(url).path).replace("://", f"://{user}", 1)


def _remote(
    pin: Pin, found: index.Package, lock: Lock, folder: Path, address_of: Callable[[str], str]
) -> dict[str, Any]:
    minor = minor_of(lock.python)

    def file(offer: Mapping[str, Any]) -> dict[str, Any]:
        kept = {key: value for key, value in offer.items() if key not in ("upload-time", "size")}
        address = urlsplit(kept.get("url", ""))
        if address.scheme in ("", "file"):
            kept.pop("url", None)
            kept["path"] = os.path.relpath(unquote(address.path) or kept["path"], folder)
        elif public := address_of(kept.pop("url")):
            kept["url"] = public
        else:  # An entry needs one of the two, so the file is said to lie beside the pylock.
            kept["path"] = pin.name if "commit-id" in kept else unquote(Path(address.path).name)
        return kept

    def is_locked(offer: Mapping[str, Any]) -> bool:
        return not pin.hashes or f"sha256:{offer.get('hashes', {}).get('sha256')}" in pin.hashes

    wheels = [w for w in found.get("wheels", ()) if index.suits(w, minor, lock.glibc, lock.machine)]
    if wheels := [file(wheel) for wheel in wheels if is_locked(wheel)]:
        return {"wheels": wheels}
    return {key: file(found[key]) for key in ("sdist", "archive", "vcs") if key in found}


def _toml(value: object) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list):
        return "[\n" + "".join(f"    {_toml(item)},\n" for item in value) + "]"
    return json.dumps(value, ensure_ascii=False)


def _package(package: Distribution) -> dict[str, Any]:
    name, version = package.pin.name, package.version
    purl = f"pkg:pypi/{name}@{quote(version)}"
    metadata = (package.dist_info / "METADATA").read_text("utf-8", "replace")
    header = metadata.partition("\n\n")[0]
    expression = re.findall(r"^License-Expression: *(.+)", header, re.MULTILINE)
    named = re.findall(r"^Classifier: License :: (?:.* :: )?(.+)", header, re.MULTILINE)
    licenses = [{"expression": text} for text in expression[:1]] or [
        {"license": {"name": text}} for text in named
    ]
    return _component(name, version, purl) | ({"licenses": licenses} if licenses else {})


def _conda_package(pin: CondaPin) -> dict[str, Any]:
    purl = f"pkg:conda/{pin.name}@{quote(pin.version)}?build={quote(pin.build)}&channel=conda-forge"
    return _component(pin.name, pin.version, purl) | {"hashes": [_hash(pin.sha256)]}


def _component(name: str, version: str, purl: str) -> dict[str, Any]:
    return {"type": "library", "bom-ref": purl, "name": name, "version": version, "purl": purl}


def _hash(sha256: str) -> dict[str, str]:
    return {"alg": "SHA-256", "content": sha256}

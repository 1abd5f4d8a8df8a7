"""A lock as a pylock.toml (PEP 751)."""

import logging
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import tomli_w

from flinkenv_core.facts.versions import minor_of
from flinkenv_core.install.resolver import Pin
from flinkenv_core.system.files import sha256_of
from flinkenv_core.system.redact import host_of, without_credentials
from flinkenv_packager.assemble import audit
from flinkenv_packager.locking import indexes
from flinkenv_packager.locking.lock import Lock
from flinkenv_packager.locking.plan import Plan

log = logging.getLogger("flinkenv")


def render(lock: Lock, plan: Plan, folder: Path) -> str:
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
    offered = {p["name"]: p for p in indexes.offered(remote, plan.python, plan.settings)}
    packages = []
    for pin in lock.pins:
        if source := lock.sources.get(pin.name):
            origin = _local(source, folder)
        else:
            origin = _remote(pin, offered[pin.name], lock, folder, address_of)
        version = {} if origin.keys() & {"directory", "vcs"} else {"version": pin.version}
        packages.append({"name": pin.name, **version, **origin})
    if withheld:
        log.warning(
            "The pylock names the files from %s without their addresses, whose paths may hold a "
            "token. If they hold none, pass --assume %s.",
            ", ".join(sorted(withheld)),
            audit.PUBLIC_ADDRESSES,
        )
    head = {"lock-version": "1.0", "created-by": "flinkenv"}
    python = {"requires-python": f"=={plan.python.minor}.*"}
    return tomli_w.dumps({**head, **python, "packages": packages})


def _local(source: Path, folder: Path) -> dict[str, Any]:
    path = os.path.relpath(source, folder)
    if source.is_dir():
        return {"directory": {"path": path}}
    return {"archive": {"path": path, "hashes": {"sha256": sha256_of(source)}}}


def _hosts_with_typed_paths(plan: Plan) -> set[str]:
    typed = [pin.direct.removeprefix("git+") for pin in plan.pins if pin.direct]
    typed += plan.settings.addresses()
    return {host_of(url) for url in typed if urlsplit(url).path.strip("/") not in ("", "simple")}


def _without_login(url: str, host: str) -> str:
    user = "git@" if url.startswith("ssh://git@") else ""
    return without_credentials(host + urlsplit(url).path).replace("://", f"://{user}", 1)


def _remote(
    pin: Pin, found: indexes.Package, lock: Lock, folder: Path, address_of: Callable[[str], str]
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

    wheels = [w for w in found.get("wheels", ()) if indexes.suits(w, minor, lock.platform)]
    if wheels := [file(wheel) for wheel in wheels if is_locked(wheel)]:
        return {"wheels": wheels}
    return {key: file(found[key]) for key in ("sdist", "archive", "vcs") if key in found}

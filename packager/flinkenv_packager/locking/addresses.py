"""Keeps addresses out of locks. A lock names a host, and the address is found again when needed.

Any part of an address may be a token, and no rule can tell which.
"""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from packaging.requirements import Requirement

from flinkenv_core.errors import MachineError, UsageError
from flinkenv_core.install import markers
from flinkenv_core.install.resolver import Pin, revision_of
from flinkenv_core.system.redact import ELIDED, HIDDEN, host_of
from flinkenv_packager import inputs
from flinkenv_packager.inputs.model import Index, Inputs
from flinkenv_packager.locking.local_wheels import LocalWheel


def elided(address: str) -> str:
    """The host, and for a repository the commit and folder, which say what is installed."""
    if "://" not in address or address.startswith("file:"):
        return address
    host = host_of(address) or f"{address.partition('://')[0]}://{HIDDEN}"
    return host + ELIDED + revision_of(address)


def is_elided(address: str) -> bool:
    return ELIDED in address


def elided_indexes(given: Inputs) -> tuple[Index, ...]:
    named = [index["url"] for part in given.uv_settings for index in part.get("index", ())]
    remote = [url for url in map(os.path.expandvars, [*named, *given.listed_files]) if host_of(url)]
    found = [Index(option, elided(os.path.expandvars(value))) for option, value in given.indexes]
    return tuple(
        dict.fromkeys([*found, *(Index("extra-index-url", elided(url)) for url in remote)])
    )


def reread(files: Iterable[Path], extras: Sequence[str]) -> Inputs:
    """What the dependency files say today. On a warm cache, none of them has to be readable."""
    try:
        return inputs.read(files, extras=extras)
    except UsageError, MachineError, OSError:
        return Inputs()


def by_package(given: Inputs, wheels: Iterable[LocalWheel], python: str) -> dict[str, str]:
    """The addresses that the requirements name, and those that local packages name in turn."""
    named: list[Requirement] = [*given.constraints, *given.requirements]
    for wheel in wheels:
        named[:0] = wheel.metadata.requirements(python)
    found = {markers.name_of(r): r.url for r in named if r.url and markers.applies(r, python)}
    return found | {pin.name: pin.url for pin in given.locked if pin.url}


def restored(pin: Pin, addresses: Mapping[str, str]) -> str:
    """The locked package's address, or its host if that is all that is known."""
    if not is_elided(pin.direct):  # An earlier flinkenv kept the address, less its credentials.
        return os.path.expandvars(pin.direct)
    address = addresses.get(pin.name)
    if address is None:
        return pin.direct
    revision = revision_of(pin.direct)
    return at_revision(address, revision) if revision else address


def at_revision(address: str, revision: str) -> str:
    scheme, host, path = re.split(r"(?<=://)([^/]*)", address.partition("#")[0], maxsplit=1)
    return scheme + host + path.partition("@")[0] + revision

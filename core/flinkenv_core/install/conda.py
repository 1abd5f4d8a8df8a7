"""Pythons, JDKs and tools from conda-forge, with no conda installed."""

import asyncio
import datetime
import functools
import json
import logging
import shutil
import sys
from collections.abc import Coroutine, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

lazy import rattler
lazy from rattler.exceptions import SolverError
lazy from rattler.package_streaming import download_and_extract

from flinkenv_core.errors import ConflictError, MachineError
from flinkenv_core.facts import platform
from flinkenv_core.facts.platform import Platform
from flinkenv_core.facts.versions import numbers
from flinkenv_core.install import conda_channel
from flinkenv_core.system import cache
from flinkenv_core.system.files import digest, write_text

log = logging.getLogger("flinkenv")

LICENCES = ".flinkenv-licences"  # In a prefix: a folder of texts for each package.
_DOWNLOADS_AT_ONCE = 8


@dataclass(frozen=True)
class CondaPin:
    name: str
    version: str
    build: str
    sha256: str


@dataclass(frozen=True)
class Interpreter:
    minor: str
    platform: Platform  # What it, and the wheels chosen for it, must run on.
    pins: tuple[CondaPin, ...]
    entry: cache.Entry

    @property
    def executable(self) -> Path:
        return self.entry.path / "bin" / f"python{self.minor}"

    @property
    def version(self) -> str:
        return next(pin.version for pin in self.pins if pin.name == "python")


@dataclass(frozen=True)
class Jdk:
    version: str
    entry: cache.Entry

    @property
    def home(self) -> Path:
        nested = self.entry.path / "lib" / "jvm"
        return nested if nested.is_dir() else self.entry.path


def python_spec(minor: str, patches: Sequence[str] = ()) -> str:
    """CPython, and neither PyPy nor a free-threaded build. conda-forge renamed it at 3.13."""
    versions = "|".join(f"=={patch}" for patch in patches) or f"{minor}.*"
    build = "*cpython" if numbers(minor) < (3, 13) else f"*_cp{minor.replace('.', '')}"
    return f"python {versions} {build}"


@functools.cache
def interpreter(
    minor: str, target: Platform | None = None, pins: tuple[CondaPin, ...] = ()
) -> Interpreter:
    """CPython `minor`: the newest one, or exactly `pins` from a lock."""
    target = target or platform.native()
    pins = pins or solve([python_spec(minor)], target)
    return Interpreter(minor, target, pins, install(pins))


@functools.cache
def jdk(major: str, target: Platform | None = None) -> Jdk:
    """For this machine, or for a container of the `target` platform."""
    # No artifact holds it, and a build from a lock must need no network.
    pins = _solve_once([f"openjdk {major}.*"], target or platform.host(), day="")
    return Jdk(next(pin.version for pin in pins if pin.name == "openjdk"), install(pins))


def solve(specs: Sequence[str], target: Platform | None = None) -> tuple[CondaPin, ...]:
    """Asked anew each day, so that fixes to Python, OpenSSL and the CA roots arrive."""
    target = target or platform.native()
    kept = cache.folder("resolutions", digest("latest", specs, target, conda_channel.channel()))
    last_answer = kept.path / "pins.json"
    try:
        pins = _solve_once(specs, target, day=str(datetime.date.today()))
    except MachineError:
        if not last_answer.is_file():
            raise
        log.warning("conda-forge does not answer; using its last answer for %s.", ", ".join(specs))
        return tuple(CondaPin(**pin) for pin in json.loads(last_answer.read_bytes()))
    write_text(last_answer, json.dumps([asdict(pin) for pin in pins]))
    return pins


def _solve_once(specs: Sequence[str], target: Platform, day: str) -> tuple[CondaPin, ...]:
    def ask(_: Path) -> object:
        return [asdict(_pin_of(record)) for record in _call(_solve(specs, target.glibc))]

    key = digest("conda", specs, target, conda_channel.channel(), day)
    pins = [CondaPin(**pin) for pin in cache.entry("resolutions", key, ask).facts()]
    return tuple(sorted(pins, key=lambda pin: pin.name))


def prefixes_folder() -> Path:
    """Where every interpreter and JDK is installed."""
    return cache.cache_dir() / "entries" / "conda"


def install(pins: Sequence[CondaPin], as_if_at: str | None = None) -> cache.Entry:
    """Exactly these packages. With `as_if_at`, their files name that prefix, not the cache.

    A prefix names its own place, so a cache that was moved makes it anew from the kept packages.
    """
    return _install(tuple(pins), as_if_at, cache.cache_dir())


@functools.cache
def _install(pins: tuple[CondaPin, ...], as_if_at: str | None, cache_dir: Path) -> cache.Entry:
    hashes = [pin.sha256 for pin in pins]
    key = digest(hashes, as_if_at or cache_dir)
    prefix = as_if_at or str(prefixes_folder() / key)

    def download(folder: Path) -> None:
        main = [pin for pin in pins if pin.name in ("python", "openjdk")] or pins[:1]
        log.info("Fetching %s %s from conda-forge", main[0].name, main[0].version)
        _call(_download(pins, folder))

    def link(folder: Path) -> None:
        packages = cache.entry("conda-packages", digest(hashes), download)
        _call(_link(pins, packages.path, folder, prefix))
        for pin in pins:
            texts = packages.path / _folder_name(pin) / "info" / "licenses"
            if texts.is_dir():
                shutil.copytree(texts, folder / LICENCES / pin.name)

    cache.touch("conda-packages", digest(hashes))
    return cache.entry("conda", key, link)


def records_in(prefix: Path) -> dict[str, Any]:
    """What conda knows of each installed package, by name: its `files`, its `license` and more."""
    found = (json.loads(path.read_bytes()) for path in prefix.glob("conda-meta/*.json"))
    return {record["name"]: record for record in found}


def _folder_name(pin: CondaPin) -> str:
    return f"{pin.name}-{pin.version}-{pin.build}"


def _pin_of(record: Any) -> CondaPin:
    return CondaPin(
        record.name.normalized, str(record.version), str(record.build), record.sha256.hex()
    )


async def _solve(specs: Sequence[str], glibc: str) -> list[Any]:
    host = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in (("__unix", "0"), ("__linux", "4.18"), ("__glibc", glibc))
    ]
    _, gateway, _lease = conda_channel.connect()
    try:
        return await rattler.solve(
            [conda_channel.channel()], specs, gateway=gateway, virtual_packages=host
        )
    except SolverError as error:
        raise ConflictError(
            f"conda-forge has no {', '.join(specs)} for glibc {glibc}.",
            "Choose another version.",
            log=str(error),
        ) from None


async def _download(pins: Sequence[CondaPin], folder: Path) -> None:
    client, gateway, _lease = conda_channel.connect()
    specs = [f"{pin.name} =={pin.version} {pin.build}" for pin in pins]
    offered = {r.sha256.hex(): r for r in await conda_channel.records(gateway, specs) if r.sha256}
    for pin in pins:
        if pin.sha256 not in offered:
            raise ConflictError(
                f"conda-forge does not offer {pin.name} {pin.version} with the locked hash.",
                "Resolve again with --upgrade-package python, or without the lock.",
            )
    at_once = asyncio.Semaphore(_DOWNLOADS_AT_ONCE)

    async def extract(pin: CondaPin) -> None:
        record = offered[pin.sha256]
        async with at_once:
            sha256, _ = await download_and_extract(client, record.url, folder / _folder_name(pin))
        if sha256.hex() != pin.sha256:
            raise MachineError(f"The download of {pin.name} does not match its hash.", "Try again.")

    await asyncio.gather(*map(extract, pins))


async def _link(pins: Sequence[CondaPin], packages: Path, folder: Path, prefix: str) -> None:
    def record_of(pin: CondaPin) -> Any:
        extracted = packages / _folder_name(pin)
        described = rattler.PackageRecord.from_index_json(extracted / "info" / "index.json")
        # It is extracted already, so this address is never asked.
        file = extracted.with_name(f"{extracted.name}.conda")
        return rattler.RepoDataRecord(described, file.name, file.as_uri(), packages.as_uri())

    await rattler.install(
        list(map(record_of, pins)),
        folder,
        cache_dir=packages,
        show_progress=False,
        execute_link_scripts=False,
        alternative_target_prefix=prefix,
    )


def _call[Value](request: Coroutine[Any, Any, Value]) -> Value:
    if sys.platform != "linux":
        request.close()
        raise MachineError(
            "Environments for Flink can be run on Linux only.", "Use a Linux machine or container."
        )
    return conda_channel.call(request)

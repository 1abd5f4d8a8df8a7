"""Pythons, JDKs and tools from conda-forge, with no conda installed."""

import asyncio
import datetime
import functools
import json
import logging
import os
import platform
import shutil
import sys
from collections.abc import Coroutine, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

from flinkenv_core.errors import ConflictError, MachineError
from flinkenv_core.install import conda_channel
from flinkenv_core.system import cache
from flinkenv_core.system.files import digest, walk_files, write_text

log = logging.getLogger("flinkenv")
Value = TypeVar("Value")

DEFAULT_GLIBC = "2.28"
LICENCES = ".flinkenv-licences"  # In a prefix: a folder of texts for each package.
_DOWNLOADS_AT_ONCE = 8
_SIZES = ".flinkenv-sizes.json"


@dataclass(frozen=True)
class CondaPin:
    name: str
    version: str
    build: str
    sha256: str


@dataclass(frozen=True)
class Interpreter:
    minor: str
    glibc: str  # The oldest glibc that it, and the wheels chosen for it, must run on.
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


@functools.cache
def interpreter(
    minor: str, glibc: str = DEFAULT_GLIBC, pins: tuple[CondaPin, ...] = ()
) -> Interpreter:
    """CPython `minor`: the newest one, or exactly `pins` from a lock."""
    pins = pins or solve([f"python {minor}.* *cpython"], glibc)
    return Interpreter(minor, glibc, pins, install(pins))


@functools.cache
def jdk(major: str, glibc: str = "") -> Jdk:
    """For this machine, or for a container with that `glibc`."""
    # No artifact holds it, and a build from a lock must need no network.
    pins = _solve_once([f"openjdk {major}.*"], glibc or platform.libc_ver()[1], day="")
    return Jdk(next(pin.version for pin in pins if pin.name == "openjdk"), install(pins))


def solve(specs: Sequence[str], glibc: str = DEFAULT_GLIBC) -> tuple[CondaPin, ...]:
    """Asked anew each day, so that fixes to Python, OpenSSL and the CA roots arrive."""
    latest = cache.entry(
        "resolutions", digest("latest", specs, glibc, conda_channel.channel()), lambda _: None
    )
    try:
        pins = _solve_once(specs, glibc, day=str(datetime.date.today()))
    except MachineError:
        if not (earlier := _read_pins(latest.path)):
            raise
        log.warning("conda-forge does not answer; using its last answer for %s.", ", ".join(specs))
        return earlier
    if pins != _read_pins(latest.path):
        _write_pins(latest.path, pins)
    return pins


def _solve_once(specs: Sequence[str], glibc: str, day: str) -> tuple[CondaPin, ...]:
    def ask(folder: Path) -> None:
        _write_pins(folder, [_pin_of(record) for record in _call(_solve(specs, glibc))])

    key = digest("conda", specs, glibc, conda_channel.channel(), day)
    answer = cache.entry("resolutions", key, ask, lambda folder: bool(_read_pins(folder)))
    return _read_pins(answer.path)


def _read_pins(folder: Path) -> tuple[CondaPin, ...]:
    return tuple(CondaPin(**pin) for pin in _read_json(folder / "pins.json") or ())


def _write_pins(folder: Path, pins: Sequence[CondaPin]) -> None:
    by_name = sorted(pins, key=lambda pin: pin.name)
    write_text(folder / "pins.json", json.dumps([asdict(pin) for pin in by_name]))


def install(pins: Sequence[CondaPin], as_if_at: str | None = None) -> cache.Entry:
    """Exactly these packages. With `as_if_at`, their files name that prefix, not the cache.

    A prefix names its own place, so a cache that was moved makes it anew from the kept packages.
    """
    hashes = [pin.sha256 for pin in pins]
    key = digest(hashes, LICENCES, as_if_at or cache.cache_dir())
    prefix = as_if_at or str(cache.cache_dir() / "entries" / "conda" / key)

    def download(folder: Path) -> None:
        main = [pin for pin in pins if pin.name in ("python", "openjdk")] or pins[:1]
        log.info("Fetching %s %s from conda-forge", main[0].name, main[0].version)
        _call(_download(pins, folder))
        _list_files(folder)

    def link(folder: Path) -> None:
        packages = cache.entry("conda-packages", digest(hashes), download, _has_all_files)
        _call(_link(pins, packages.path, folder, prefix))
        for pin in pins:
            texts = packages.path / _folder_name(pin) / "info" / "licenses"
            if texts.is_dir():
                shutil.copytree(texts, folder / LICENCES / pin.name)
        _list_files(folder)

    cache.touch("conda-packages", digest(hashes))
    return cache.entry("conda", key, link, _has_all_files)


def records_in(prefix: Path) -> dict[str, Any]:
    """What conda knows of each installed package, by name: its `files`, its `license` and more."""
    found = (json.loads(path.read_bytes()) for path in prefix.glob("conda-meta/*.json"))
    return {record["name"]: record for record in found}


def _list_files(folder: Path) -> None:
    sizes = {name: os.lstat(folder / name).st_size for name in walk_files(folder)}
    kept = {name: size for name, size in sizes.items() if not name.endswith((".pyc", ".lock"))}
    (folder / _SIZES).write_text(json.dumps(kept))


def _folder_name(pin: CondaPin) -> str:
    return f"{pin.name}-{pin.version}-{pin.build}"


def _has_all_files(prefix: Path) -> bool:
    sizes = _read_json(prefix / _SIZES)
    try:
        return bool(sizes) and all(os.lstat(f"{prefix}/{n}").st_size == s for n, s in sizes.items())
    except FileNotFoundError:
        return False


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None


def _pin_of(record: Any) -> CondaPin:
    return CondaPin(
        record.name.normalized, str(record.version), str(record.build), record.sha256.hex()
    )


async def _solve(specs: Sequence[str], glibc: str) -> list[Any]:
    import rattler
    from rattler.exceptions import SolverError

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
    from rattler.package_streaming import download_and_extract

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
    import rattler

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


def _call(request: Coroutine[Any, Any, Value]) -> Value:
    if sys.platform != "linux":
        request.close()
        raise MachineError(
            "Environments for Flink can be run on Linux only.", "Use a Linux machine or container."
        )
    return conda_channel.call(request)

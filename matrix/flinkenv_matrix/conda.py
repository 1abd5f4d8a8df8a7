"""Pythons, JDKs and tools from conda-forge, with no conda installed."""

import asyncio
import datetime
import functools
import json
import logging
import os
import platform
import sys
from collections.abc import Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

from flinkenv_matrix import cache
from flinkenv_matrix.errors import ConflictError, MachineError
from flinkenv_matrix.files import digest, walk_files, write_text
from flinkenv_matrix.redact import hosts_only

log = logging.getLogger("flinkenv")
Value = TypeVar("Value")

DEFAULT_GLIBC = "2.28"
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
    latest = cache.entry("resolutions", digest("latest", specs, glibc, _channel()), lambda _: None)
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

    key = digest("conda", specs, glibc, _channel(), day)
    answer = cache.entry("resolutions", key, ask, lambda folder: bool(_read_pins(folder)))
    return _read_pins(answer.path)


def _read_pins(folder: Path) -> tuple[CondaPin, ...]:
    return tuple(CondaPin(**pin) for pin in _read_json(folder / "pins.json") or ())


def _write_pins(folder: Path, pins: Sequence[CondaPin]) -> None:
    by_name = sorted(pins, key=lambda pin: pin.name)
    write_text(folder / "pins.json", json.dumps([asdict(pin) for pin in by_name]))


def install(pins: Sequence[CondaPin], as_if_at: str | None = None) -> cache.Entry:
    """Exactly these packages. With `as_if_at`, their files name that prefix, not the cache."""
    key = digest([pin.sha256 for pin in pins], as_if_at or cache.cache_dir())
    prefix = as_if_at or str(cache.cache_dir() / "entries" / "conda" / key)

    def build(folder: Path) -> None:
        main = [pin for pin in pins if pin.name in ("python", "openjdk")] or pins[:1]
        log.info("Fetching %s %s from conda-forge", main[0].name, main[0].version)
        with cache.scratch() as downloads:
            _call(_install(pins, folder, prefix, downloads))
        sizes = {name: os.lstat(folder / name).st_size for name in walk_files(folder)}
        kept = {name: size for name, size in sizes.items() if not name.endswith(".pyc")}
        (folder / _SIZES).write_text(json.dumps(kept))

    return cache.entry("conda", key, build, _has_all_files)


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


def _channel() -> str:
    return os.environ.get("FLINKENV_CONDA_CHANNEL") or "conda-forge"


def _connect(repodata: Path) -> tuple[Any, Any]:
    import rattler  # Slow to import, and a warm cache does not need it.

    client = rattler.Client.from_config(rattler.Config.load_from_default_locations("rattler"))
    return client, rattler.Gateway(cache_dir=repodata, client=client)


async def _solve(specs: Sequence[str], glibc: str) -> list[Any]:
    import rattler
    from rattler.exceptions import SolverError

    host = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in (("__unix", "0"), ("__linux", "4.18"), ("__glibc", glibc))
    ]
    repodata = cache.entry("index", "conda", lambda _: None)
    _, gateway = _connect(repodata.path)
    try:
        return await rattler.solve([_channel()], specs, gateway=gateway, virtual_packages=host)
    except SolverError as error:
        raise ConflictError(
            f"conda-forge has no {', '.join(specs)} for glibc {glibc}.",
            "Choose another version.",
            log=str(error),
        ) from None


async def _install(pins: Sequence[CondaPin], folder: Path, prefix: str, downloads: Path) -> None:
    import rattler

    repodata = cache.entry("index", "conda", lambda _: None)
    client, gateway = _connect(repodata.path)
    specs = [f"{pin.name} =={pin.version} {pin.build}" for pin in pins]
    subdirs = [rattler.Subdir.current(), rattler.Subdir("noarch")]
    answer = await gateway.query([_channel()], subdirs, specs, recursive=False)
    offered = {r.sha256.hex(): r for records in answer for r in records if r.sha256}
    for pin in pins:
        if pin.sha256 not in offered:
            raise ConflictError(
                f"conda-forge does not offer {pin.name} {pin.version} with the locked hash.",
                "Resolve again without the lock, or run `flinkenv cache prune --max-gb 0`.",
            )
    await rattler.install(
        [offered[pin.sha256] for pin in pins],
        folder,
        cache_dir=downloads,
        client=client,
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
    try:
        return _run_to_end(request)
    except ConflictError:
        raise
    except Exception as error:  # rattler's errors share no base class.
        raise MachineError(
            f"Cannot fetch from conda-forge: {hosts_only(str(error))}",
            "Check the network and the disk. Set FLINKENV_CONDA_CHANNEL to use a mirror.",
        ) from None


def _run_to_end(request: Coroutine[Any, Any, Value]) -> Value:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        # A notebook runs a loop in this thread, and a thread can have only one.
        with ThreadPoolExecutor(1) as other_thread:
            return other_thread.submit(asyncio.run, request).result()
    return asyncio.run(request)

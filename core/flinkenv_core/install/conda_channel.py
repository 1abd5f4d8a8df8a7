"""Talks to conda-forge, or to the mirror that the user's settings name."""

import asyncio
import functools
import os
import sys
from collections.abc import Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

lazy import rattler
lazy import yaml

from flinkenv_core.errors import FlinkenvError, MachineError, UsageError
from flinkenv_core.system import cache
from flinkenv_core.system.redact import hosts_only

FORGE = "conda-forge"
# The later wins, as in conda.
_CONDARC = (
    *("/etc/conda/.condarc", "~/.config/conda/.condarc", "~/.conda/.condarc", "~/.condarc"),
    *("~/.mambarc", "$CONDARC"),
)


def channel(name: str = FORGE) -> str:
    if name == FORGE and (chosen := os.environ.get("FLINKENV_CONDA_CHANNEL")):
        return chosen
    if "://" in name:
        return name
    settings = _condarc()
    named = [url for url in settings.get("channels") or () if url.rstrip("/").endswith(f"/{name}")]
    mirrors = (settings.get("mirrored_channels") or {}).get(name) or named
    if mirrors:
        return os.path.expandvars(str(mirrors[0]))
    base = (settings.get("custom_channels") or {}).get(name)
    base = base or os.environ.get("CONDA_CHANNEL_ALIAS") or settings.get("channel_alias")
    return f"{os.path.expandvars(base).rstrip('/')}/{name}" if base else name


def connect() -> tuple[Any, Any, cache.Entry]:
    """A client and a gateway. The entry keeps the gateway's files in the cache."""
    config = rattler.Config.load_from_default_locations("rattler")
    for scheme, proxy in (_condarc().get("proxy_servers") or {}).items():
        if scheme in ("http", "https"):
            config.set(f"proxy-config.{scheme}", proxy)
    authorities = os.path.expanduser(str(_condarc().get("ssl_verify", "")))
    if os.path.isfile(authorities):  # rattler takes authorities from nowhere else.
        os.environ.setdefault("SSL_CERT_FILE", authorities)
    client = rattler.Client.from_config(config)
    repodata = cache.folder("index", "conda")
    return client, rattler.Gateway(cache_dir=repodata.path, client=client), repodata


async def records(gateway: Any, specs: Sequence[str], name: str = FORGE) -> list[Any]:
    """For Linux, on whatever system this runs."""
    native = rattler.Subdir.current() if sys.platform == "linux" else rattler.Subdir("linux-64")
    subdirs = [native, rattler.Subdir("noarch")]
    answer = await gateway.query([channel(name)], subdirs, list(specs), recursive=False)
    return [record for found in answer for record in found]


def call[Value](request: Coroutine[Any, Any, Value]) -> Value:
    try:
        return _run_to_end(request)
    except FlinkenvError:
        raise
    except Exception as error:  # rattler's errors share no base class.
        raise MachineError(
            f"Cannot fetch from conda-forge: {hosts_only(str(error))}",
            "Check the network and the disk. Name a mirror in .condarc or FLINKENV_CONDA_CHANNEL.",
        ) from None


def _run_to_end[Value](request: Coroutine[Any, Any, Value]) -> Value:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        # A notebook runs a loop in this thread, and a thread can have only one.
        with ThreadPoolExecutor(1) as other_thread:
            return other_thread.submit(asyncio.run, request).result()
    return asyncio.run(request)


@functools.cache
def _condarc() -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for name in _CONDARC:
        path = Path(os.path.expandvars(name)).expanduser()
        if path.is_file():
            try:
                settings |= yaml.safe_load(path.read_bytes()) or {}
            except yaml.YAMLError, TypeError, ValueError:
                raise UsageError(
                    f"{path} is not valid YAML.", "`conda config` tells why."
                ) from None
    return settings

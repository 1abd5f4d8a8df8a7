"""Which Python distributions a conda package holds, from conda's own metadata."""

import asyncio
import json
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name
lazy import rattler

from flinkenv_core.install import conda_channel
from flinkenv_core.system import cache
from flinkenv_core.system.files import digest, write_text

_METADATA = re.compile(r"(?:^|/)site-packages/([^/-]+)-[^/]+\.(?:dist|egg)-info(?:/|$)")
_AT_ONCE = 8
_MAX_DEPTH = 3


def distributions_in(names: Collection[str]) -> dict[str, list[str] | None]:
    """None for a package that conda-forge lacks; empty for one that is not Python's."""
    kept = cache.folder("index", f"conda-names-{digest(conda_channel.channel())}")
    known = {name: _read(kept.path / name) for name in names if (kept.path / name).is_file()}
    if new := sorted(set(names).difference(known)):
        found = conda_channel.call(_look_up(new))
        for name in new:
            write_text(kept.path / name, json.dumps(found[name]))
        known |= found
    return known


def offered_by(channel: str, names: Collection[str]) -> set[str]:
    async def ask() -> set[str]:
        _, gateway, _lease = conda_channel.connect()
        return {r.name.normalized for r in await conda_channel.records(gateway, [*names], channel)}

    return conda_channel.call(ask())


def _read(path: Path) -> list[str] | None:
    stored: list[str] | None = json.loads(path.read_bytes())
    return stored


async def _look_up(names: Collection[str]) -> Mapping[str, list[str] | None]:
    client, gateway, _lease = conda_channel.connect()
    at_once = asyncio.Semaphore(_AT_ONCE)

    async def inside(name: str, depth: int) -> list[str] | None:
        records = await conda_channel.records(gateway, [name])
        if not records:
            return None
        newest = max(records, key=lambda record: (record.version, record.build_number))
        # A package such as matplotlib only pulls in its parts, at its own version.
        parts = [d.split()[0] for d in newest.depends if f"{newest.version}" in d.partition(" ")[2]]
        found: set[str] = set()
        if any(dependency.split()[0] == "python" for dependency in newest.depends):
            async with at_once:
                found = _named_in(await rattler.PathsJson.from_remote_url(client, newest.url))
        for part in parts if not found and depth < _MAX_DEPTH else ():
            found.update(await inside(part, depth + 1) or ())
        return sorted(found)

    return dict(zip(names, await asyncio.gather(*(inside(n, 0) for n in names)), strict=True))


def _named_in(listing: Any) -> set[str]:
    paths = [str(entry.relative_path) for entry in listing.paths] if listing else []
    return {canonicalize_name(found[1]) for path in paths if (found := _METADATA.search(path))}

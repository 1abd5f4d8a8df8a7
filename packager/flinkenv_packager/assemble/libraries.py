"""Vendors the shared libraries that an environment needs, so that a host needs only glibc."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from flinkenv_core.errors import ConflictError
from flinkenv_core.flink.loader_log import GLIBC_LIBRARIES
from flinkenv_core.install import conda
from flinkenv_core.install.conda import CondaPin
from flinkenv_core.system import cache
from flinkenv_packager import knowledge
from flinkenv_packager.assemble import slim, tree
from flinkenv_packager.assemble.derived import derive
from flinkenv_packager.assemble.parts import Member, Part, of_file
from flinkenv_packager.elf import policy
from flinkenv_packager.locking.lock import Lock

NAME = "shared libraries"


@dataclass(frozen=True)
class Libraries:
    parts: tuple[Part, ...]
    pins: tuple[CondaPin, ...]  # The packages, beyond the interpreter's, that they came from.
    preloaded: tuple[str, ...]


def vendor(parts: Sequence[Part], lock: Lock) -> Libraries:
    """From the interpreter's packages first. What no package has is left for the audit."""
    pins = lock.libraries
    known = knowledge.table()["libraries"]
    prefixes = [conda.install(p, tree.PREFIX) for p in (lock.interpreter, pins) if p]
    in_place = [path[4:] for part in parts for path in part.binaries if path.startswith("lib/lib")]
    given = {*GLIBC_LIBRARIES, *lock.contents.assume, *in_place}
    brought, lacking = _closure(parts, prefixes, given, lock.machine)
    if wanted := sorted({known[name] for name in lacking if name in known}):
        locked = [f"{pin.name} =={pin.version}" for pin in pins]
        try:
            solved = conda.solve([*wanted, *locked], lock.platform)
        except ConflictError:
            solved = pins
        if solved != pins:
            pins = tuple(sorted(solved, key=lambda pin: pin.name not in wanted))
            prefixes = [prefixes[0], conda.install(pins, tree.PREFIX)]
            brought, _ = _closure(parts, prefixes, given, lock.machine)
    needed = {name for p in parts for e in p.binaries.values() if e.runpath for name in e.needed}
    preloaded = sorted(needed & brought.keys())
    return Libraries(tuple(brought[name] for name in sorted(brought)), pins, tuple(preloaded))


def _closure(
    parts: Sequence[Part], prefixes: Sequence[cache.Entry], given: Collection[str], machine: str
) -> tuple[dict[str, Part], set[str]]:
    queue = [name for part in parts for name in _needed_from_outside(part, machine)]
    brought: dict[str, Part] = {}
    lacking = set()
    for name in queue:
        if name in given or name in brought:
            continue
        holder = next(
            (p for p in prefixes if "/" not in name and (p.path / "lib" / name).is_file()), None
        )
        if holder is None:
            lacking.add(name)
            continue
        brought[name] = _library(holder, name)
        queue += [needed for found in brought[name].binaries.values() for needed in found.needed]
    return brought, lacking


def _needed_from_outside(part: Part, machine: str) -> list[str]:
    own = policy.provided(part.binaries.items(), machine)
    native = [found for found in part.binaries.values() if found.machine == machine]
    return [name for found in native for name in found.needed if name not in own]


def _library(prefix: cache.Entry, name: str) -> Part:
    """Under the name that the loader asks for, so that it needs no link."""
    source = f"{prefix.path}/lib/{name}"
    _, (size, sha256) = derive(
        "listings", (prefix.path.name, name), lambda _: of_file(name, source)[1:3]
    )
    member = Member(f"lib/{name}", size, sha256, True, source)
    return slim.stripped(Part(NAME, (member,), leases=(prefix,)))

"""From a lock back to a plan: exactly what it pins, with the addresses found again."""

import logging
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from flinkenv_core.facts import platform
from flinkenv_core.facts.releases import release
from flinkenv_core.install import conda, needs
from flinkenv_core.install.conda import Interpreter
from flinkenv_core.install.index_settings import IndexSettings
from flinkenv_core.install.markers import name_of
from flinkenv_core.install.resolver import Resolution
from flinkenv_core.system.redact import keep_secret
from flinkenv_packager.inputs.model import Inputs, merged
from flinkenv_packager.locking import addresses, choose, fitness, indexes, staleness
from flinkenv_packager.locking.local_wheels import LocalWheel, wheel_of
from flinkenv_packager.locking.lock import Lock
from flinkenv_packager.locking.plan import Plan

log = logging.getLogger("flinkenv")

RENEW = "Run `flinkenv lock` with the same inputs, or build without --lock."


def replan(lock: Lock, inputs: Inputs, **flags: str) -> Plan:
    """`inputs` and `flags` may repeat what made the lock, and must then agree with it."""
    changes = staleness.of_target(lock, **flags | {"machine": platform.host().machine})
    changes += staleness.of_target(lock, machine=flags.get("machine", ""))
    if _repeats_the_request(inputs, lock):
        changes += staleness.of_inputs(lock, inputs)
    if changes:
        raise staleness.error(list(dict.fromkeys(changes)), RENEW)
    in_files = addresses.reread(lock.dependency_files, lock.extras)
    if not inputs.given and in_files.given:
        _warn_if_the_files_moved_on(lock, in_files)
    python = interpreter_of(lock)
    settings = settings_of(lock, inputs if inputs.given else merged([in_files, inputs]))
    wheels = local_wheels(lock, settings)
    if changes := changed_projects(lock, wheels):
        raise staleness.error(changes, RENEW)
    named = addresses.by_package(merged([in_files, inputs]), wheels.values(), lock.python)
    pins = {pin.name: replace(pin, direct=addresses.restored(pin, named)) for pin in lock.pins}
    pins |= {name: wheel.pin for name, wheel in wheels.items()}
    return Plan(lock, python, settings, list(pins.values()), list(wheels.values()))


def refuse_unmet_needs(
    locked: Plan, own_needs: Sequence[needs.Need], skip_import: Collection[str]
) -> None:
    """A lock takes no repair, and its packages or the included code may need one."""
    unmet = fitness.unmet_needs(locked.fetch(), locked.python, own_needs, skip_import)
    again = "Build without --lock, which adds {} where it can."
    unmet = [replace(fault, fix=again.format(fault.repair)) for fault in unmet]
    fitness.refuse_certain_faults(unmet, Resolution(locked.lock.pins))


def interpreter_of(lock: Lock) -> Interpreter:
    choose.check_versions(lock.python, lock.glibc)
    minor = release(lock.flink).require_python(lock.python)
    return conda.interpreter(minor, lock.platform, lock.interpreter)


def settings_of(lock: Lock, inputs: Inputs) -> IndexSettings:
    for name in lock.secrets:
        keep_secret(os.environ.get(name, ""))
    in_lock = tuple(entry for entry in lock.indexes if not addresses.is_elided(entry.value))
    with_lock = replace(inputs, indexes=inputs.indexes or in_lock)
    # A variable may be unset: a warm cache needs no token.
    found = indexes.settings_of(with_lock, os.path.expandvars, torch=lock.contents.torch)
    return indexes.with_patterns_bound(indexes.for_python(found, lock.python), lock.versions)


def local_wheels(lock: Lock, settings: IndexSettings) -> dict[str, LocalWheel]:
    return {
        name: wheel_of(path, interpreter_of(lock).executable, settings, lock.builders.get(name, ""))
        for name, path in lock.sources.items()
    }


def changed_projects(lock: Lock, wheels: Mapping[str, LocalWheel]) -> list[str]:
    locked = {pin.name: pin for pin in lock.pins}
    return [
        f"{name}: {locked[name].version} as it was -> {wheel.pin.version} as {wheel.source} is now"
        for name, wheel in wheels.items()
        if wheel.pin.hashes != locked[name].hashes
    ]


def _repeats_the_request(inputs: Inputs, lock: Lock) -> bool:
    """Addresses alone may be given beside a lock, which holds none."""
    by_address = {pin.name for pin in lock.pins if pin.direct}
    others = [r for r in inputs.requirements if not (r.url and name_of(r) in by_address)]
    return bool(inputs.given or inputs.locals or others)


def _warn_if_the_files_moved_on(lock: Lock, in_files: Inputs) -> None:
    """An old lock may be meant, as for a rollback. What was typed beside the files is not known."""
    changes = [c for c in staleness.of_inputs(lock, in_files) if not c.endswith("-> (none)")]
    if changes:
        log.warning("Building the lock as it is, though its files have changed: %s", changes[0])

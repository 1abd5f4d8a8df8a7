"""Writes a lock without building, or checks that one is current."""

import logging
import os
from dataclasses import dataclass, replace
from pathlib import Path

from flinkenv_core.errors import ConflictError, UsageError
from flinkenv_matrix.advice.diff import VersionChange, version_changes
from flinkenv_packager.build import linux
from flinkenv_packager.build.flags import LockFlags
from flinkenv_packager.build.request import BuildRequest, lock_request
from flinkenv_packager.locking import lock as locks
from flinkenv_packager.locking import lock_files, staleness
from flinkenv_packager.locking.lock import Lock
lazy from flinkenv_packager.build.pipeline import lock_here
lazy from flinkenv_packager.locking import replanning

log = logging.getLogger("flinkenv")


@dataclass(frozen=True)
class Locked:
    lock_file: Path
    lock: Lock
    changes: tuple[VersionChange, ...] = ()  # Against the lock that was there before.

    @property
    def packages(self) -> dict[str, str]:
        return self.lock.versions


def lock(flags: LockFlags) -> Locked:
    """With `check`, raises ConflictError for a lock that is stale or missing."""
    request = lock_request(flags)
    path = request.lock_file
    before = _readable(path) if flags.upgrade else lock_files.earlier(request.earlier_lock)
    if before and not (flags.requirements or flags.requirement_files):
        request = _with_the_locks_inputs(request, before)
    if before and not (request.flink or staleness.names_flink(request.inputs)):
        request = replace(request, flink=before.flink)
    if flags.check:
        return _checked(request, before)
    made = linux.run(lock_here, request)
    changes = version_changes(_versions(before), _versions(made)) if before else ()
    for change in staleness.of_contents(before.contents, made.contents) if before else ():
        log.info("%s", change)
    for name in request.upgraded if before else ():
        if name not in (change.name for change in changes):
            log.info("%s stays: no newer version fits the requirements and the other pins", name)
    return Locked(path, made, tuple(changes))


def _readable(path: Path) -> Lock | None:
    try:
        return locks.load(path)
    except UsageError, FileNotFoundError:
        return None


def _with_the_locks_inputs(request: BuildRequest, before: Lock) -> BuildRequest:
    """With no requirement given, the lock says what it is of. Flags still win."""
    return replace(
        request,
        inputs=lock_files.inputs_of(before, request.inputs.typed),
        extras=before.extras,
        glibc=request.glibc or before.glibc,
        allow_undeclared=request.allow_undeclared or bool(before.undeclared),
        contents=request.contents.over(before.contents),
    )


def _checked(request: BuildRequest, locked: Lock | None) -> Locked:
    fix = "Run `flinkenv lock` with the same inputs, and without --check."
    if locked is None:
        path = os.path.relpath(request.lock_file)
        raise ConflictError(f"There is no lock at {path}.", fix, id="missing-lock")
    changes = staleness.of_target(locked, **request.target)
    changes += staleness.of_inputs(locked, request.inputs)
    changes += staleness.of_contents(locked.contents, request.contents)
    if locked.sources and not changes:
        changes += linux.run(changed_projects, request)
    if changes:
        raise staleness.error(changes, fix)
    return Locked(request.lock_file, locked)


def changed_projects(request: BuildRequest) -> list[str]:
    """A local project is locked by the hash of its wheel, so it has to be built."""
    locked = locks.load(request.lock_file)
    wheels = replanning.local_wheels(locked, replanning.settings_of(locked, request.inputs))
    return replanning.changed_projects(locked, wheels)


def _versions(locked: Lock) -> dict[str, str]:
    return {"python": locked.python, **locked.versions}

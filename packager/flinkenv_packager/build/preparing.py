"""The stage that `build` and `lock` share: from a request to a plan and the included files."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from flinkenv_core.errors import UsageError
from flinkenv_core.facts.platform import DEFAULT_GLIBC
from flinkenv_core.install import needs
from flinkenv_core.install.resolver import Resolution
from flinkenv_packager.artifact import aws
from flinkenv_packager.artifact.formats import Format
from flinkenv_packager.assemble import audit, includes, slim
from flinkenv_packager.assemble.includes import Included
from flinkenv_packager.assemble.write import own_files
from flinkenv_packager.build.request import BuildRequest, check_contents, check_target
from flinkenv_packager.locking import heavy, lock_files, planning, replanning, staleness
from flinkenv_packager.locking import lock as locks
from flinkenv_packager.locking.kept_pins import Kept
from flinkenv_packager.locking.lock import ContentFlags, Lock
from flinkenv_packager.locking.plan import Plan

log = logging.getLogger("flinkenv")


def prepare(request: BuildRequest) -> tuple[Plan, Included]:
    locked = locks.load(request.from_lock) if request.from_lock else None
    contents = request.contents.over(locked.contents if locked else ContentFlags())
    check_contents(contents, None if request.is_only_a_lock else request.format)
    outputs = [*request.written, *request.not_included]
    own_files.refuse_overwriting(outputs, _read_by_the_build(request, contents, locked))
    for note in request.inputs.notes:
        log.info("%s", note)
    included = includes.select(contents.include, outputs, slim.matcher(slim.patterns(contents)))
    includes.log_summary(included)
    if _has_size_limit(request, contents):
        audit.check_included_size(included.files.values(), request.shipped_as, contents.assume)
    own_needs = needs.of_files(included.files)

    if locked:
        plan = _from_the_lock(request, locked, contents, own_needs)
    else:
        plan = _resolved(request, contents, own_needs)
    check_target(plan.lock.flink, plan.lock.python, request.shipped_as)
    _tell(plan.lock, contents)
    return replace(plan, lock=replace(plan.lock, contents=contents)), included


def _from_the_lock(
    request: BuildRequest, locked: Lock, contents: ContentFlags, own_needs: Sequence[needs.Need]
) -> Plan:
    if contents.torch != locked.contents.torch:
        changes = staleness.of_contents(locked.contents, contents)
        raise staleness.error(changes, replanning.RENEW)
    plan = replanning.replan(locked, request.inputs, **request.target)
    limit = _has_size_limit(request, contents)
    advice = (request.command, lock_files.as_typed(locked), locked.flink, plan.python.minor)
    heavy.check(Resolution(locked.pins), limit, *advice)
    replanning.refuse_unmet_needs(plan, own_needs, contents.skip_import)
    return plan


def _resolved(
    request: BuildRequest, contents: ContentFlags, own_needs: Sequence[needs.Need]
) -> Plan:
    earlier = lock_files.earlier(request.earlier_lock)
    _refuse_upgrades_without_effect(request, earlier)
    if earlier and request.earlier_lock:
        name = os.path.relpath(request.earlier_lock)
        log.info("Keeping the pins of %s where they fit; --upgrade resolves anew", name)
    plan = planning.plan(
        request.inputs,
        flink=request.flink,
        python=request.python,
        glibc=request.glibc or (aws.GLIBC if request.format is Format.AWS else DEFAULT_GLIBC),
        machine=request.machine,
        allow_undeclared=request.allow_undeclared,
        torch=contents.torch,
        own_needs=own_needs,
        skip_import=contents.skip_import,
        has_size_limit=_has_size_limit(request, contents),
        fetches_cuda=not request.is_only_a_lock,
        kept=Kept(earlier, request.upgraded),
        command=request.command,
    )
    arguments = lock_files.arguments_to_keep(request.inputs)
    return replace(plan, lock=replace(plan.lock, extras=request.extras, arguments=arguments))


def _has_size_limit(request: BuildRequest, contents: ContentFlags) -> bool:
    is_served_by_flink = not (request.shipped_as.is_installed or request.is_only_a_lock)
    return is_served_by_flink and (
        request.format is Format.AWS or audit.SHARED_STORAGE not in contents.assume
    )


def _refuse_upgrades_without_effect(request: BuildRequest, earlier: Lock | None) -> None:
    of_project = {pin.name: pin.file for pin in request.inputs.locked if pin.is_firm}
    for name in request.upgraded:
        if name in of_project:
            raise UsageError(
                f"{of_project[name]} decides the version of {name}.",
                "Upgrade it there, with the project's own tool.",
            )
        if earlier and name not in (*earlier.versions, "python"):
            raise UsageError(
                f"The lock has no package {name!r} to upgrade.",
                "Give a package's name alone. To choose a version, pass --replace NAME==VERSION.",
            )


def _read_by_the_build(
    request: BuildRequest, contents: ContentFlags, locked: Lock | None
) -> list[Path]:
    wanted = request.inputs
    read = [*wanted.files, *(local.path for local in wanted.locals), *contents.include]
    read += filter(None, (contents.job, contents.jar))
    return [*read, *locked.dependency_files, *locked.sources.values()] if locked else read


def _tell(lock: Lock, contents: ContentFlags) -> None:
    for repair in lock.repairs:
        log.info("Added %s: %s", repair.requirement, repair.cause)
    for forced in lock.undeclared:
        log.info("Forced %s past the range that another package declares", forced)
    for name in contents.skip_import:
        if name not in lock.versions:
            raise UsageError(f"--skip-import {name} is not installed.", "Give a package's name.")
        log.info("Not checking that %s imports", name)

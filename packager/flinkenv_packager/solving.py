"""Resolves until the pins suit the target: past caps if that is allowed, and with wheels."""

import contextlib
import logging
import platform
from collections.abc import Sequence
from dataclasses import replace

from packaging.requirements import Requirement

from flinkenv_matrix import advice, resolver
from flinkenv_matrix.errors import ConflictError
from flinkenv_matrix.markers import name_of
from flinkenv_matrix.releases import Release
from flinkenv_matrix.resolver import Request, Resolution
from flinkenv_matrix.results import AXIS_PACKAGES, Result
from flinkenv_packager import conflicts, index
from flinkenv_packager.inputs.model import asked_for

log = logging.getLogger("flinkenv")


def resolve(
    request: Request,
    limits: Sequence[Requirement],
    table: Sequence[Result],
    flink: Release,
    allow_undeclared: bool,
) -> Resolution:
    """With `allow_undeclared`, only the caps that stand in the way are lifted."""
    request, resolution = _past_caps(request, limits, table, flink, allow_undeclared)
    return replace(_prefer_wheels(request, resolution), forced=request.overrides)


def _past_caps(
    request: Request,
    limits: Sequence[Requirement],
    table: Sequence[Result],
    flink: Release,
    allow_undeclared: bool,
) -> tuple[Request, Resolution]:
    while True:
        try:
            resolution = _repaired(request)
        except ConflictError as error:
            blocked = asked_for(conflicts.capped(error, limits))
            axes = asked_for([r for r in limits if name_of(r) in AXIS_PACKAGES])
            known = advice.advise(table, flink.version, request.python.minor, axes)
            if not allow_undeclared or set(blocked) <= set(request.overrides):
                raise conflicts.explain(error, limits, known) from None
            overrides = tuple(sorted({*request.overrides, *blocked}))
            preferred = known.best.packages if known.best else request.preferred
            request = replace(request, overrides=overrides, preferred=preferred)
            continue
        # An override replaces a repair of the same package, but yields to a constraint.
        if overridden := [f for f in resolution.repairs if f in resolution.unrepaired]:
            bounded = (*request.constraints, *(fault.repair for fault in overridden))
            with contextlib.suppress(ConflictError):
                repaired = _repaired(replace(request, constraints=bounded))
                repairs = (*overridden, *repaired.repairs)
                return replace(request, constraints=bounded), replace(repaired, repairs=repairs)
        return request, resolution


def _prefer_wheels(request: Request, resolution: Resolution) -> Resolution:
    """uv takes the newest version even if it must compile it, which ties it to this machine."""
    python, tried = request.python, set[str]()
    while True:
        pins = [pin for pin in resolution.pins if not pin.direct]
        packages = index.offered(pins, python, request.index_env)
        lacking = index.lacking_wheels(packages, python.minor, python.glibc, platform.machine())
        name = next((name for name in lacking if name not in tried), None)
        if name is None:
            only_source = [p["name"] for p in packages if not p.get("wheels")]
            return replace(resolution, without_wheels=(*lacking, *only_source))
        tried.add(name)
        stricter = replace(request, requirements=(*request.requirements, f"--only-binary {name}"))
        try:
            resolution, request = _repaired(stricter), stricter
        except ConflictError:
            log.warning("%s has no wheel for the target, and is compiled here.", name)


def _repaired(request: Request) -> Resolution:
    return resolver.resolve_repaired(request, resolver.resolve_beside_flink)

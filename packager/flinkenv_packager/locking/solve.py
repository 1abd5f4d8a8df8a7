"""Resolves until the pins suit the target: past caps if that is allowed, and with wheels."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from packaging.requirements import Requirement

from flinkenv_core.errors import ConflictError
from flinkenv_core.facts.releases import Release, release
from flinkenv_core.install import resolver
from flinkenv_core.install.markers import name_of
from flinkenv_core.install.resolver import Resolution, ResolveRequest
from flinkenv_matrix.advice import recommend
from flinkenv_matrix.advice.recommend import Advice
from flinkenv_matrix.model.result import AXIS_PACKAGES, Result
from flinkenv_packager.inputs.model import asked_for
from flinkenv_packager.locking import caps_in_conflict, indexes

log = logging.getLogger("flinkenv")


@dataclass(frozen=True)
class Solver:
    flink: Release
    limits: Sequence[Requirement]  # The user's requirements and constraints.
    table: Sequence[Result]
    of_flink: Collection[str]  # The packages that Flink brings by itself.
    allow_undeclared: bool = False
    source_only: Collection[str] = ()

    def solve(self, request: ResolveRequest) -> Resolution:
        """Raises ConflictError in uv's words."""
        named = [name_of(Requirement(line)) for line in request.requirements if line[0] != "-"]
        request = replace(request, settings=indexes.with_patterns_bound(request.settings, named))
        request, resolution = self._past_caps(request)
        # A package that a pattern binds to an index may come in only as a dependency.
        everything = indexes.with_patterns_bound(request.settings, resolution.versions)
        if added := sorted(everything.bound.keys() - request.settings.bound.keys()):
            return self.solve(replace(request, requirements=(*request.requirements, *added)))
        forced = [r for r in self.limits if name_of(r) in {name for _, name in request.lifted}]
        resolution = self._with_wheels(request, resolution)
        return replace(resolution, forced=asked_for(forced), settings=request.settings)

    def tested(self, python: str) -> Advice:
        """What the table says of the user's axes: for this patch, or else for its line."""
        axes = asked_for([r for r in self.limits if name_of(r) in AXIS_PACKAGES])
        exact = recommend.advise(self.table, self.flink.version, python, axes)
        if exact.verdict != "untested":
            return exact
        return recommend.advise(self.table, release(self.flink.line).version, python, axes)

    def _repaired(self, request: ResolveRequest) -> Resolution:
        return resolver.resolve_repaired(
            request, lambda asked: resolver.resolve_beside_flink(asked, self.of_flink)
        )

    def _past_caps(self, request: ResolveRequest) -> tuple[ResolveRequest, Resolution]:
        """With `allow_undeclared`, only the caps that stand in the way are lifted."""
        while True:
            try:
                return request, self._repaired(request)
            except ConflictError as error:
                in_the_way = caps_in_conflict.against(error, self.limits)
                lifted = {*request.lifted, *((cap.owner, cap.name) for cap in in_the_way)}
                if not self.allow_undeclared or lifted == {*request.lifted}:
                    raise
            best = self.tested(request.python.minor).best
            axes = {name: getattr(best, name) for name in AXIS_PACKAGES} if best else {}
            preferred = {**request.preferred, **axes}
            request = replace(request, lifted=tuple(sorted(lifted)), preferred=preferred)

    def _with_wheels(self, request: ResolveRequest, resolution: Resolution) -> Resolution:
        """uv takes the newest version even if it must compile it, which ties it to this machine."""
        python = request.python
        tried = set(self.source_only)
        while True:
            pins = [pin for pin in resolution.pins if not pin.direct]
            packages = indexes.offered(pins, python, request.settings)
            lacking = indexes.lacking_wheels(packages, python.minor, python.platform)
            name = next((name for name in lacking if name not in tried), None)
            if name is None:
                return self._described(
                    resolution, {p["name"]: p for p in packages}, lacking, request
                )
            tried.add(name)
            only_wheels = f"--only-binary {name}"
            stricter = replace(request, requirements=(*request.requirements, only_wheels))
            try:
                resolution = self._repaired(stricter)
                request = stricter
            except ConflictError:
                log.warning("%s has no wheel for the target, and is compiled here.", name)

    def _described(
        self,
        resolution: Resolution,
        packages: Mapping[str, indexes.Package],
        lacking: Sequence[str],
        request: ResolveRequest,
    ) -> Resolution:
        """With what the index tells of each pin's files."""
        python = request.python
        pins = []
        for pin in resolution.pins:
            if pin.name in self.source_only and not pin.direct:
                pin = replace(pin, hashes=(indexes.source_hash(packages[pin.name]),))
            pins.append(pin)
        only_source = [n for n, p in packages.items() if n in self.source_only or "wheels" not in p]
        sizes = [
            indexes.wheel_size(package, python.minor, python.platform)
            for package in packages.values()
        ]
        return replace(
            resolution,
            pins=tuple(pins),
            without_wheels=(*lacking, *only_source),
            download_bytes=sum(sizes),
        )

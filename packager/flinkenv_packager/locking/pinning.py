"""Settles every pin, between a project's own lock, an earlier lock of ours, and the repairs."""

import contextlib
import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from packaging.requirements import Requirement
from packaging.version import Version

from flinkenv_core.errors import ConflictError, InstallError, MachineError
from flinkenv_core.faults import blame, table
from flinkenv_core.install import distributions, needs, resolver
from flinkenv_core.install.conda import Interpreter
from flinkenv_core.install.distributions import Distribution
from flinkenv_core.install.markers import applies, name_of
from flinkenv_core.install.resolver import JARS, Pin, Resolution, ResolveRequest
from flinkenv_packager.inputs.model import Inputs, ProjectPin, line_of
from flinkenv_packager.locking import conflicts, fitness, heavy, staleness
from flinkenv_packager.locking.advised import AdvisedCommand
from flinkenv_packager.locking.choose import FLINK
from flinkenv_packager.locking.conflicts import Conflict
from flinkenv_packager.locking.kept_pins import Kept
from flinkenv_packager.locking.local_wheels import LocalWheel
from flinkenv_packager.locking.solve import Solver

log = logging.getLogger("flinkenv")


@dataclass(frozen=True)
class Pinning:
    inputs: Inputs
    solver: Solver
    wheels: Sequence[LocalWheel]
    kept: Kept
    own_needs: Sequence[needs.Need]
    skip_import: Collection[str]
    has_size_limit: bool
    fetches_cuda: bool
    command: AdvisedCommand
    fetched: dict[Pin, Distribution] = field(default_factory=dict)

    def resolve(self, request: ResolveRequest, addresses: Mapping[str, str]) -> Resolution:
        """`addresses` replace those that the requirements name."""
        locked = staleness.locked_for(self.inputs.locked, request.python.version)
        of_lock = {name: pin.url for name, pin in locked.items() if pin.url}
        request = _at_addresses(request, {**addresses, **of_lock})
        versions = {name: pin.version for name, pin in locked.items() if not pin.url}
        request = replace(request, preferred={**request.preferred, **versions})
        resolution = self._holding_what_is_locked(request, locked)
        fitness.refuse_certain_faults(resolution.unrepaired, resolution)
        self._tell_departures(locked, resolution)
        return resolution

    def _holding_what_is_locked(
        self, request: ResolveRequest, locked: Mapping[str, ProjectPin]
    ) -> Resolution:
        """A project's lock yields only to a repair, or to a --flink that it was not made for."""
        is_for_this_flink = (
            FLINK not in locked or locked[FLINK].version == self.solver.flink.version
        )
        firm = [pin for pin in locked.values() if pin.is_firm and not pin.url and is_for_this_flink]
        lines = [f"{pin.name}=={pin.version}" for pin in firm if pin.name not in (FLINK, JARS)]
        held = replace(request, constraints=(*request.constraints, *lines))
        if only_upgrades := self.kept.held():
            with contextlib.suppress(ConflictError):  # The requirements have changed too.
                return self._repaired(
                    replace(held, constraints=(*held.constraints, *only_upgrades))
                )
        if lines:
            try:
                if not (resolution := self._repaired(held)).unrepaired:
                    return resolution
            except ConflictError as error:
                if not error.id:
                    raise self._explained(error, held, lines) from None
        try:
            return self._repaired(request)
        except ConflictError as error:
            raise (error if error.id else self._explained(error, request, ())) from None

    def _explained(
        self, error: ConflictError, request: ResolveRequest, locked: Sequence[str]
    ) -> ConflictError:
        solver = replace(self.solver, limits=[*self.solver.limits, *map(Requirement, locked)])
        return Conflict(error, request, solver, self.inputs, self.command).explained()

    def _repaired(self, request: ResolveRequest) -> Resolution:
        """A ConflictError with no `id` is still in uv's words."""
        return resolver.resolve_repaired(
            request, self._solve, faults_of=lambda found: self._unmet_needs(found, request.python)
        )

    def _solve(self, request: ResolveRequest) -> Resolution:
        found = self.solver.solve(request)
        fitness.refuse_wrong_name([Requirement(pin.name) for pin in found.pins])
        if found.unrepaired:
            raise conflicts.unrepaired(found.unrepaired[0], found)
        if not self.fetched:
            target = self.solver.flink.version, request.python.minor
            heavy.check(found, self.has_size_limit, self.command, self.inputs, *target)
        return replace(found, pins=self._with_hashes(found.pins, request.python))

    def _with_hashes(self, pins: Sequence[Pin], python: Interpreter) -> tuple[Pin, ...]:
        """The project's own hashes replace the index's, so that only those files are installed."""
        versions = {pin.name: pin.version for pin in pins}
        given: dict[str, set[str]] = {}
        for requirement, value in self.inputs.hashes:
            if applies(requirement, python.version):
                given.setdefault(name_of(requirement), set()).add(value)
        for entry in self.inputs.locked:
            is_taken = entry.url or _is_same(versions.get(entry.name, ""), entry.version)
            if is_taken and entry.hashes and entry.name not in self.inputs.source_only:
                given.setdefault(entry.name, set()).update(entry.hashes)
        local = {wheel.pin.name: wheel.pin for wheel in self.wheels}

        def hashed(pin: Pin) -> Pin:
            if pin.name in given:
                return replace(pin, hashes=tuple(sorted(given[pin.name])))
            return self.kept.with_hashes(pin)

        return tuple(local.get(pin.name) or hashed(pin) for pin in pins)

    def _unmet_needs(self, found: Resolution, python: Interpreter) -> list[table.Fault]:
        unread = set() if self.fetches_cuda else heavy.cuda_torch(found.versions)
        pins = [pin for pin in found.pins if pin.name not in (JARS, *unread)]
        with self._own_hashes_as_findings():
            installed = distributions.fetch_all(pins, python, found.settings, self.fetched)
        return fitness.unmet_needs(installed, python, self.own_needs, self.skip_import)

    @contextlib.contextmanager
    def _own_hashes_as_findings(self) -> Iterator[None]:
        """Against the index's own hash, a mismatch is a damaged download."""
        try:
            yield
        except MachineError as error:
            if error.id == blame.HASH_MISMATCH and (self.inputs.hashes or self.inputs.locked):
                fix = "Check the hash in the project's files, and that the index is the project's."
                raise InstallError(error.cause, fix, log=error.log) from None
            raise

    def _tell_departures(self, locked: Mapping[str, ProjectPin], resolution: Resolution) -> None:
        for name, version in resolution.versions.items():
            pin = locked.get(name)
            if pin and version and not (pin.url or _is_same(version, pin.version)):
                log.warning(
                    "%s has %s %s, which had to move to %s.", pin.file, name, pin.version, version
                )
        firm = [pin.file for pin in locked.values() if pin.is_firm]
        asked = {name_of(wanted) for wanted in self.solver.limits if not wanted.url}
        if firm and (unlocked := sorted(asked.intersection(resolution.versions) - {*locked})):
            log.warning("%s has no %s, so that was resolved now.", firm[0], ", ".join(unlocked))


def _at_addresses(request: ResolveRequest, addresses: Mapping[str, str]) -> ResolveRequest:
    """uv refuses two addresses for one package, such as a branch and its locked commit."""
    if not addresses:
        return request

    def readdressed(line: str) -> str:
        wanted = None if line.startswith("-") else Requirement(line)
        if not (wanted and wanted.url and name_of(wanted) in addresses):
            return line
        return line_of(
            wanted.name, wanted.extras, f" @ {addresses[name_of(wanted)]}", wanted.marker
        )

    placed = [f"{name} @ {address}" for name, address in addresses.items()]
    return replace(
        request,
        requirements=tuple(map(readdressed, request.requirements)),
        constraints=(*map(readdressed, request.constraints), *placed),
    )


def _is_same(version: str, other: str) -> bool:
    try:
        return Version(version) == Version(other)
    except ValueError:
        return False

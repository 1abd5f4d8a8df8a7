"""From what the user asks for to a lock. Packages are fetched, since their files have a say."""

import contextlib
import logging
import os
import platform
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from flinkenv_matrix import blame, conda, distributions, faults, needs, resolver, results, uv
from flinkenv_matrix.conda import DEFAULT_GLIBC, Interpreter
from flinkenv_matrix.distributions import Distribution
from flinkenv_matrix.errors import (
    ConflictError,
    InstallError,
    MachineError,
    NoWheelError,
    UsageError,
)
from flinkenv_matrix.markers import applies, name_of
from flinkenv_matrix.probes.package_checks import OWN_CODE
from flinkenv_matrix.redact import keep_secret
from flinkenv_matrix.releases import Release, is_version_of, release
from flinkenv_matrix.resolver import Pin, Request, Resolution
from flinkenv_matrix.results import Result
from flinkenv_packager import addresses, conflicts, index, solving, target
from flinkenv_packager.inputs.model import Inputs, asked_for, merged
from flinkenv_packager.local_wheels import LocalWheel, wheel_of
from flinkenv_packager.lock import Lock, Repair
from flinkenv_packager.target import FLINK

log = logging.getLogger("flinkenv")

_TESTED_MACHINE = "x86_64"


@dataclass(frozen=True)
class Plan:
    """A lock, and what this run needs to act on it."""

    lock: Lock
    python: Interpreter
    index_env: Mapping[str, str]
    pins: Sequence[Pin]  # The lock's, with their addresses.
    wheels: Sequence[LocalWheel] = ()  # Holding them keeps them in the cache.

    def fetch(self, *, with_jars: bool = False) -> list[Distribution]:
        pins = [pin for pin in self.pins if with_jars or pin.name != resolver.JARS]
        try:
            return distributions.fetch_all(pins, self.python, self.index_env)
        except (InstallError, MachineError) as error:
            known = set(map(addresses.elided, uv.configured_addresses(self.index_env)))
            locked = [value for _, value in self.lock.indexes if addresses.is_elided(value)]
            if lost := [host for host in locked if host not in known]:
                raise UsageError(
                    f"{error.cause}\nThe lock names an index at {lost[0]}, and holds no address.",
                    "Give it again: with -r FILE, or in pip's or uv's settings.",
                    log=error.log,
                ) from None
            raise


def plan(
    inputs: Inputs,
    *,
    flink: str = "",
    python: str = "",
    glibc: str = DEFAULT_GLIBC,
    machine: str = "",
    allow_undeclared: bool = False,
    own_needs: Sequence[needs.Need] = (),
    skip_import: Collection[str] = (),
) -> Plan:
    """Starts from the table's passing pins, and moves those that the requirements force.

    `own_needs` are those of the included code.
    Raises ConflictError or UsageError, whose `id` names the fault.
    """
    target.check_versions(python, glibc)
    _refuse_wrong_name(inputs.requirements)
    chosen = target.flink_release(inputs, flink, python)
    interpreter = target.interpreter(inputs, chosen, python, glibc)
    env = index.variables(inputs.indexes)
    table = results.published([chosen.line])
    start, bounds = _starting_pins(table, chosen, interpreter.minor)
    _refuse_machine(machine or platform.machine(), start, interpreter, env)

    wheels = [wheel_of(local.path, interpreter, env) for local in inputs.locals]
    wanted = [*inputs.requirements, *_local_requirements(inputs, wheels)]
    wanted = [r for r in wanted if applies(r, interpreter.version)]
    request = Request(
        interpreter,
        (f"{FLINK}=={chosen.version}", *map(str, wanted), *inputs.options),
        constraints=tuple(map(str, inputs.constraints)),
        preferred=start,
        index_env=env,
    )
    limits = [*wanted, *(r for r in inputs.constraints if applies(r, interpreter.version))]
    fetched: dict[Pin, Distribution] = {}

    def solve(asked: Request) -> Resolution:
        found = solving.resolve(asked, limits, table, chosen, allow_undeclared)
        _refuse_wrong_name([Requirement(pin.name) for pin in found.pins])
        if found.unrepaired:
            raise conflicts.unrepaired(found.unrepaired[0], found)
        return replace(found, pins=_with_hashes(found.pins, inputs, wheels, interpreter))

    def unmet_needs(found: Resolution) -> list[faults.Fault]:
        pins = [pin for pin in found.pins if pin.name != resolver.JARS]
        new = [pin for pin in pins if pin not in fetched]
        with _own_hashes_are_findings(inputs):
            fetched.update(zip(new, distributions.fetch_all(new, interpreter, env), strict=True))
        return _unmet_needs([fetched[pin] for pin in pins], interpreter, own_needs, skip_import)

    log.info("Resolving for Flink %s and Python %s", chosen.version, interpreter.minor)
    try:
        resolution = resolver.resolve_repaired(request, solve, faults_of=unmet_needs)
    except NoWheelError as conflict:
        if python:
            raise
        # Nobody asked for this Python, and an old pin may have wheels for the one before.
        older = replace(inputs, python=(*inputs.python, SpecifierSet(f"<{interpreter.minor}")))
        try:
            return plan(
                older,
                flink=chosen.version,
                glibc=glibc,
                machine=machine,
                allow_undeclared=allow_undeclared,
                own_needs=own_needs,
                skip_import=skip_import,
            )
        except UsageError:
            raise conflict from None
    _refuse_certain_faults(resolution.unrepaired, resolution)
    origins = {pin.name: pin.direct for pin in resolution.pins if pin.direct}
    origins |= {wheel.pin.name: wheel.source.name for wheel in wheels}
    from_source = {*resolution.without_wheels, *(n for n in origins if ".whl" not in origins[n])}

    lock = Lock(
        chosen.version,
        interpreter.version,
        glibc,
        platform.machine(),
        interpreter.pins,
        tuple(replace(pin, direct=addresses.elided(pin.direct)) for pin in resolution.pins),
        requirements=asked_for(wanted),
        constraints=asked_for(inputs.constraints),
        repairs=_repairs(resolution, bounds),
        undeclared=resolution.forced,
        moved=_moved(resolution, start, limits),
        sources={wheel.pin.name: wheel.source for wheel in wheels},
        builders=dict.fromkeys(sorted(from_source - {resolver.JARS}), ""),
        indexes=tuple(map(addresses.elided_index, inputs.indexes)),
        secrets=tuple(sorted(set(inputs.secrets))),
        dependency_files=tuple(dict.fromkeys(inputs.files)),
    )
    return Plan(lock, interpreter, env, resolution.pins, wheels)


def replan(lock: Lock, inputs: Inputs, **flags: str) -> Plan:
    """Exactly the lock. `inputs` and `flags` may repeat what made it, and bring addresses."""
    for flag, wanted in flags.items():
        if wanted and not is_version_of(getattr(lock, flag), wanted):
            raise _stale(f"is for --{flag} {getattr(lock, flag)}, not {wanted}")
    if lock.machine != platform.machine():
        raise _stale(f"is for {lock.machine}, and this machine is {platform.machine()}")
    target.check_versions(lock.python, lock.glibc)
    python = conda.interpreter(
        release(lock.flink).require_python(lock.python), lock.glibc, lock.interpreter
    )
    in_files = addresses.reread(lock.dependency_files, lock.extras)
    in_lock = [entry for entry in lock.indexes if not addresses.is_elided(entry.value)]
    # A variable may be unset: a warm cache needs no token.
    env = index.variables(inputs.indexes or [*in_lock, *in_files.indexes], os.path.expandvars)
    for name in lock.secrets:
        keep_secret(os.environ.get(name, ""))
    wheels = {
        name: wheel_of(path, python, env, lock.builders.get(name, ""))
        for name, path in lock.sources.items()
    }
    _refuse_other_requirements(lock, inputs)
    named = addresses.by_package(merged([in_files, inputs]), wheels.values(), lock.python)
    pins = {pin.name: replace(pin, direct=addresses.restored(pin, named)) for pin in lock.pins}
    for name, wheel in wheels.items():
        if wheel.pin.hashes != pins[name].hashes:
            raise _stale(f"holds another {name} than {wheel.source} does now")
        pins[name] = wheel.pin
    return Plan(lock, python, env, list(pins.values()), list(wheels.values()))


def refuse_unmet_needs(
    locked: Plan, own_needs: Sequence[needs.Need], skip_import: Collection[str]
) -> None:
    """A lock takes no repair, and its packages or the included code may need one."""
    unmet = _unmet_needs(locked.fetch(), locked.python, own_needs, skip_import)
    again = "Build without --lock, which adds {} where it can."
    unmet = [replace(fault, fix=again.format(fault.repair)) for fault in unmet]
    _refuse_certain_faults(unmet, Resolution(locked.lock.pins))


def _unmet_needs(
    installed: Sequence[Distribution],
    python: Interpreter,
    own_needs: Sequence[needs.Need],
    skip_import: Collection[str],
) -> list[faults.Fault]:
    found = needs.of_packages(installed, python.version, skip_import) | {OWN_CODE: list(own_needs)}
    versions = {package.pin.name: package.version for package in installed}
    return needs.unmet(found, versions | {"python": python.version})


def _refuse_certain_faults(unrepaired: Sequence[faults.Fault], resolution: Resolution) -> None:
    for fault in unrepaired:
        if fault.id in needs.CERTAIN:
            raise conflicts.unrepaired(fault, resolution)
        log.warning("%s %s", fault.cause, fault.fix)


@contextlib.contextmanager
def _own_hashes_are_findings(inputs: Inputs) -> Iterator[None]:
    """Against the index's own hash, a mismatch is a damaged download."""
    try:
        yield
    except MachineError as error:
        if error.id == blame.HASH_MISMATCH and inputs.hashes:
            fix = "Correct the hash in the requirements, or check what the index serves."
            raise InstallError(error.cause, fix, log=error.log) from None
        raise


def _refuse_other_requirements(lock: Lock, inputs: Inputs) -> None:
    by_address = {pin.name for pin in lock.pins if pin.direct}
    only_addresses = all(r.url and name_of(r) in by_address for r in inputs.requirements)
    if only_addresses and not inputs.locals:
        return
    given = {*asked_for([r for r in inputs.requirements if applies(r, lock.python)])}
    given |= {*asked_for(inputs.constraints), *(str(local.path) for local in inputs.locals)}
    locked = {r for r in lock.requirements if name_of(Requirement(r)) not in lock.sources}
    locked |= {*lock.constraints, *map(str, lock.sources.values())}
    if given != locked:
        raise _stale(f"was made from other requirements: {', '.join(sorted(given ^ locked))}")


def _stale(how: str) -> ConflictError:
    return ConflictError(
        f"The lock {how}.", "Build without --lock, which writes a new one.", id="stale-lock"
    )


def _refuse_wrong_name(requirements: Sequence[Requirement]) -> None:
    if "pyflink" in map(name_of, requirements):
        raise ConflictError(
            "The package named pyflink is not Flink's, and would overwrite its modules.",
            f"Remove it: Flink's package is {FLINK}.",
            id="wrong-package-name",
        )


def _starting_pins(
    table: Sequence[Result], flink: Release, python: str
) -> tuple[dict[str, str], tuple[str, ...]]:
    """With the bounds that repaired them."""
    for version in (flink.version, release(flink.line).version):
        if found := results.recommended(table, version, python):
            own = {FLINK: flink.version, resolver.JARS: flink.version}
            return found.packages | own, found.repairs
    return {FLINK: flink.version}, ()


def _repairs(resolution: Resolution, bounds: Sequence[str]) -> tuple[Repair, ...]:
    """Also those that the starting pins had in them already, and that are still needed."""
    inherited = [
        fault
        for fault in faults.table()
        if fault.repair in bounds and replace(fault, repair="").holds_for(resolution.versions)
    ]
    made = (*resolution.repairs, *inherited)
    return tuple(dict.fromkeys(Repair(fault.id, fault.repair, fault.cause) for fault in made))


def _refuse_machine(
    machine: str, start: Mapping[str, str], python: Interpreter, env: Mapping[str, str]
) -> None:
    if machine != _TESTED_MACHINE:
        pins = [Pin(name, version) for name, version in start.items() if name != resolver.JARS]
        packages = index.offered(pins, python, env)
        if names := index.lacking_wheels(packages, python.minor, python.glibc, machine):
            raise ConflictError(
                f"These have no wheel for Linux {machine} and Python {python.minor}: "
                f"{', '.join(f'{name} {start[name]}' for name in names)}.",
                f"Run Python UDFs on {_TESTED_MACHINE} nodes, or build those wheels yourself on "
                f"{machine} and offer them with --find-links in a requirements file.",
                id="no-wheel-for-machine",
            )
    if machine != platform.machine():
        raise UsageError(
            f"This machine is {platform.machine()}, and cannot run an interpreter for {machine}.",
            f"Build on Linux {machine}.",
        )


def _local_requirements(inputs: Inputs, wheels: Sequence[LocalWheel]) -> list[Requirement]:
    return [
        Requirement(f"{w.pin.name}{extras} @ {w.pin.direct}" + (f" ; {marker}" if marker else ""))
        for (_, extras, marker), w in zip(inputs.locals, wheels, strict=True)
    ]


def _with_hashes(
    pins: Sequence[Pin], inputs: Inputs, wheels: Sequence[LocalWheel], python: Interpreter
) -> tuple[Pin, ...]:
    """The user's own hashes replace the index's, so that only those files are installed."""
    given: dict[str, set[str]] = {}
    for requirement, value in inputs.hashes:
        if applies(requirement, python.version):
            given.setdefault(name_of(requirement), set()).add(value)
    local = {wheel.pin.name: wheel.pin for wheel in wheels}
    return tuple(
        local.get(pin.name) or replace(pin, hashes=tuple(sorted(given.get(pin.name, pin.hashes))))
        for pin in pins
    )


def _moved(
    resolution: Resolution, start: Mapping[str, str], limits: Sequence[Requirement]
) -> tuple[str, ...]:
    """With no tested set to compare with, whatever the user bounds counts as moved."""
    versions = resolution.versions
    if len(start) == 1:
        return tuple(
            sorted({name_of(r) for r in limits if r.specifier} & versions.keys() - {FLINK})
        )
    return tuple(name for name in versions if versions[name] != start.get(name, versions[name]))

"""From what the user asks for to a lock. Packages are fetched, since their files have a say."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from flinkenv_core.errors import NoWheelError, UsageError
from flinkenv_core.facts import platform
from flinkenv_core.facts.platform import DEFAULT_GLIBC
from flinkenv_core.facts.releases import Release, release
from flinkenv_core.facts.versions import numbers
from flinkenv_core.faults import table as faults
from flinkenv_core.install import needs, resolver
from flinkenv_core.install.conda import Interpreter
from flinkenv_core.install.index_settings import IndexSettings
from flinkenv_core.install.markers import applies, name_of
from flinkenv_core.install.resolver import Resolution, ResolveRequest
from flinkenv_matrix.model import ranking, store
from flinkenv_matrix.model.result import Result
from flinkenv_packager.inputs.model import Inputs, asked_for
from flinkenv_packager.locking import addresses, choose, fitness, indexes, kept_pins, staleness
from flinkenv_packager.locking.advised import AdvisedCommand
from flinkenv_packager.locking.choose import FLINK
from flinkenv_packager.locking.kept_pins import Kept
from flinkenv_packager.locking.local_wheels import LocalWheel, wheel_of
from flinkenv_packager.locking.lock import Lock, Repair
from flinkenv_packager.locking.pinning import Pinning
from flinkenv_packager.locking.plan import Plan
from flinkenv_packager.locking.solve import Solver

log = logging.getLogger("flinkenv")


@dataclass(frozen=True)
class PlanOptions:
    flink: str = ""
    python: str = ""
    glibc: str = DEFAULT_GLIBC
    machine: str = ""
    allow_undeclared: bool = False
    torch: str = ""
    own_needs: Sequence[needs.Need] = ()  # Those of the included code.
    skip_import: Collection[str] = ()
    has_size_limit: bool = True  # It is for an archive that Flink's blob server must serve.
    fetches_cuda: bool = True
    kept: Kept = kept_pins.NOTHING
    command: AdvisedCommand = field(default_factory=AdvisedCommand)


def plan(inputs: Inputs, **chosen: Any) -> Plan:
    """Starts from the table's passing pins, and moves those that the requirements force.

    `chosen` are the fields of `Options`. Raises ConflictError or UsageError, whose `id` names
    the fault.
    """
    options = PlanOptions(**chosen)
    choose.check_versions(options.python, options.glibc)
    fitness.refuse_wrong_name(inputs.requirements)
    fitness.refuse_freeze_leftovers(inputs)
    settings = indexes.settings_of(inputs, torch=options.torch)
    flink, for_target = _flink_of(inputs, options, settings)
    target = platform.native(options.glibc)
    kept_python = options.kept.interpreter(target)
    while True:
        python = choose.interpreter(for_target, flink, options.python, target, kept_python)
        try:
            return _plan_for(inputs, options, settings, flink, python)
        except NoWheelError:
            older = SpecifierSet(f"<{python.minor}")
            for_target = replace(for_target, python=(*for_target.python, older))
            # If nobody asked for this Python, an old pin may have wheels for the one before.
            if options.python or not choose.pythons_for(flink, for_target.python):
                raise


def _flink_of(
    inputs: Inputs, options: PlanOptions, settings: IndexSettings
) -> tuple[Release, Inputs]:
    """With the inputs that settle the target."""
    try:
        return choose.flink_release(inputs, options.flink, options.python), inputs
    except UsageError as error:
        if error.id != "flink-version-open" or not inputs.locals:
            raise
    fuller = choose.with_what_local_projects_require(inputs, options.python, settings)
    return choose.flink_release(fuller, options.flink, options.python), fuller


def _plan_for(
    inputs: Inputs,
    options: PlanOptions,
    settings: IndexSettings,
    flink: Release,
    python: Interpreter,
) -> Plan:
    settings = indexes.for_python(settings, python.version)
    table = store.published([flink.line])
    start, bounds = _starting_pins(table, flink, python.minor)
    fitness.refuse_machine(options.machine or platform.host().machine, start, python, settings)
    wheels = [wheel_of(local.path, python.executable, settings) for local in inputs.locals]
    wanted = [*inputs.requirements, *_local_requirements(inputs, wheels)]
    wanted = [r for r in wanted if applies(r, python.version)]
    origins = staleness.origins(inputs, python.version, options.kept.versions)
    addresses_to_keep = options.kept.addresses(
        origins, addresses.by_package(inputs, (), python.version)
    )
    limits = [*wanted, *(r for r in inputs.constraints if applies(r, python.version))]
    request = ResolveRequest(
        python,
        (f"{FLINK}=={flink.version}", *map(str, wanted), *inputs.options),
        constraints=tuple(map(str, inputs.constraints)),
        preferred=options.kept.preferred(start),
        settings=settings,
    )
    pinning = Pinning(
        inputs,
        Solver(flink, limits, table, start, options.allow_undeclared, inputs.source_only),
        wheels,
        options.kept,
        own_needs=options.own_needs,
        skip_import=options.skip_import,
        has_size_limit=options.has_size_limit,
        fetches_cuda=options.fetches_cuda,
        command=options.command,
    )
    log.info("Resolving for Flink %s and Python %s", flink.version, python.minor)
    resolution = pinning.resolve(request, addresses_to_keep)
    repaired = [name_of(Requirement(fault.repair)) for fault in resolution.repairs]
    fitness.refuse_unhashed(inputs, resolution.pins, [*start, *repaired])
    _tell_a_new_timestamp_unit(start, resolution.versions)

    lock = Lock(
        flink.version,
        python.version,
        python.platform.glibc,
        python.platform.machine,
        python.pins,
        tuple(replace(pin, direct=addresses.elided(pin.direct)) for pin in resolution.pins),
        requirements=asked_for(wanted),
        constraints=asked_for(inputs.constraints),
        repairs=_repairs(resolution, bounds),
        undeclared=resolution.forced,
        moved=_moved(resolution, start, limits),
        sources={wheel.pin.name: wheel.source for wheel in wheels if wheel.pin in resolution.pins},
        builders=dict.fromkeys(_built_from_source(resolution, wheels), ""),
        indexes=addresses.elided_indexes(inputs),
        secrets=tuple(sorted(set(inputs.secrets))),
        dependency_files=tuple(path.absolute() for path in inputs.given if _can_be_reread(path)),
        origins=staleness.origins(inputs, python.version, resolution.versions),
    )
    lock = options.kept.carried_into(lock)
    return Plan(lock, python, resolution.settings, resolution.pins, wheels, pinning.fetched)


def _can_be_reread(path: Path) -> bool:
    return path.is_dir() or path.is_file()


def _built_from_source(resolution: Resolution, wheels: Sequence[LocalWheel]) -> list[str]:
    files = {pin.name: pin.direct for pin in resolution.pins if pin.direct}
    files |= {wheel.pin.name: wheel.source.name for wheel in wheels if wheel.pin.name in files}
    direct = [name for name, file in files.items() if ".whl" not in file]
    return sorted({*resolution.without_wheels, *direct} - {resolver.JARS})


def _tell_a_new_timestamp_unit(before: Mapping[str, str], after: Mapping[str, str]) -> None:
    def unit(versions: Mapping[str, str]) -> str:
        keeps_arrows = numbers(versions["pyarrow"]) >= (13,) and numbers(versions["pandas"]) >= (2,)
        return "milliseconds" if keeps_arrows else "nanoseconds"

    has_both = all(versions.get(n) for versions in (before, after) for n in ("pyarrow", "pandas"))
    if has_both and unit(before) != unit(after):
        log.warning(
            "With pyarrow %s and pandas %s, a pandas UDF gets TIMESTAMP(3) in %s, where this "
            "Flink's usual pins give %s. Convert with astype('datetime64[ns]') first.",
            *(after["pyarrow"], after["pandas"], unit(after), unit(before)),
        )


def _starting_pins(
    table: Sequence[Result], flink: Release, python: str
) -> tuple[dict[str, str], tuple[str, ...]]:
    """With the bounds that repaired them."""
    for version in (flink.version, release(flink.line).version):
        if found := ranking.recommended(table, version, python):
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


def _local_requirements(inputs: Inputs, wheels: Sequence[LocalWheel]) -> list[Requirement]:
    return [
        Requirement(f"{w.pin.name}{extras} @ {w.pin.direct}" + (f" ; {marker}" if marker else ""))
        for (_, extras, marker), w in zip(inputs.locals, wheels, strict=True)
    ]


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

"""Refuses requirements and pins that cannot work, each by its well-known cause."""

import logging
from collections.abc import Collection, Mapping, Sequence

from packaging.requirements import Requirement

from flinkenv_core.errors import ConflictError, UsageError
from flinkenv_core.facts.platform import DEFAULT_MACHINE, Platform
from flinkenv_core.faults import table
from flinkenv_core.install import needs, resolver
from flinkenv_core.install.conda import Interpreter
from flinkenv_core.install.distributions import Distribution
from flinkenv_core.install.index_settings import IndexSettings
from flinkenv_core.install.markers import applies, name_of
from flinkenv_core.install.resolver import Pin, Resolution
from flinkenv_core.probes.package_checks import OWN_CODE
from flinkenv_packager import knowledge
from flinkenv_packager.inputs.model import Inputs
from flinkenv_packager.locking import conflicts, indexes
from flinkenv_packager.locking.choose import FLINK

log = logging.getLogger("flinkenv")


def refuse_wrong_name(requirements: Sequence[Requirement]) -> None:
    if "pyflink" in map(name_of, requirements):
        raise ConflictError(
            "The package named pyflink is not Flink's, and would overwrite its modules.",
            f"Remove it: Flink's package is {FLINK}.",
            id="wrong-package-name",
        )


def refuse_freeze_leftovers(inputs: Inputs) -> None:
    leftovers = knowledge.table()["freeze-leftovers"]
    places = dict(inputs.origins)
    names = [
        name_of(r) for r in inputs.requirements if name_of(r) in leftovers and applies(r, "3.11")
    ]
    if names:
        raise ConflictError(
            "\n".join(f"{places.get(n, 'The project')}: {n} {leftovers[n]}." for n in names),
            "Remove the line." if len(names) == 1 else "Remove those lines.",
            id="freeze-leftover",
        )


def refuse_unhashed(inputs: Inputs, pins: Sequence[Pin], exempt: Collection[str]) -> None:
    """As pip does under --require-hashes. `exempt` are those that flinkenv adds by itself."""
    hashed = {name_of(wanted) for wanted, _ in inputs.hashes}
    asked = set(map(name_of, inputs.requirements))
    lacking = [
        p.name for p in pins if p.name not in hashed and (p.name in asked or p.name not in exempt)
    ]
    if inputs.hashes_required_by and lacking:
        raise ConflictError(
            f"{inputs.hashes_required_by[0]} requires hashes, and {', '.join(lacking)} has none.",
            "Pin every package with its hashes, as `uv pip compile --generate-hashes` does.",
            id="hashes-required",
        )


def refuse_machine(
    machine: str, start: Mapping[str, str], python: Interpreter, settings: IndexSettings
) -> None:
    if machine != DEFAULT_MACHINE:
        pins = [Pin(name, version) for name, version in start.items() if name != resolver.JARS]
        packages = indexes.offered(pins, python, settings)
        if names := indexes.lacking_wheels(
            packages, python.minor, Platform(machine, python.platform.glibc)
        ):
            raise ConflictError(
                f"These have no wheel for Linux {machine} and Python {python.minor}: "
                f"{', '.join(f'{name} {start[name]}' for name in names)}.",
                f"Run Python UDFs on {DEFAULT_MACHINE} nodes, or build those wheels yourself on "
                f"{machine} and offer them with --find-links in a requirements file.",
                id="no-wheel-for-machine",
            )
    if machine != python.platform.machine:
        raise UsageError(
            f"This machine is {python.platform.machine}, and cannot run a Python for {machine}.",
            f"Build on Linux {machine}.",
        )


def unmet_needs(
    installed: Sequence[Distribution],
    python: Interpreter,
    own_needs: Sequence[needs.Need],
    skip_import: Collection[str],
) -> list[table.Fault]:
    found = needs.of_packages(installed, python.version, skip_import) | {OWN_CODE: list(own_needs)}
    versions = {package.pin.name: package.version for package in installed}
    return needs.unmet(found, versions | {"python": python.version})


def refuse_certain_faults(unrepaired: Sequence[table.Fault], resolution: Resolution) -> None:
    for fault in unrepaired:
        if fault.id in needs.CERTAIN:
            raise conflicts.unrepaired(fault, resolution)
        log.warning("%s %s", fault.cause, fault.fix)

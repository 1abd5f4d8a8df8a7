"""A plan's packages, fetched and installed in the cache: what every later stage works on."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from flinkenv_core.install import distributions, needs
from flinkenv_core.install.distributions import Distribution
from flinkenv_core.install.resolver import JARS
from flinkenv_packager.artifact.formats import Format
from flinkenv_packager.assemble import tree
from flinkenv_packager.locking.choose import FLINK
from flinkenv_packager.locking.lock import Lock
from flinkenv_packager.locking.plan import Plan

log = logging.getLogger("flinkenv")


@dataclass(frozen=True)
class Fetched:
    plan: Plan
    installed: Sequence[Distribution]
    lock: Lock  # The plan's, with what only the files can tell: some versions, and back ends.

    @property
    def runtime(self) -> list[Distribution]:
        """Flink's own packages. Old Beams import setuptools without asking for it."""
        return self.needed_by([FLINK, "setuptools"])

    @property
    def requested(self) -> list[str]:
        """What a cluster with PyFlink has to be given: the requirements, and their repairs."""
        of_files = needs.CERTAIN + needs.UNCERTAIN
        repairs = [repair.requirement for repair in self.lock.repairs if repair.fault in of_files]
        return [*self.lock.requirements, *repairs]

    def needed_by(self, roots: Sequence[str], without: Collection[str] = ()) -> list[Distribution]:
        among = [package for package in self.installed if package.pin.name not in without]
        return distributions.needed_and_declared(among, roots, self.lock.python)[0]


def fetch(plan: Plan, format_: Format, without: Collection[str] = ()) -> Fetched:
    log.info("Collecting %d packages", len(plan.pins))
    left_out = without if format_.has_flink_jars else (JARS, *without)
    installed = [_by_the_locked_back_end(package, plan) for package in plan.fetch(left_out)]
    by_name = {package.pin.name: package for package in installed}
    pins = [
        replace(pin, version=pin.version or by_name[pin.name].version) for pin in plan.lock.pins
    ]
    builders = {name: tree.builder(by_name[name]) for name in by_name if name in plan.lock.builders}
    return Fetched(plan, installed, replace(plan.lock, pins=tuple(pins), builders=builders))


def names_of(packages: Sequence[Distribution]) -> set[str]:
    return {package.pin.name for package in packages}


def _by_the_locked_back_end(package: Distribution, plan: Plan) -> Distribution:
    """A back end that was released since the lock would write other metadata."""
    locked = plan.lock.builders.get(package.pin.name)
    if not locked or locked == tree.builder(package):
        return package
    return distributions.fetch(package.pin, plan.python, plan.settings, locked)

"""A lock, with what one run needs to act on it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from flinkenv_matrix import distributions, resolver
from flinkenv_matrix.conda import Interpreter
from flinkenv_matrix.distributions import Distribution
from flinkenv_matrix.errors import InstallError, MachineError, UsageError
from flinkenv_matrix.index_settings import IndexSettings
from flinkenv_matrix.resolver import Pin
from flinkenv_packager import addresses
from flinkenv_packager.local_wheels import LocalWheel
from flinkenv_packager.lock import Lock


@dataclass(frozen=True)
class Plan:
    lock: Lock
    python: Interpreter
    settings: IndexSettings
    pins: Sequence[Pin]  # The lock's, with their addresses.
    wheels: Sequence[LocalWheel] = ()  # Holding them keeps them in the cache.

    def fetch(self, without: Collection[str] = (resolver.JARS,)) -> list[Distribution]:
        pins = [pin for pin in self.pins if pin.name not in without]
        try:
            return distributions.fetch_all(pins, self.python, self.settings)
        except (InstallError, MachineError) as error:
            known = set(map(addresses.elided, self.settings.addresses()))
            locked = [value for _, value in self.lock.indexes if addresses.is_elided(value)]
            if lost := [host for host in locked if host not in known]:
                raise UsageError(
                    f"{error.cause}\nThe lock names an index at {lost[0]}, and holds no address.",
                    "Give it again: with -r FILE, or in pip's or uv's settings.",
                    log=error.log,
                ) from None
            raise

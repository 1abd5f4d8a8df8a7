"""A lock, with what one run needs to act on it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from flinkenv_core.errors import InstallError, MachineError, UsageError
from flinkenv_core.install import distributions, resolver
from flinkenv_core.install.conda import Interpreter
from flinkenv_core.install.distributions import Distribution
from flinkenv_core.install.index_settings import IndexSettings
from flinkenv_core.install.resolver import Pin
from flinkenv_packager.locking import addresses
from flinkenv_packager.locking.local_wheels import LocalWheel
from flinkenv_packager.locking.lock import Lock


@dataclass(frozen=True)
class Plan:
    lock: Lock
    python: Interpreter
    settings: IndexSettings
    pins: Sequence[Pin]  # The lock's, with their addresses.
    wheels: Sequence[LocalWheel] = ()  # Holding them keeps them in the cache.
    fetched: dict[Pin, Distribution] = field(default_factory=dict)

    def fetch(self, without: Collection[str] = (resolver.JARS,)) -> list[Distribution]:
        pins = [pin for pin in self.pins if pin.name not in without]
        try:
            return distributions.fetch_all(pins, self.python, self.settings, self.fetched)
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

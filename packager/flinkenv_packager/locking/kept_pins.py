"""What a new lock keeps of the one before it: everything that does not have to move."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from packaging.requirements import Requirement

from flinkenv_core.facts.platform import Platform
from flinkenv_core.install import needs
from flinkenv_core.install.conda import CondaPin
from flinkenv_core.install.markers import name_of
from flinkenv_core.install.resolver import JARS, Pin, revision_of
from flinkenv_packager.locking import addresses
from flinkenv_packager.locking.choose import FLINK
from flinkenv_packager.locking.lock import Lock, Repair


@dataclass(frozen=True)
class Kept:
    lock: Lock | None = None
    upgraded: Collection[str] = ()  # Packages to move all the same, and perhaps "python".

    @property
    def versions(self) -> dict[str, str]:
        pins = self.lock.pins if self.lock else ()
        return {pin.name: pin.version for pin in pins if pin.name not in self.upgraded}

    def interpreter(self, target: Platform) -> tuple[CondaPin, ...]:
        is_kept = self.lock and self.lock.platform == target and "python" not in self.upgraded
        return self.lock.interpreter if self.lock and is_kept else ()

    def preferred(self, tested: Mapping[str, str]) -> dict[str, str]:
        """For another Flink, its own packages start from the table again."""
        is_same_flink = self.versions.get(FLINK) == tested[FLINK]
        both = {**tested, **self.versions} if is_same_flink else {**self.versions, **tested}
        return {name: version for name, version in both.items() if name not in self.upgraded}

    def held(self) -> tuple[str, ...]:
        """Constraints under which only the upgraded packages can move."""
        pins = self.lock.pins if self.lock and self.upgraded else ()
        free = {*self.upgraded, FLINK, JARS}
        return tuple(f"{p.name}=={p.version}" for p in pins if not p.direct and p.name not in free)

    def addresses(self, origins: Mapping[str, str], named: Mapping[str, str]) -> dict[str, str]:
        """A branch stays at its locked commit for as long as the project names the same branch."""
        if not self.lock:
            return {}
        return {
            pin.name: addresses.at_revision(named[pin.name], revision_of(pin.direct))
            for pin in self.lock.pins
            if pin.name in named and pin.name not in self.upgraded and revision_of(pin.direct)
            if self.lock.origins.get(pin.name) == origins.get(pin.name)
        }

    def with_hashes(self, pin: Pin) -> Pin:
        """An index may add files to a release. They are not taken up until the version moves."""
        for earlier in self.lock.pins if self.lock and pin.name not in self.upgraded else ():
            is_same = (earlier.name, earlier.version) == (pin.name, pin.version)
            if is_same and earlier.hashes and set(earlier.hashes) <= set(pin.hashes):
                return replace(pin, hashes=earlier.hashes)
        return pin

    def carried_into(self, new: Lock) -> Lock:
        """What the resolver does not know: back ends, libraries, and why a kept pin is as it is."""
        if not (old := self.lock):
            return new
        same = {name for name, v in self.versions.items() if new.versions.get(name) == v}

        def still_holds(repair: Repair) -> bool:
            holders = re.findall(r"\(([\w.-]+) \d", repair.cause)
            is_of_files = repair.fault in needs.CERTAIN + needs.UNCERTAIN and holders
            return (
                bool(is_of_files) and {name_of(Requirement(repair.requirement)), *holders} <= same
            )

        made = {repair.requirement for repair in new.repairs}
        repairs = [r for r in old.repairs if r.requirement not in made and still_holds(r)]
        return replace(
            new,
            repairs=(*new.repairs, *repairs),
            builders={n: old.builders.get(n, "") if n in same else "" for n in new.builders},
            libraries=old.libraries if old.interpreter == new.interpreter else (),
            compressors=old.compressors,
        )


NOTHING = Kept()

"""What a user asks of one package's version, in a form that is quick to hold against results."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass

lazy from packaging.requirements import InvalidRequirement, Requirement
lazy from packaging.specifiers import SpecifierSet
lazy from packaging.utils import canonicalize_name

from flinkenv_core.errors import UsageError
from flinkenv_core.facts.versions import numbers
from flinkenv_core.system.redact import hosts_only
lazy from flinkenv_core.install.markers import applies

_AXIS_FIXES = {
    "flink": "Pass it as --flink 1.20.",
    "python": "Pass it as --python 3.11.",
    "java": "Look it up with `flinkenv table --flink 1.20 --java 17`.",
}
MAX_REQUIREMENT_LENGTH = 500


@dataclass(frozen=True)
class VersionRange:
    name: str  # A distribution's canonical name, "python" or "java".
    specifier: str

    @classmethod
    def exactly(cls, name: str, prefix: str) -> VersionRange:
        """As an axis flag means it: 2.2 is any 2.2.x."""
        whole = name in ("python", "java") or prefix.count(".") > 1 or prefix.islower()
        return cls(name, f"=={prefix}" if whole else f"=={prefix}.*")

    @property
    def text(self) -> str:
        return self.name + self.specifier

    @property
    def bounds(self) -> list[str]:
        return [part.strip("<>=!~.*") for part in self.specifier.split(",") if part]

    def allows(self, version: str) -> bool:
        return _contains(self.specifier, version)

    def example(self, known: Iterable[str]) -> str:
        """An allowed version for an axis flag: the newest known one, else a bound, else none."""
        allowed = [version for version in set(known) if version and self.allows(version)]
        if allowed:
            return max(allowed, key=numbers)
        for bound in filter(self.allows, self.bounds):
            # To a flag, 2.2 is the newest 2.2.x; to `==`, it is 2.2.0.
            padded = bound + ".0" * (2 - bound.count("."))
            return bound if self.allows(f"{bound}.999") and bound.count(".") < 2 else padded
        return ""


def parse_ranges(requirements: Iterable[str], flink: str, python: str) -> list[VersionRange]:
    """One range a package, from the requirements whose markers hold for a worker on this Python."""
    specifiers: dict[str, list[str]] = {}
    for text in requirements:
        name, requirement = _parse(text)
        if applies(requirement, python):
            specifiers.setdefault(name, []).extend(sorted(map(str, requirement.specifier)))
    ranges = {name: VersionRange(name, ",".join(parts)) for name, parts in specifiers.items()}
    if (own := ranges.pop("apache-flink", None)) and not own.allows(flink):
        raise UsageError(
            f"{own.text} rules out Flink {flink}.",
            "Drop that requirement, or give its version to --flink.",
        )
    return list(ranges.values())


@functools.cache
def _parse(text: str) -> tuple[str, Requirement]:
    shown = hosts_only(text[:MAX_REQUIREMENT_LENGTH])
    example = "Write it as pip does, in quotes for the shell: 'pyarrow>=14'."
    if len(text) > MAX_REQUIREMENT_LENGTH:
        raise UsageError(f"A requirement is over {MAX_REQUIREMENT_LENGTH} characters.", example)
    try:
        requirement = Requirement(text.strip())
    except InvalidRequirement, RecursionError:
        raise UsageError(f"{shown!r} is not a requirement.", example) from None
    name = canonicalize_name(requirement.name)
    # `pyarrow 14` and `requirements.txt` are valid names, and would pass as other packages.
    if requirement.url or (name[0].isdigit() and not name.strip("0123456789-")):
        raise UsageError(f"{shown!r} does not name a package and its versions.", example)
    if name.endswith(("-txt", "-toml", "-yml", "-yaml", "-whl")) and "." in requirement.name:
        raise UsageError(
            f"{shown!r} is a file, not a requirement.", f"Check it with `flinkenv doctor {shown}`."
        )
    if name in ("python", "java", "flink"):
        raise UsageError(f"{shown!r} is an axis, not a package.", _AXIS_FIXES[name])
    if name == "pyflink":
        raise UsageError("pyflink is not Flink's package.", "Flink's is apache-flink.")
    return name, requirement


@functools.cache
def _contains(specifier: str, version: str) -> bool:
    return SpecifierSet(specifier).contains(version, prereleases=True)

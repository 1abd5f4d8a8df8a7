"""What each Flink line supports, from releases.toml."""

import functools
import re
from dataclasses import dataclass
from pathlib import Path

from flinkenv_core.errors import UsageError
from flinkenv_core.facts.versions import minor_of, numbers
from flinkenv_core.system.resources import read_table

TABLE = Path(__file__).with_suffix(".toml")


@dataclass(frozen=True)
class Release:
    version: str
    pythons: tuple[str, ...]  # Oldest first.
    javas: tuple[str, ...]
    default_java: str

    @property
    def line(self) -> str:
        return minor_of(self.version)

    @property
    def default_python(self) -> str:
        return self.pythons[-1]

    def at_least(self, version: str) -> bool:
        return numbers(self.version) >= numbers(version)

    def require_python(self, python: str) -> str:
        """The minor of `python`, if this release has wheels for it."""
        if minor_of(python) not in self.pythons:
            raise UsageError(
                f"Flink {self.version} has no wheels for Python {python}.",
                f"Use Python {', '.join(self.pythons)}.",
            )
        return minor_of(python)


@functools.cache
def known() -> dict[str, Release]:
    """Every known release by version, oldest first."""
    lines = read_table(TABLE)
    return {
        version: Release(
            version, tuple(line["pythons"]), tuple(line["javas"]), line["default_java"]
        )
        for line in lines.values()
        for version in line["versions"]
    }


def newest_patches() -> list[Release]:
    return list({item.line: item for item in known().values()}.values())


def release(version: str) -> Release:
    """`1.20` is the newest patch of that line. An unlisted, newer patch inherits its facts."""
    if not isinstance(version, str):
        raise UsageError(f"The Flink version {version!r} is not text.", 'Write it like "1.20".')
    if version in known():
        return known()[version]
    lines = {item.line: item for item in newest_patches()}
    newest = lines.get(minor_of(version))
    if newest is None or not re.fullmatch(r"\d+\.\d+(\.\d+)?", version):
        raise UsageError(
            f"Flink {version!r} is not a release that flinkenv knows.",
            f"Use one of {', '.join(lines)}, or a patch such as {list(known())[-1]}.",
        )
    if version == newest.line:
        return newest
    if numbers(version) < numbers(newest.version):
        patches = [v for v in known() if minor_of(v) == newest.line]
        raise UsageError(f"Flink {version} has no Linux wheels.", f"Use {', '.join(patches)}.")
    return Release(version, newest.pythons, newest.javas, newest.default_java)

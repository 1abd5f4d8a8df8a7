"""What the user asks to run: a combination of versions, some of them left open."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from flinkenv_core.errors import UsageError
from flinkenv_core.facts.releases import release
from flinkenv_core.facts.versions import is_version_of, minor_of
from flinkenv_matrix.model.result import AXIS_PACKAGES, Result

AXES = ("flink", "python", *AXIS_PACKAGES, "java")


@dataclass(frozen=True)
class Cell:
    """A package version may be exact, a prefix (`2.1` is its newest patch), or empty."""

    flink: str
    python: str
    java: str
    pandas: str = ""
    pyarrow: str = ""
    numpy: str = ""
    plain: bool = False  # Whatever a bare `pip install apache-flink==X` gives, with no repairs.

    @property
    def pinned(self) -> dict[str, str]:
        return {name: getattr(self, name) for name in AXIS_PACKAGES if getattr(self, name)}

    @property
    def id(self) -> str:
        packages = ["plain"] if self.plain else [n + v for n, v in self.pinned.items()]
        return "-".join([f"flink{self.flink}", f"py{self.python}", *packages, f"java{self.java}"])

    @property
    def command(self) -> str:
        """The command line that runs this cell."""
        axes = {"flink": self.flink, "python": self.python, **self.pinned, "java": self.java}
        flags = " ".join(f"--{name} {version}" for name, version in axes.items())
        return f"flinkenv test {flags}" + (" --plain" if self.plain else "")

    def covers(self, result: Result) -> bool:
        """Whether running this cell could have given that result's combination."""
        ours = (self.flink, self.python, self.java, self.plain)
        return ours == (result.flink, result.python_minor, result.java_major, result.plain) and all(
            is_version_of(getattr(result, name), wanted) for name, wanted in self.pinned.items()
        )


def cell_of(result: Result) -> Cell:
    """The cell that runs a result's combination again."""
    packages = {} if result.plain else {name: getattr(result, name) for name in AXIS_PACKAGES}
    return Cell(
        result.flink, result.python_minor, result.java_major, plain=result.plain, **packages
    )


def cross(
    flink: Sequence[str],
    python: Sequence[str] = (),
    pandas: Sequence[str] = (),
    pyarrow: Sequence[str] = (),
    numpy: Sequence[str] = (),
    java: Sequence[str] = (),
    *,
    plain: bool = False,
) -> list[Cell]:
    """Every combination of the given versions. Python and Java default to the release's own."""
    if not flink:
        raise UsageError(
            "No Flink version is given.", "Pass --flink, or set flink in [tool.flinkenv]."
        )
    if plain and (pandas or pyarrow or numpy):
        raise UsageError("--plain leaves every package to pip.", "Drop it, or the package pins.")
    _check("Python", python, r"3\.\d+(\.\d+)?", "3.11")
    for version in python:
        if version != minor_of(version):
            raise UsageError(
                f"A cell runs the newest patch of its Python, and cannot be held to {version}.",
                f"Write {minor_of(version)}. `flinkenv build --python {version}` takes a patch.",
            )
    _check("Java", java, r"[1-9]\d?", "17")
    for name, versions in zip(AXIS_PACKAGES, (pandas, pyarrow, numpy), strict=True):
        _check(name, versions, r"\d+(\.\d+){0,3}((a|b|rc|\.post)\d+)?", "2.2 or 2.2.3")
    cells = [
        Cell(item.version, minor, major, pandas_, pyarrow_, numpy_, plain)
        for item in map(release, flink)
        for major in java or [item.default_java]
        for minor in python or [item.default_python]
        for pandas_, pyarrow_, numpy_ in itertools.product(
            pandas or [""], pyarrow or [""], numpy or [""]
        )
    ]
    return list(dict.fromkeys(cells))


def _check(axis: str, versions: Sequence[str], pattern: str, example: str) -> None:
    for version in versions:
        if not (isinstance(version, str) and re.fullmatch(pattern, version, re.ASCII)):
            raise UsageError(
                f"{version!r} is not a {axis} version.",
                f"Write it like {example}, and repeat the flag for several.",
            )

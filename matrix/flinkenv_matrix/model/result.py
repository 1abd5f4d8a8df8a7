"""The result of a cell."""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from flinkenv_core.facts.versions import minor_of

AXIS_PACKAGES = ("pandas", "pyarrow", "numpy")

Outcome = Literal["pass", "fail", "uninstallable", "error"]
Verdict = Literal["pass", "fail", "wrong", "unsupported"]


class Key(NamedTuple):
    """What a result is of. A newer result with the same key replaces it."""

    flink: str
    python: str  # The minor.
    pandas: str  # In a plain cell, where pip chose these three, each is "plain".
    pyarrow: str
    numpy: str
    java: str  # The major.
    project: str
    machine: str


@dataclass(frozen=True)
class Evidence:
    date: str
    platform: str
    lock: str  # A digest of every pin, the interpreter's and the JDK's included.
    probes: str  # A digest of the scripts that ran.
    stage: str  # resolve, install, import, job or done.
    log: str = ""


@dataclass(frozen=True)
class Result:
    flink: str
    python: str
    pandas: str
    pyarrow: str
    numpy: str
    java: str
    outcome: Outcome
    declared: bool
    evidence: Evidence
    cause: str = ""
    fix: str = ""
    fault: str = ""  # An id in the fault table.
    probes: Mapping[str, Verdict] = field(default_factory=dict)
    observed: Mapping[str, str] = field(default_factory=dict)  # What a probe saw, by its name.
    suite: str = "smoke"
    plain: bool = False  # The set that a bare `pip install apache-flink==X` gave.
    project: str = ""  # A digest of a team's own requirements and job; empty in the table.
    repairs: tuple[str, ...] = ()  # Bounds from the fault table that the set was resolved with.
    others: Mapping[str, str] = field(default_factory=dict)  # The pins that are not an axis.

    @property
    def python_minor(self) -> str:
        return minor_of(self.python)

    @property
    def java_major(self) -> str:
        return self.java.partition(".")[0]

    @property
    def machine(self) -> str:
        """The CPU that it ran on."""
        return self.evidence.platform.removeprefix("linux-").partition("-")[0]

    @property
    def packages(self) -> dict[str, str]:
        """Every installed distribution, by name."""
        axes = {name: getattr(self, name) for name in AXIS_PACKAGES if getattr(self, name)}
        return dict(sorted({**self.others, **axes, "apache-flink": self.flink}.items()))

    @property
    def key(self) -> Key:
        axes = ("plain",) * 3 if self.plain else (self.pandas, self.pyarrow, self.numpy)
        return Key(
            self.flink, self.python_minor, *axes, self.java_major, self.project, self.machine
        )

    def to_json(self) -> dict[str, Any]:
        return _as_dict(self) | {"evidence": _as_dict(self.evidence)}


def _as_dict(value: Result | Evidence) -> dict[str, Any]:
    """`asdict` copies deeply and slowly, and `vars` lacks the defaults of a value that was read."""
    return {name: getattr(value, name) for name in value.__dataclass_fields__}


def today() -> str:
    return datetime.datetime.now(datetime.UTC).date().isoformat()

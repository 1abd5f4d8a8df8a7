"""What each probe of `--suite full` shows, from data/probes.toml.

A probe's name is its key in `Result.probes` and `Result.observed`.
"""

import functools
from dataclasses import dataclass

from flinkenv_matrix.model import tables

HAZARDS = "Value hazards"
WORKAROUNDS = "Workarounds"


@dataclass(frozen=True)
class Probe:
    name: str
    title: str
    group: str
    observes: str = ""  # What its entry in `Result.observed` is when it passes, if it has one.


@dataclass(frozen=True)
class Hazard:
    """It is present in a cell whose probe `name` is `wrong` (silently) or `fail` (loudly)."""

    name: str
    title: str
    problem: str
    workaround: str

    @property
    def workaround_probe(self) -> str:
        """The probe that runs the same input with the workaround applied."""
        return f"{self.name}-workaround"


@functools.cache
def hazards() -> tuple[Hazard, ...]:
    return tuple(Hazard(name, **row) for name, row in tables.table("probes")[HAZARDS].items())


@functools.cache
def probes() -> dict[str, Probe]:
    """Every probe by name, in the order to show them. Hazards and workarounds come last."""
    found = [
        Probe(name, group=group, **row)
        for group, rows in tables.table("probes").items()
        if group != HAZARDS
        for name, row in rows.items()
    ]
    found += [Probe(hazard.name, hazard.title, HAZARDS) for hazard in hazards()]
    found += [Probe(h.workaround_probe, f"{h.title}: workaround", WORKAROUNDS) for h in hazards()]
    return {probe.name: probe for probe in found}

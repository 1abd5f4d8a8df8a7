"""One environment's benchmark, from the question to the answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from flinkenv_core.errors import UsageError
from flinkenv_packager.bench import measure, sweep
from flinkenv_packager.bench.measure import Run
from flinkenv_packager.bench.targets import Measured
from flinkenv_packager.bench.workload import Case

SCHEMA = 1


@dataclass(frozen=True)
class Report:
    versions: Mapping[str, str]
    runs: Sequence[Run]
    budget_bytes: int = 0  # Only a sweep has one.

    @property
    def recommended(self) -> Run | None:
        return sweep.recommend(self.runs, self.budget_bytes)

    @property
    def ok(self) -> bool:
        """A sweep may well find sizes that fail: it only needs one to recommend."""
        if self.budget_bytes:
            return self.recommended is not None
        return not any(run.error for run in self.runs)

    @property
    def title(self) -> str:
        names = {"flink": "Flink", "python": "Python", "java": "Java"}
        return ", ".join(f"{names.get(name, name)} {v}" for name, v in self.versions.items())


def by_form(target: Measured, forms: Sequence[str], rows: int, repeats: int) -> Report:
    """With no `forms`, all that the environment has."""
    available = measure.forms_of(target)
    if missing := [form for form in forms if form not in available]:
        raise UsageError(
            f"This environment has no form {missing[0]!r}.", f"Use {', '.join(available)}."
        )
    cases = [Case(form, rows) for form in available if form in (forms or available)]
    return Report(target.versions, measure.measure(target, cases, repeats))


def by_size(target: Measured, cases: Sequence[Case], budget_bytes: int, repeats: int) -> Report:
    return Report(target.versions, measure.measure(target, cases, repeats), budget_bytes)


def document(reports: Sequence[Report]) -> dict[str, Any]:
    """What `bench --json` prints."""
    return {
        "schema": SCHEMA,
        "runs": [{**r.versions, **run.to_json()} for r in reports for run in r.runs],
        "recommended": [
            {**report.versions, "settings": best.case.settings}
            for report in reports
            if (best := report.recommended)
        ],
    }

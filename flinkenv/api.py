"""The commands as functions. They print nothing, and read no `[tool.flinkenv]`."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ParamSpec

from flinkenv_matrix import advice, cells, log_reader, results, runner
from flinkenv_matrix.advice import Advice
from flinkenv_matrix.errors import (
    ConflictError,
    FindingError,
    FlinkenvError,
    MachineError,
    UsageError,
)
from flinkenv_matrix.log_reader import Explanation
from flinkenv_matrix.releases import release
from flinkenv_matrix.results import Result
from flinkenv_matrix.run_cell import Options
from flinkenv_packager import artifact as artifacts
from flinkenv_packager import build as building
from flinkenv_packager import doctor as doctoring
from flinkenv_packager import recipes
from flinkenv_packager.build import Built
from flinkenv_packager.doctor import Report
from flinkenv_packager.request import Request, StrPath, request
from flinkenv_packager.verify import Verification, verify

__all__ = [
    "Advice",
    "Built",
    "ConflictError",
    "Explanation",
    "FindingError",
    "FlinkenvError",
    "MachineError",
    "Report",
    "Result",
    "UsageError",
    "Verification",
    "build",
    "doctor",
    "explain",
    "recipe",
    "recommend",
    "run_cells",
    "table",
    "verify",
]

Flags = ParamSpec("Flags")


def _taking_the_arguments_of(ask: Callable[Flags, Request]) -> Callable[Flags, Built]:
    @functools.wraps(ask, assigned=())
    def build(*arguments: Flags.args, **flags: Flags.kwargs) -> Built:
        """Resolves, locks, builds, audits and verifies. The arguments are the command's flags."""
        return building.build(ask(*arguments, **flags))

    return build


build = _taking_the_arguments_of(request)


def table(own_results: StrPath | None = None) -> list[Result]:
    """Every published cell, with those in the folder `own_results` over them."""
    return results.published(own=Path(own_results) if own_results else None)


def recommend(
    flink: str, *requirements: str, python: str | None = None, own_results: StrPath | None = None
) -> Advice:
    """The best tested set that meets the requirements, or the nearest ones."""
    known = results.published([release(flink).line], Path(own_results) if own_results else None)
    return advice.advise(known, flink, python, requirements)


def run_cells(
    flink: str | Sequence[str],
    *,
    suite: str = "smoke",
    jobs: int = 0,
    results_folder: StrPath | None = None,
    **axes: str | Sequence[str],
) -> list[Result]:
    """Runs each combination of `flink` and the `axes`: python, pandas, pyarrow, numpy, java."""
    if unknown := axes.keys() - cells.AXES:
        raise UsageError(f"There is no axis {min(unknown)!r}.", f"Use {', '.join(cells.AXES)}.")
    given = {"flink": flink, **axes}
    listed: dict[str, Any] = {
        name: v if isinstance(v, list | tuple) else [v] for name, v in given.items()
    }
    work = dict.fromkeys(cells.cross(**listed, plain=False), Options(suite))
    with runner.Runner(Path(results_folder) if results_folder else None) as matrix:
        return matrix.run_all(work, jobs)


def recipe(artifact: StrPath, target: recipes.Target, job: StrPath | None = None) -> str:
    """The command, manifest or snippet that deploys an artifact."""
    return recipes.recipe(artifacts.read(str(artifact)), target, Path(job) if job else None)


def doctor(path: StrPath, *, flink: str = "", python: str = "", glibc: str = "") -> Report:
    """Checks an interpreter, a venv, a dependency file or anyone's archive."""
    return doctoring.examine(Path(path), doctoring.Target(flink, python, glibc=glibc))


def explain(log: StrPath) -> Explanation:
    """The root cause in a Flink or pip log."""
    with open(log, "rb") as stream:
        return log_reader.explain(stream)

"""The commands as functions. They print nothing, and read no `[tool.flinkenv]`."""

import functools
import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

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
from flinkenv_packager import locking, recipes
from flinkenv_packager.build import Built
from flinkenv_packager.doctor import Report
from flinkenv_packager.flags import BuildFlags, LockFlags, StrPath
from flinkenv_packager.locking import Locked
from flinkenv_packager.verify import Verification, verify

__all__ = [
    "Advice",
    "Built",
    "ConflictError",
    "Explanation",
    "FindingError",
    "FlinkenvError",
    "Locked",
    "MachineError",
    "Report",
    "Result",
    "UsageError",
    "Verification",
    "build",
    "doctor",
    "explain",
    "lock",
    "recipe",
    "recommend",
    "run_cells",
    "table",
    "verify",
]

Flags = ParamSpec("Flags")
Given = TypeVar("Given")
Value = TypeVar("Value")


def _taking(
    flags: Callable[Flags, Given], work: Callable[[Given], Value]
) -> Callable[Flags, Value]:
    """`work` as a function whose arguments are the fields of `flags`."""

    @functools.wraps(work)
    def call(*arguments: Flags.args, **named: Flags.kwargs) -> Value:
        return work(flags(*arguments, **named))

    returned = inspect.signature(work).return_annotation
    vars(call)["__signature__"] = inspect.signature(flags).replace(return_annotation=returned)
    return call


build = _taking(BuildFlags, building.build)
lock = _taking(LockFlags, locking.lock)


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

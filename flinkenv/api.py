"""The commands as functions. They print nothing, and read no `[tool.flinkenv]`."""

import functools
import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from flinkenv_core.arguments import StrPath
from flinkenv_core.errors import (
    ConflictError,
    FindingError,
    FlinkenvError,
    MachineError,
    UsageError,
)
from flinkenv_core.facts.releases import release
from flinkenv_core.faults import logs
from flinkenv_core.faults.logs import Explanation
from flinkenv_matrix.advice.recommend import Advice, advise
from flinkenv_matrix.model import cell, store
from flinkenv_matrix.model.result import Result
from flinkenv_matrix.run import runner
from flinkenv_matrix.run.cell import RunOptions
from flinkenv_packager import doctor as doctoring
from flinkenv_packager import recipes
from flinkenv_packager.build import dispatch, lock_only
from flinkenv_packager.build.flags import BuildFlags, LockFlags
from flinkenv_packager.build.lock_only import Locked
from flinkenv_packager.build.pipeline import Built
from flinkenv_packager.docker import lookup
from flinkenv_packager.doctor import Report
from flinkenv_packager.verify.verify import Verification, verify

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


def _taking[**Flags, Given, Value](
    flags: Callable[Flags, Given], work: Callable[[Given], Value]
) -> Callable[Flags, Value]:
    """`work` as a function whose arguments are the fields of `flags`."""

    @functools.wraps(work)
    def call(*arguments: Flags.args, **named: Flags.kwargs) -> Value:
        return work(flags(*arguments, **named))

    returned = inspect.signature(work).return_annotation
    vars(call)["__signature__"] = inspect.signature(flags).replace(return_annotation=returned)
    return call


build = _taking(BuildFlags, dispatch.build)
lock = _taking(LockFlags, lock_only.lock)


def table(own_results: StrPath | None = None) -> list[Result]:
    """Every published cell, with those in the folder `own_results` over them."""
    return store.published(own=Path(own_results) if own_results else None)


def recommend(
    flink: str, *requirements: str, python: str | None = None, own_results: StrPath | None = None
) -> Advice:
    """The best tested set that meets the requirements, or the nearest ones."""
    known = store.published([release(flink).line], Path(own_results) if own_results else None)
    return advise(known, flink, python, requirements)


def run_cells(
    flink: str | Sequence[str],
    *,
    suite: str = "smoke",
    jobs: int = 0,
    results_folder: StrPath | None = None,
    **axes: str | Sequence[str],
) -> list[Result]:
    """Runs each combination of `flink` and the `axes`: python, pandas, pyarrow, numpy, java."""
    if unknown := axes.keys() - cell.AXES:
        raise UsageError(f"There is no axis {min(unknown)!r}.", f"Use {', '.join(cell.AXES)}.")
    given = {"flink": flink, **axes}
    listed: dict[str, Any] = {
        name: v if isinstance(v, list | tuple) else [v] for name, v in given.items()
    }
    work = dict.fromkeys(cell.cross(**listed, plain=False), RunOptions(suite))
    with runner.Runner(Path(results_folder) if results_folder else None) as matrix:
        return matrix.run_all(work, jobs)


def recipe(artifact: StrPath, target: recipes.Destination, job: StrPath | None = None) -> str:
    """The command, manifest or snippet that deploys an artifact."""
    return recipes.recipe(lookup.find_artifact(str(artifact)), target, Path(job) if job else None)


def doctor(path: StrPath, *, flink: str = "", python: str = "", glibc: str = "") -> Report:
    """Checks an interpreter, a venv, a dependency file or anyone's archive."""
    return doctoring.examine(Path(path), doctoring.ClusterFacts(flink, python, glibc=glibc))


def explain(log: StrPath) -> Explanation:
    """The root cause in a Flink or pip log."""
    with open(log, "rb") as stream:
        return logs.explain(stream)

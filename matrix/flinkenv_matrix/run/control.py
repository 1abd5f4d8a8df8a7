"""Keeps the machine's faults out of the results where no log shows them.

A failure with no specific cause counts only if a cell that is known to pass still does, here and
now. A cell that has installed before does not become uninstallable because an index lacks a file.
"""

import functools
from collections.abc import Callable, Iterable
from dataclasses import replace

from flinkenv_core.facts.versions import minor_of, numbers
from flinkenv_core.faults import blame
from flinkenv_core.flink import worker_checks
from flinkenv_matrix.model.cell import Cell, cell_of
from flinkenv_matrix.model.ranking import all_recommended
from flinkenv_matrix.model.result import Result
from flinkenv_matrix.model.store import published
from flinkenv_matrix.run.smoke import WRONG_VALUE

RunCell = Callable[[Cell], Result]
_FOUND_BY_A_CHECK = (WRONG_VALUE, worker_checks.FAULT)


def confirmed(cell: Cell, result: Result, stored: Iterable[Result], run: RunCell) -> Result:
    """The result, or an `error` in its place. `run` runs a cell with no project's additions."""
    if result.outcome == "uninstallable":
        return _unless_it_installed_before(cell, result, stored)
    is_specific = blame.is_specific(result.fault) or result.fault in _FOUND_BY_A_CHECK
    if result.outcome != "fail" or is_specific:
        return result
    # Where only a team's probe failed, the same cell without their additions is the control.
    control = cell if result.probes.get("smoke") == "pass" else _published_control(result)
    seen = run(control)
    if seen.outcome == "pass":
        return result
    return _as_error(
        result,
        f"{result.cause} But {control.id}, which is known to pass, fails here too: {seen.cause}",
        "The machine is at fault. Check its memory and load, raise --timeout, and try again.",
    )


def _published_control(failed: Result) -> Cell:
    """The nearest recommended set other than the failed one, so that little is fetched."""

    def nearness(other: Result) -> tuple[object, ...]:
        return (
            other.flink == failed.flink,
            minor_of(other.flink) == minor_of(failed.flink),
            other.python_minor == failed.python_minor,
            numbers(other.flink),
            numbers(other.python),
        )

    own = failed.key._replace(project="")
    others = [other for other in all_recommended(_published()) if other.key != own]
    return cell_of(max(others, key=nearness))


def _unless_it_installed_before(cell: Cell, result: Result, stored: Iterable[Result]) -> Result:
    if result.fault == blame.BUILD_FAILED:  # A new build tool can break an old source package.
        return result
    for earlier in (*stored, *_published()):
        if earlier.outcome == "pass" and earlier.project == result.project and cell.covers(earlier):
            return _as_error(
                result,
                f"{result.cause} It passed on {earlier.evidence.date}.",
                "Check that the index and the conda channel serve what they did then.",
            )
    return result


def _as_error(result: Result, cause: str, fix: str) -> Result:
    return replace(result, outcome="error", cause=cause, fix=fix, fault="")


@functools.cache
def _published() -> list[Result]:
    return published()

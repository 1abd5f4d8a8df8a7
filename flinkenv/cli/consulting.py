"""What `table`, `recommend`, `constraints` and `diff` share: their results, and their target."""

import gc
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument

from flinkenv.cli import options
from flinkenv_core.errors import UsageError
from flinkenv_core.facts import settings
from flinkenv_core.facts.releases import release
from flinkenv_matrix.advice import recommend
from flinkenv_matrix.model import store
from flinkenv_matrix.model.result import Result

Flink = Annotated[
    str | None, options.axis_option("flink", "Your cluster's Flink; 1.20 is its newest patch.")
]
Python = Annotated[
    str | None, options.axis_option("python", "Such as 3.11. Left out, the newest that serves.")
]
Requirements = Annotated[
    list[str] | None, Argument(metavar="REQUIREMENT", help="Such as 'pyarrow>=14'.")
]


def own_results(folder: Path | None, configured: settings.Settings) -> Path | None:
    """A folder that only the settings name may not have been written yet."""
    kept = configured.root / configured.results
    return folder or (kept if configured.results and kept.exists() else None)


def known_results(folder: Path | None, flinks: Collection[str] = ()) -> list[Result]:
    """The published results with the user's own over them; only of these Flinks' lines, if any."""
    lines = {release(flink).line for flink in flinks}
    # The process ends within a second, and looking for cycles would take a fifth of that time.
    gc.disable()
    known = store.published(lines, folder)
    gc.freeze()
    return known


def advise(
    flink: str | None, python: str | None, requirements: Sequence[str], folder: Path | None
) -> tuple[recommend.Advice, list[Result]]:
    """The advice, and the results that it was drawn from."""
    configured = settings.load()
    flink = flink or _only("flink", configured.flink)
    if not flink:
        raise UsageError("No Flink version is given.", "Pass your cluster's: --flink 1.20.")
    python = python or _only("python", configured.python)
    known = known_results(own_results(folder, configured), [flink])
    return recommend.advise(known, flink, python, requirements), known


def _only(axis: str, versions: Sequence[str]) -> str | None:
    if len(versions) > 1:
        raise UsageError(
            f"[tool.flinkenv] lists several versions for {axis}: {', '.join(versions)}.",
            f"Choose one with --{axis}.",
        )
    return versions[0] if versions else None


def no_set(found: recommend.Advice, requirements: Sequence[str], python: str | None) -> str:
    """The first line of an answer that has no best set."""
    target = f"Flink {found.flink}, Python {python}" if python else f"Flink {found.flink}"
    asked = ", ".join([target, *requirements])
    if found.failing:
        return f"Fails: {asked}. No set of the {len(found.failing)} tested passes."
    return f"Untested: {asked}."

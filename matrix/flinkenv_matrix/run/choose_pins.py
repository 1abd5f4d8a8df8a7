"""Chooses a cell's packages."""

from collections.abc import Sequence

from packaging.requirements import Requirement

from flinkenv_core.errors import ConflictError, MachineError
from flinkenv_core.facts.releases import known
from flinkenv_core.faults.table import Fault
from flinkenv_core.install import distributions, needs
from flinkenv_core.install.conda import Interpreter
from flinkenv_core.install.resolver import Resolution, ResolveRequest, resolve_repaired
from flinkenv_matrix.model.cell import Cell
from flinkenv_matrix.model.result import AXIS_PACKAGES
from flinkenv_matrix.run import plain_pip
from flinkenv_matrix.run.project import Project

# The axis packages and all that they depend on.
_AXIS_FAMILY = (*AXIS_PACKAGES, "python-dateutil", "pytz", "six", "tzdata")


def choose(cell: Cell, python: Interpreter, project: Project | None = None) -> Resolution:
    """With a team's packages, also the bounds that their files need, as a build adds them."""
    if cell.plain:
        return plain_pip.resolve(cell.flink, python)
    if not (project and project.requirements):
        return _choose(cell, python, ())

    def unmet_needs(resolution: Resolution) -> list[Fault]:
        installed = distributions.fetch_all(resolution.pins, python)
        found = needs.of_packages(installed, python.version, project.skip_import)
        return needs.unmet(found, resolution.versions | {"python": python.version})

    return resolve_repaired(
        ResolveRequest(python, project.requirements),
        lambda request: _choose(cell, python, request.requirements),
        frozen=cell.pinned,
        faults_of=unmet_needs,
    )


def _choose(cell: Cell, python: Interpreter, extra: Sequence[str]) -> Resolution:
    """Flink's dependencies are resolved once a day; a cell only swaps the axis packages."""
    roots = (f"apache-flink=={cell.flink}", *extra)
    pinned = {name: _requirement(name, version) for name, version in cell.pinned.items()}
    if extra and pinned:
        # A team's packages may have other versions that suit the pins better.
        try:
            return resolve_repaired(ResolveRequest(python, (*roots, *pinned.values())))
        except ConflictError:
            pass
    base = _resolve_flink(cell.flink, ResolveRequest(python, roots))
    if not pinned:
        return base
    preferred = {n: v for n, v in base.versions.items() if n in _AXIS_FAMILY}
    wanted = tuple(pinned.get(name, name) for name in AXIS_PACKAGES)
    try:
        axes = resolve_repaired(ResolveRequest(python, wanted, preferred=preferred))
    except ConflictError:
        # The pins contradict each other's metadata, and are honoured all the same.
        forced = ResolveRequest(
            python, wanted, overrides=tuple(pinned.values()), preferred=preferred
        )
        axes = resolve_repaired(forced, frozen=pinned)
    pins = {pin.name: pin for pin in (*base.pins, *axes.pins)}
    kept = [f for f in base.repairs if Requirement(f.repair).name not in AXIS_PACKAGES]
    return Resolution(tuple(pins[name] for name in sorted(pins)), (*kept, *axes.repairs))


def _resolve_flink(flink: str, request: ResolveRequest) -> Resolution:
    try:
        return resolve_repaired(request)
    except ConflictError as conflict:
        if len(request.requirements) > 1 or flink not in known():
            raise
        # A known release installs by itself, so this says nothing about the cell.
        raise MachineError(
            f"The package index lacks what Flink {flink} needs. {conflict.cause}",
            "Check the index settings of pip and uv.",
            log=conflict.log,
        ) from None


def _requirement(name: str, version: str) -> str:
    return f"{name}=={version}" + ("" if version.count(".") >= 2 else ".*")

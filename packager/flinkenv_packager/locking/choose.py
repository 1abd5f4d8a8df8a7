"""Settles which Flink, Python and glibc an artifact is for, from flags and dependency files."""

import contextlib
import logging
import re
from collections.abc import Sequence

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from flinkenv_core.errors import ConflictError, UsageError
from flinkenv_core.facts import releases
from flinkenv_core.facts.platform import Platform
from flinkenv_core.facts.releases import Release
from flinkenv_core.facts.versions import minor_of, numbers
from flinkenv_core.install import conda
from flinkenv_core.install.conda import CondaPin, Interpreter
from flinkenv_core.install.index_settings import IndexSettings
from flinkenv_core.install.markers import applies, name_of
from flinkenv_core.install.resolver import JARS
from flinkenv_packager.inputs.model import Inputs, merged
from flinkenv_packager.locking.local_wheels import wheel_of

log = logging.getLogger("flinkenv")

FLINK = "apache-flink"
GLIBCS = ("2.17", "2.28", *(f"2.{minor}" for minor in range(31, 41)))  # Those that uv can target.
_PATCHES = range(40)
_COMMON_PYTHON = "3.11"  # Flink has wheels for it from 1.19 on.


def flink_release(inputs: Inputs, flink: str, python: str) -> Release:
    """Never the newest by default: a client and a cluster must agree to the patch."""
    pythons = [python] if python else sorted({*(p for r in _known() for p in r.pythons)})
    pythons = [p for p in pythons if python or _fitting(p, inputs.python)]
    wanted = [
        r
        for r in (*inputs.requirements, *inputs.constraints)
        if name_of(r) in (FLINK, JARS) and any(applies(r, p) for p in pythons)
    ]
    # A project's lock settles the patch, unless the flag names another release.
    locked = [pin.version for pin in inputs.locked if pin.name == FLINK and pin.is_firm]
    is_settled = len(locked) == 1 and flink in ("", minor_of(locked[0]))
    if is_settled and all(locked[0] in r.specifier for r in wanted):
        return releases.release(locked[0])
    asked = " and ".join(dict.fromkeys(f"{FLINK}{r.specifier}" for r in wanted))
    lines = dict.fromkeys(where for name, where in inputs.origins if name in (FLINK, JARS))
    where = f" ({'; '.join(lines)})" if lines else ""
    if flink:
        chosen = releases.release(flink)
        patches = [r for r in _known() if r.line == flink and r.version != chosen.version]
        fitting = _allowed([*patches, *_pinned(wanted, flink), chosen], wanted)
        if not fitting:
            raise ConflictError(
                f"--flink asks for {chosen.version}, and the requirements for {asked}{where}.",
                "Make both name the cluster's version.",
                id="flink-version-mismatch",
            )
        if fitting[-1] != chosen:
            log.info("Using Flink %s, as the requirements ask for %s", fitting[-1].version, asked)
        return fitting[-1]
    fitting = _allowed([*_known(), *_pinned(wanted)], wanted)
    if not fitting:
        raise ConflictError(
            f"No Flink release meets {asked}{where}.",
            "Ask for the cluster's version alone.",
            id="flink-version-mismatch",
        )
    if fitting[0].line != fitting[-1].line or not any(_has_ceiling(r) for r in wanted):
        raise UsageError(
            f"{asked} leaves the Flink version open, and it must be the cluster's."
            if wanted
            else "No Flink version is given.",
            "Pass the cluster's version, such as --flink 1.20.5, or pin apache-flink to it.",
            id="flink-version-open",
        )
    return fitting[-1]


def check_versions(python: str, glibc: str) -> None:
    if python and not (isinstance(python, str) and re.fullmatch(r"3\.\d+(\.\d+)?", python, re.A)):
        raise UsageError(f"{python!r} is not a Python version.", "Write it like 3.11.")
    if glibc not in GLIBCS:
        raise UsageError(
            f"Wheels cannot be chosen for glibc {glibc!r}.",
            f"Use the newest of {', '.join(GLIBCS)} that is not above the nodes' `ldd --version`.",
        )


def interpreter(
    inputs: Inputs, release: Release, python: str, target: Platform, kept: tuple[CondaPin, ...] = ()
) -> Interpreter:
    """Of those that the flag, the files and this Flink's wheels all allow: the one that the
    project hints at, else the `kept` one of an earlier lock, else the newest."""
    ranges = [*inputs.python]
    if python:
        ranges.append(SpecifierSet(f"=={python}.*"))
    asked = " and ".join(dict.fromkeys(map(str, ranges)))
    fitting = pythons_for(release, ranges)
    if python and not _fitting(minor_of(python), ranges):
        raise ConflictError(
            f"--python asks for {python}, and the files for Python {inputs.python[0]}.",
            "Make them agree.",
            id="python-version-mismatch",
        )
    if not fitting:
        raise UsageError(
            f"Flink {release.version} has no wheels for Python {python or asked}.",
            f"Use Python {', '.join(release.pythons)}.",
            id="python-without-wheels",
        )
    hints = [hint for hint in inputs.python_hints if minor_of(hint) in fitting]
    if inputs.python_hints and not (hints or python):
        log.info("The project names Python %s, which does not fit", inputs.python_hints[0])
    earlier = [pin.version for pin in kept if pin.name == "python"]
    minor = minor_of([*hints, *(v for v in earlier if minor_of(v) in fitting), fitting[-1]][0])
    allowed = _fitting(minor, ranges)
    patch = hints[0] if hints and hints[0] in allowed else ""
    if earlier and earlier[0] in allowed and patch in ("", earlier[0]):
        return conda.interpreter(minor, target, kept)
    return conda.interpreter(minor, target, _python_pins(minor, patch, allowed, target))


def pythons_for(release: Release, ranges: Sequence[SpecifierSet]) -> list[str]:
    return [minor for minor in release.pythons if _fitting(minor, ranges)]


def _python_pins(
    minor: str, patch: str, allowed: Sequence[str], target: Platform
) -> tuple[CondaPin, ...]:
    if patch:
        with contextlib.suppress(ConflictError):
            return conda.solve([conda.python_spec(minor, [patch])], target)
    pins = conda.solve([conda.python_spec(minor)], target)
    newest = next(pin.version for pin in pins if pin.name == "python")
    if newest not in allowed:
        return conda.solve([conda.python_spec(minor, allowed)], target)
    if patch:
        log.info("conda-forge has no Python %s; using %s", patch, newest)
    return pins


def with_what_local_projects_require(
    inputs: Inputs, python: str, settings: IndexSettings
) -> Inputs:
    """Their Flink and their Python. flinkenv's own Python is too new to build them for Flink."""
    builder = conda.interpreter(minor_of(python or _COMMON_PYTHON))
    parts = [inputs]
    for local in inputs.locals:
        metadata = wheel_of(local.path, builder.executable, settings).metadata
        extras = ["", *re.findall(r"[\w.-]+", local.extras)]
        declared = [r for extra in extras for r in metadata.requirements(builder.minor, extra)]
        flinks = [Requirement(f"{FLINK}{r.specifier}") for r in declared if name_of(r) == FLINK]
        pythons = metadata.values("Requires-Python")
        parts.append(
            Inputs(constraints=tuple(flinks), python=tuple(map(SpecifierSet, pythons[:1])))
        )
    return merged(parts)


def _known() -> list[Release]:
    return list(releases.known().values())


def _pinned(wanted: Sequence[Requirement], line: str = "") -> list[Release]:
    """A pinned patch may be newer than any that this flinkenv knows."""
    exact = [s.version for r in wanted for s in r.specifier if s.operator in ("==", "===")]
    whole = [f"{v}.0" if v.count(".") == 1 else v for v in exact if "*" not in v]
    return [releases.release(v) for v in whole if line in ("", minor_of(v))]


def _allowed(candidates: Sequence[Release], wanted: Sequence[Requirement]) -> list[Release]:
    fitting = [c for c in candidates if all(c.version in r.specifier for r in wanted)]
    return sorted(fitting, key=lambda release: numbers(release.version))


def _has_ceiling(wanted: Requirement) -> bool:
    return any(spec.operator in ("==", "===", "~=", "<", "<=") for spec in wanted.specifier)


def _fitting(minor: str, ranges: Sequence[SpecifierSet]) -> list[str]:
    versions = [f"{minor}.{patch}" for patch in _PATCHES]
    return [version for version in versions if all(version in allowed for allowed in ranges)]

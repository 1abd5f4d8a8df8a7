"""Settles which Flink, Python and glibc an artifact is for, from flags and dependency files."""

import logging
import re
from collections.abc import Sequence

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from flinkenv_matrix import conda, releases
from flinkenv_matrix.conda import Interpreter
from flinkenv_matrix.errors import ConflictError, UsageError
from flinkenv_matrix.markers import applies, name_of
from flinkenv_matrix.releases import Release, minor_of, numbers
from flinkenv_packager.inputs.model import Inputs

log = logging.getLogger("flinkenv")

FLINK = "apache-flink"
GLIBCS = ("2.17", "2.28", *(f"2.{minor}" for minor in range(31, 41)))  # Those that uv can target.
_PATCHES = range(40)


def flink_release(inputs: Inputs, flink: str, python: str) -> Release:
    """Never the newest by default: a client and a cluster must agree to the patch."""
    pythons = [python] if python else sorted({*(p for r in _known() for p in r.pythons)})
    pythons = [p for p in pythons if python or _fitting(p, inputs.python)]
    wanted = [
        r
        for r in (*inputs.requirements, *inputs.constraints)
        if name_of(r) == FLINK and any(applies(r, p) for p in pythons)
    ]
    asked = " and ".join(dict.fromkeys(f"{FLINK}{r.specifier}" for r in wanted))
    if flink:
        chosen = releases.release(flink)
        patches = [r for r in _known() if r.line == flink and r.version != chosen.version]
        fitting = _allowed([*patches, *_pinned(wanted, flink), chosen], wanted)
        if not fitting:
            raise ConflictError(
                f"--flink asks for Flink {chosen.version}, and the requirements for {asked}.",
                "Make both name the cluster's version.",
                id="flink-version-mismatch",
            )
        if fitting[-1] != chosen:
            log.info("Using Flink %s, as the requirements ask for %s", fitting[-1].version, asked)
        return fitting[-1]
    fitting = _allowed([*_known(), *_pinned(wanted)], wanted)
    if not fitting:
        raise ConflictError(
            f"No Flink release meets {asked}.",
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


def interpreter(inputs: Inputs, release: Release, python: str, glibc: str) -> Interpreter:
    """The newest Python that the flag, the files and this Flink's wheels all allow."""
    ranges = [*inputs.python]
    if python:
        ranges.append(SpecifierSet(f"=={python}.*"))
    asked = " and ".join(dict.fromkeys(map(str, ranges)))
    fitting = [minor for minor in release.pythons if _fitting(minor, ranges)]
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
    pins = conda.solve([f"python {fitting[-1]}.* *cpython"], glibc)
    newest = next(pin.version for pin in pins if pin.name == "python")
    if newest not in (allowed := _fitting(fitting[-1], ranges)):
        pins = conda.solve([f"python {'|'.join(f'=={v}' for v in allowed)} *cpython"], glibc)
    return conda.interpreter(fitting[-1], glibc, pins)


def _known() -> list[Release]:
    return list(releases.known().values())


def _pinned(wanted: Sequence[Requirement], line: str = "") -> list[Release]:
    """A pinned patch may be newer than any that this flinkenv knows."""
    exact = [s.version for r in wanted for s in r.specifier if s.operator in ("==", "===")]
    whole = [v + ".0" * (v.count(".") == 1) for v in exact if "*" not in v]
    return [releases.release(v) for v in whole if line in ("", minor_of(v))]


def _allowed(candidates: Sequence[Release], wanted: Sequence[Requirement]) -> list[Release]:
    fitting = [c for c in candidates if all(c.version in r.specifier for r in wanted)]
    return sorted(fitting, key=lambda release: numbers(release.version))


def _has_ceiling(wanted: Requirement) -> bool:
    return any(spec.operator in ("==", "===", "~=", "<", "<=") for spec in wanted.specifier)


def _fitting(minor: str, ranges: Sequence[SpecifierSet]) -> list[str]:
    versions = [f"{minor}.{patch}" for patch in _PATCHES]
    return [version for version in versions if all(version in allowed for allowed in ranges)]

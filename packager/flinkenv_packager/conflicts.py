"""Tells a conflict in a few lines: who caps what, and the nearest set that is known to pass."""

import re
from collections.abc import Sequence

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from flinkenv_matrix import advice
from flinkenv_matrix.advice import Advice
from flinkenv_matrix.errors import ConflictError
from flinkenv_matrix.faults import Fault
from flinkenv_matrix.markers import name_of
from flinkenv_matrix.resolver import Resolution

_RANGE = r"(?:[<>=!~]=?[\w.*+!]*[\w*],?)*(?<!,)"
_DEPENDS = re.compile(
    rf"(conclude that )?(?:all versions of )?([\w.-]+)(?:\[[^\]]*\])?({_RANGE}) depends? on "
    rf"([\w.-]*\w)(?:\[[^\]]*\]|\{{[^}}]*\}})?({_RANGE})"
)


def capped(error: ConflictError, wanted: Sequence[Requirement]) -> list[Requirement]:
    """The user's requirements that some package's own range stands against."""
    names = _ranges(error).keys() - {"apache-flink"}
    return [r for r in wanted if r.specifier and name_of(r) in names]


def explain(error: ConflictError, wanted: Sequence[Requirement], table: Advice) -> ConflictError:
    blocked, ranges = capped(error, wanted), _ranges(error)
    contested = {name: list(by.values()) for name, by in ranges.items() if len(by) > 1}
    passing = [near.result for near in table.nearest] or filter(None, [table.best])
    nearest = [f"The nearest set that passes is {advice.describe(r)}." for r in passing][:1]
    if blocked:
        causes = [
            f"You ask for {r.name}{r.specifier}, but {' and '.join(ranges[name_of(r)].values())}."
            for r in blocked
        ]
        fixes = _past_the_cap(table, nearest)
    elif contested:
        causes = [f"{', but '.join(told)}." for told in contested.values()]
        names = " and ".join(contested)
        fixes = [*nearest, f"Take an older version, or pin {names} and pass --allow-undeclared."]
    else:
        is_missing = re.search("not found in|there (is|are) no version", error.cause)
        fix = "Check the name, the version and the index." if is_missing else error.fix
        return type(error)(error.cause, fix, log=error.log, id="requirements-conflict")
    cause, fix = "\n".join(causes), "\n".join(fixes)
    return ConflictError(cause, fix, log=error.log, id="capped-requirement")


def unrepaired(fault: Fault, resolution: Resolution) -> ConflictError:
    names = [*fault.when, *([name_of(Requirement(fault.repair))] if fault.repair else [])]
    versions = resolution.versions
    pair = " with ".join(f"{n} {versions[n]}" for n in dict.fromkeys(names) if n in versions)
    return ConflictError(f"{pair} cannot work: {fault.cause}", fault.fix, id=fault.id)


def _past_the_cap(table: Advice, nearest: Sequence[str]) -> list[str]:
    if table.best and not table.best.declared:
        return [
            f"The table has a set past that cap which passes: {advice.describe(table.best)}.",
            "Pass --allow-undeclared to build and verify it.",
        ]
    if table.failing:
        return [f"That fails in the table: {table.failing[0].cause}", *nearest, "Loosen the pin."]
    return [*nearest, "Loosen the pin, or pass --allow-undeclared to try it past the cap."]


def _ranges(error: ConflictError) -> dict[str, dict[str, str]]:
    """Who requires what of each package. uv goes from old to new, so the last word is kept."""
    found: dict[str, dict[str, str]] = {}
    for derived, owner, versions, name, allowed in _DEPENDS.findall(" ".join(error.log.split())):
        if allowed and not derived:
            told = f"{owner}{versions} requires {name}{allowed}"
            found.setdefault(canonicalize_name(name), {})[owner] = told
    return found

"""Who requires which range of what, read from uv's account of a conflict."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from flinkenv_core.errors import ConflictError
from flinkenv_core.install.markers import name_of

_RANGE = r"(?:[<>=!~]=?[\w.*+!]*[\w*],?)*(?<!,)"
_DERIVED = r"conclude that |from \(\d+\) that "
_DEPENDS = re.compile(
    rf"({_DERIVED})?(?:all versions of )?([\w.-]+)(?:\[[^\]]*\])?({_RANGE}) depends? on "
    rf"([\w.-]*\w)(?:\[[^\]]*\]|\{{[^}}]*\}})?({_RANGE})"
)


class Cap(NamedTuple):
    owner: str
    versions: str  # Of the owner.
    name: str
    allowed: str

    def __str__(self) -> str:
        return f"{self.owner}{self.versions} requires {self.name}{self.allowed}"


def read(error: ConflictError) -> list[Cap]:
    """In uv's order, which goes from old versions to new."""
    text = " ".join(error.log.split()).replace(" depends on one of: ", " depends on ")
    return [
        Cap(canonicalize_name(owner), versions, canonicalize_name(name), allowed)
        for derived, owner, versions, name, allowed in _DEPENDS.findall(text)
        if allowed and not derived
    ]


def against(error: ConflictError, wanted: Sequence[Requirement]) -> list[Cap]:
    """Those on the packages that the user bounds, each owner's newest."""
    bounded = {name_of(r) for r in wanted if r.specifier} - {"apache-flink"}
    newest = {(cap.owner, cap.name): cap for cap in read(error) if cap.name in bounded}
    return list(newest.values())

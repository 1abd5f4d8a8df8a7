"""Which of Flink's and Beam's declared ranges a set goes past, from data/caps.toml."""

import functools

from flinkenv_matrix.advice.requirements import VersionRange, parse_ranges
from flinkenv_matrix.model import tables
from flinkenv_matrix.model.result import Result


def exceeded(result: Result) -> list[str]:
    """Such as "apache-beam 2.48.0 declares pyarrow<12". Empty where the table knows of no cap."""
    packages = result.packages
    return [
        f"{owner} {packages[owner]} declares {cap.text}"
        for owner in tables.table("caps")
        for cap in _caps(owner, packages.get(owner, ""), result.flink, result.python_minor)
        if cap.name in packages and not cap.allows(packages[cap.name])
    ]


@functools.cache
def _caps(owner: str, version: str, flink: str, python: str) -> list[VersionRange]:
    """A range for each bound, so that only the one in the way is named."""
    ranges = parse_ranges(tables.table("caps")[owner].get(version, ()), flink, python)
    return [
        VersionRange(wanted.name, bound)
        for wanted in ranges
        for bound in wanted.specifier.split(",")
    ]

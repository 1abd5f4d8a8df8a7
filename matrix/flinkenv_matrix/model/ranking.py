"""Which of several results is the better one."""

from collections.abc import Iterable, Sequence

from flinkenv_core.facts.releases import release
from flinkenv_core.facts.versions import minor_of, numbers
from flinkenv_matrix.model.result import AXIS_PACKAGES, Result
from flinkenv_matrix.model.status import BEST_FIRST, status_of


def recommended(results: Iterable[Result], flink: str, python: str) -> Result | None:
    """The newest declared set that passed: the one that constraints and builds start from."""
    passed = [
        result
        for result in results
        if (result.flink, result.python_minor) == (flink, python)
        and result.outcome == "pass"
        and result.declared
        and not (result.plain or result.project)
    ]
    return max(passed, key=preference, default=None)


def preference(result: Result) -> tuple[object, ...]:
    """Greater is better: newer packages, then the Java that the release defaults to."""
    on_default_java = result.java_major == release(result.flink).default_java
    return (*(numbers(getattr(result, name)) for name in AXIS_PACKAGES), on_default_java)


def series(package: str, version: str) -> str:
    """The part of a version that a grid tells apart: 2.2 for pandas, 14 or 0.17 for pyarrow."""
    major = version.partition(".")[0]
    return major if package == "pyarrow" and major != "0" else minor_of(version)


def by_target(results: Iterable[Result]) -> dict[tuple[str, str], list[Result]]:
    """Results by Flink and Python, oldest first."""
    groups: dict[tuple[str, str], list[Result]] = {}
    for result in results:
        groups.setdefault((result.flink, result.python_minor), []).append(result)
    return dict(sorted(groups.items(), key=lambda item: [*map(numbers, item[0])]))


def best_first(results: Sequence[Result]) -> list[Result]:
    if len(results) < 2:
        return list(results)
    newest_first = sorted(results, key=preference, reverse=True)
    return sorted(newest_first, key=lambda r: (BEST_FIRST.index(status_of(r)), r.plain))


def all_recommended(results: Iterable[Result]) -> list[Result]:
    found = (recommended(group, *target) for target, group in by_target(results).items())
    return [result for result in found if result]

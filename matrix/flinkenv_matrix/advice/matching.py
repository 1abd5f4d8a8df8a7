"""Which result speaks for a set of installed versions."""

from collections.abc import Mapping, Sequence

from flinkenv_core.facts.releases import Release
from flinkenv_core.facts.versions import minor_of
from flinkenv_core.faults import table
from flinkenv_matrix.model.result import AXIS_PACKAGES, Result


def result_for(
    versions: Mapping[str, str], flink: Release, results: Sequence[Result]
) -> Result | None:
    """A result for the same axes, unless a known fault of the other packages sets them apart."""
    python = minor_of(versions["python"])
    java = versions.get("java", "")
    ours = [flink.version, python, *(versions.get(name) for name in AXIS_PACKAGES)]
    expected = table.predict(versions)

    def applies(result: Result) -> bool:
        if ours != [result.flink, result.python_minor, result.pandas, result.pyarrow, result.numpy]:
            return False
        # With no Java named, a failure on an unusual one says nothing about the packages.
        any_java = not java and result.outcome == "pass"
        on_this_java = any_java or result.java_major == (java or flink.default_java)
        theirs = result.packages | {"python": result.python, "java": java}
        return on_this_java and not result.project and table.predict(theirs) == expected

    def likeness(result: Result) -> tuple[bool, bool, int]:
        alike = sum(versions.get(name) == version for name, version in result.others.items())
        return result.java_major == flink.default_java, result.suite == "full", alike

    return max(filter(applies, results), key=likeness, default=None)

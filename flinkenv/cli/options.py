"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from flinkenv_core.facts import releases
from flinkenv_core.facts.versions import numbers
from flinkenv_matrix.model.store import published


def _completing(axis: str) -> Callable[[str], list[str]]:
    def complete(incomplete: str) -> list[str]:
        known = releases.known().values()
        if axis == "flink":
            versions = {version for item in known for version in (item.line, item.version)}
        elif axis in ("python", "java"):
            versions = {version for item in known for version in getattr(item, f"{axis}s")}
        else:
            versions = {getattr(result, axis) for result in published()}
        return sorted((v for v in versions if v and v.startswith(incomplete)), key=numbers)

    return complete


def axis_option(axis: str, help: str) -> Any:
    """A flag for versions, which the shell completes."""
    metavar = "N" if axis == "java" else "V"
    return Option(f"--{axis}", metavar=metavar, help=help, autocompletion=_completing(axis))


Json = Annotated[bool, Option("--json", help="Print one JSON document, and nothing else.")]
Results = Annotated[
    Path | None, Option("--results", metavar="DIR", help="Also consult your own results in DIR.")
]
SkipImport = Annotated[
    list[str] | None,
    Option("--skip-import", metavar="PACKAGE", help="No job imports this, so it is not checked."),
]

Flinks = Annotated[
    list[str] | None, axis_option("flink", "Flink version; 1.20 is its newest patch. Repeatable.")
]
Pythons = Annotated[list[str] | None, axis_option("python", "Python, such as 3.11.")]
Pandases = Annotated[list[str] | None, axis_option("pandas", "pandas: 2.2 or 2.2.3.")]
Pyarrows = Annotated[list[str] | None, axis_option("pyarrow", "pyarrow: 14 or 14.0.2.")]
Numpys = Annotated[list[str] | None, axis_option("numpy", "numpy: 1.26 or 1.26.4.")]
Javas = Annotated[list[str] | None, axis_option("java", "Java: 8, 11, 17 or 21.")]

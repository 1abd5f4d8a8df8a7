"""What Amazon Managed Service for Apache Flink runs, and what it brings by itself."""

from flinkenv_core.errors import UsageError
from flinkenv_core.facts.versions import minor_of
from flinkenv_packager import knowledge

GLIBC = "2.17"  # The service documents none, and its samples use manylinux2014 wheels.
PACKAGES_FOLDER = "dep/"
# It promises no other package, whatever its PyFlink happens to depend on.
PROMISED = ("apache-beam", "apache-flink", "apache-flink-libraries", "numpy", "pandas", "pyarrow")


def require_runtime(flink: str, python: str = "") -> None:
    pythons = knowledge.table()["aws-pythons"]
    line = minor_of(flink)
    if line not in pythons:
        raise UsageError(
            f"The service has no runtime for Flink {line}.", f"Build for {', '.join(pythons)}."
        )
    if python and minor_of(python) != pythons[line]:
        raise UsageError(
            f"The service runs Flink {line} with Python {pythons[line]}, not {python}.",
            f"Build for Python {pythons[line]}.",
        )

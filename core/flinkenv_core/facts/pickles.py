"""CVE-2023-47248: pyarrow before 14.0.1 runs a pickle that it finds in a Parquet or Arrow file.

Most Flink releases cap pyarrow below that, and a newer one changes the unit of timestamps.
"""

from collections.abc import Mapping

from flinkenv_core.facts.versions import numbers

HOTFIX = "pyarrow-hotfix"
# Arrow's own hotfix acts only once it is imported. A .pth file imports it at every start.
ACTIVATE_HOTFIX = (
    'python -c "import pyarrow_hotfix as fix; '
    "print('import pyarrow_hotfix', file=open(fix.__path__[0] + '.pth', 'w'))\""
)


def runs_code_from_data(versions: Mapping[str, str]) -> bool:
    # Flink itself cannot use a pyarrow before 0.15.
    return (0, 15) <= numbers(versions.get("pyarrow", "")) < (14, 0, 1)

"""Each SQL type through a pandas UDF that returns its argument, with a NULL in the batch."""

from typing import Any, Dict, Optional, Tuple

from pyflink.table import DataTypes

from .. import smoke
from .jobs import Argument, Column, values

INT = DataTypes.INT()
NUMBER = Argument("n", INT)
STRING, DOUBLE, BIGINT = DataTypes.STRING(), DataTypes.DOUBLE(), DataTypes.BIGINT()
TIMESTAMP = DataTypes.TIMESTAMP(3)
LTZ, LTZ_SQL = DataTypes.TIMESTAMP_WITH_LOCAL_TIME_ZONE(3), "TIMESTAMP(3) WITH LOCAL TIME ZONE"
PAIR = DataTypes.ROW([DataTypes.FIELD("a", INT), DataTypes.FIELD("b", STRING)])
WINTER, SUMMER = "2024-01-15 12:00:00.125", "2024-07-15 12:00:00.125"


def same(value: Any) -> Any:
    return value


def _dtype(batch: Any) -> str:
    return str(batch.dtype) if batch.ndim == 1 else "DataFrame"


def _through(argument: Argument, *expected: Optional[str], **options: Any) -> Column:
    return Column(same, [argument], argument.type, expected, observe=_dtype, **options)


def _plain(sql_type: str, data_type: Any, *texts: str, **options: Any) -> Column:
    return _through(values(sql_type, data_type, *texts), *texts, **options)


def shared_since(line: Tuple[int, int], own_job: str) -> str:
    """Only cost depends on this: releases that fail the probe run it apart from the start."""
    return "columns" if smoke.flink_line() >= line else own_job


PROBES: Dict[str, Column] = {
    "type-tinyint": _plain("TINYINT", DataTypes.TINYINT(), "127", "-128"),
    "type-smallint": _plain("SMALLINT", DataTypes.SMALLINT(), "32767", "-32768"),
    "type-int": _plain("INT", INT, "2147483647", "-2147483648"),
    "type-bigint": _plain("BIGINT", BIGINT, "9007199254740991", "-9007199254740991"),
    "type-double": _plain("DOUBLE", DOUBLE, "0.1", "-1.7976931348623157E308"),
    # No CASE: the planner would move the call into its branches, where its argument is a literal.
    "type-boolean": _through(
        Argument("n = 0 OR (n = 2 AND CAST(NULL AS BOOLEAN))", DataTypes.BOOLEAN()),
        *("true", "false"),
        show="LOWER(CAST({} AS STRING))",
    ),
    "type-string": _plain("STRING", STRING, "zo\u00eb \u674e\u96f7", ""),
    "type-char": _plain("CHAR(2)", DataTypes.CHAR(2), "ab", "\u674e\u96f7"),
    "type-bytes": _plain("BYTES", DataTypes.BYTES(), "ab", "\u674e\u96f7"),
    "type-decimal": _plain(
        "DECIMAL(38, 18)",
        DataTypes.DECIMAL(38, 18),
        "12345678901234567890.123456789012345678",
        "-1.000000000000000001",
    ),
    "type-date": _plain("DATE", DataTypes.DATE(), "2024-02-29", "1969-12-31"),
    "type-time": _plain("TIME(0)", DataTypes.TIME(0), "23:59:59", "00:00:01"),
    "type-timestamp": _plain("TIMESTAMP(3)", TIMESTAMP, WINTER, SUMMER),
    "type-timestamp-ltz": _plain(LTZ_SQL, LTZ, WINTER, SUMMER),
    "type-array": _through(
        Argument("CASE WHEN n < 2 THEN ARRAY[n, n + 7] END", DataTypes.ARRAY(INT)),
        *("0,7", "1,8"),
        show="CAST({}[1] AS STRING) || ',' || CAST({}[2] AS STRING)",
        job=shared_since((1, 12), "array"),
    ),
    "type-map": _through(
        Argument(
            "CASE WHEN n < 2 THEN MAP[CAST('k' AS STRING), n + 7] END",
            DataTypes.MAP(STRING, INT),
        ),
        *("7", "8"),
        show="{}['k']",
        job=shared_since((1, 17), "map"),
    ),
    # Here the NULLs are fields. A NULL ROW is a hazard of its own.
    "type-row": _through(
        Argument("pair", PAIR),
        *("0,7", "1,8", "None,None"),
        then=lambda pair: "%s,%s" % (pair[0], pair[1]),
        job=shared_since((1, 13), "row"),
    ),
}

"""Inputs that Flink changes or cannot carry, each beside the way round it."""

import decimal
from typing import Any, Dict

import pandas
from pyflink.table import DataTypes

from .data_types import (
    BIGINT,
    DOUBLE,
    INT,
    LTZ,
    LTZ_SQL,
    NUMBER,
    PAIR,
    STRING,
    SUMMER,
    TIMESTAMP,
    WINTER,
    same,
    shared_since,
)
from .jobs import ZONE, Argument, Column, values

PROBES: Dict[str, Column] = {}

LARGE = "9007199254740993"
TO_SECONDS = "DATE_FORMAT({}, 'yyyy-MM-dd HH:mm:ss')"
# 02:30 UTC, on the day when New York's clocks skip from 02:00 to 03:00.
BEFORE_GAP = "2024-03-09 21:30:00.125"


def hazard(name: str, column: Column, **workaround: Any) -> None:
    """The workaround is the same probe with some fields changed. It shares the main job."""
    PROBES[name] = column
    PROBES[name + "-workaround"] = column._replace(**{"job": "columns", **workaround})


def unchanged(sql_type: str, data_type: Any, text: str, **options: Any) -> Column:
    return Column(same, [values(sql_type, data_type, text)], data_type, [text], **options)


def via_string(name: str, column: Column, sql_type: str, **workaround: Any) -> None:
    text = Argument("CAST(%s AS STRING)" % column.arguments[0].sql, STRING)
    show = "CAST({} AS %s)" % sql_type
    hazard(name, column, arguments=[text], result_type=STRING, show=show, **workaround)


def via_wall_time(name: str, column: Column) -> None:
    wall_time = Argument("CAST(%s AS TIMESTAMP(3))" % column.arguments[0].sql, TIMESTAMP)
    hazard(name, column, arguments=[wall_time])


def epoch_millis(times: Any) -> Any:
    """As guides write it, taking nanoseconds for granted."""
    return times.dropna().astype("int64").floordiv(10**6).reindex(times.index)


def unit(times: Any) -> str:
    return {"ns": "nano", "us": "micro", "ms": "milli"}[str(times.dtype)[-3:-1]] + "seconds"


def clock(times: Any) -> Any:
    return times.dropna().dt.strftime("%H:%M").reindex(times.index)


def swapped_columns(n: Any) -> Any:
    return pandas.DataFrame({"high": n + 100, "low": n})[["high", "low"]]


def to_cents(text: Any) -> Any:
    return text and decimal.Decimal(text).quantize(decimal.Decimal("0.01"), decimal.ROUND_HALF_UP)


via_string(
    "bigint-precision",
    unchanged("BIGINT", BIGINT, LARGE),
    "BIGINT",
    function=lambda texts: texts.map(lambda text: str(int(text)), na_action="ignore"),
)
hazard(
    "bigint-array-precision",
    Column(
        same,
        [Argument("ARRAY[%s]" % values("BIGINT", BIGINT, LARGE).sql, DataTypes.ARRAY(BIGINT))],
        DataTypes.ARRAY(BIGINT),
        [LARGE],
        show="{}[1]",
        job=shared_since((1, 12), "large array"),
    ),
    pandas=False,
)
hazard("nan-to-null", unchanged("DOUBLE", DOUBLE, "NaN"), pandas=False)
hazard(
    "int-truncation",
    Column(lambda n: (n + 1.75).astype(object), [NUMBER], INT, ["2", "3", "4"]),
    result_type=DOUBLE,
    show="CAST(ROUND({}, 0) AS INT)",
)
hazard(
    "timestamp-unit",
    Column(
        epoch_millis,
        [values("TIMESTAMP(3)", TIMESTAMP, WINTER)],
        BIGINT,
        ["1705320000125"],
        observe=unit,
    ),
    function=lambda times: epoch_millis(times.astype("datetime64[ns]")),
    observe=None,
)
via_string(
    "timestamp-9999",
    unchanged("TIMESTAMP(3)", TIMESTAMP, "9999-12-31 00:00:00.125", job="9999"),
    "TIMESTAMP(3)",
)
via_wall_time(
    "ltz-relabelled", Column(clock, [values(LTZ_SQL, LTZ, WINTER, SUMMER)], STRING, ["12:00"] * 2)
)
via_wall_time(
    "ltz-daylight-gap",
    Column(clock, [values(LTZ_SQL, LTZ, BEFORE_GAP)], STRING, ["21:30"], job="gap"),
)
hazard(
    "ltz-result-shifted",
    Column(
        lambda times: times.dt.tz_localize(ZONE),
        [values("TIMESTAMP(3)", TIMESTAMP, WINTER, SUMMER)],
        LTZ,
        [WINTER, SUMMER],
    ),
    function=lambda times: times.dt.tz_localize(ZONE).dt.tz_convert("UTC").dt.tz_localize(None),
)

hazard(
    "null-row",
    Column(
        same,
        [Argument("CASE WHEN n = 0 THEN pair END", PAIR)],
        PAIR,
        ["a ROW"],
        show="CASE WHEN {} IS NOT NULL THEN 'a ROW' END",
        job=shared_since((1, 13), "null row"),
    ),
    job=shared_since((1, 13), "null row"),
    show="CASE WHEN (CASE WHEN {x} IS NOT NULL THEN {} END) IS NOT NULL THEN 'a ROW' END",
)
hazard(
    "row-by-position",
    Column(
        swapped_columns,
        [NUMBER],
        DataTypes.ROW([DataTypes.FIELD("low", INT), DataTypes.FIELD("high", INT)]),
        ["0", "1", "2"],
        then=lambda row: str(row[0]),
        job=shared_since((1, 13), "frame"),
    ),
    job=shared_since((1, 13), "ordered frame"),
    function=lambda n: swapped_columns(n)[["low", "high"]],
)
# Both need a job of their own: any other pandas UDF would lend the operator a column.
hazard(
    "literal-arguments",
    Column(
        lambda value: pandas.Series([value] * 3),
        [Argument("7", INT)],
        INT,
        ["7"] * 3,
        job="literal",
    ),
    function=lambda n, value: pandas.Series([value] * len(n)),
    arguments=[NUMBER, Argument("7", INT)],
    job="literal and column",
)

hazard(
    "row-timestamp-2038",
    unchanged("TIMESTAMP(3)", TIMESTAMP, "2040-01-01 00:00:00", pandas=False, show=TO_SECONDS),
    pandas=True,
)
hazard(
    "row-timestamp-before-1970",
    unchanged("TIMESTAMP(3)", TIMESTAMP, "1969-07-20 20:17:40.125", pandas=False, job="1969"),
    pandas=True,
)
via_string(
    "row-timestamp-nanoseconds",
    unchanged("TIMESTAMP(9)", DataTypes.TIMESTAMP(9), WINTER + "456789", pandas=False),
    "TIMESTAMP(9)",
)
via_wall_time(
    "row-ltz-relabelled",
    Column(
        lambda time: time and time.strftime("%H:%M"),
        [values(LTZ_SQL, LTZ, WINTER, SUMMER)],
        STRING,
        ["12:00"] * 2,
        pandas=False,
    ),
)
hazard(
    "row-decimal-rounding",
    Column(
        lambda text: text and decimal.Decimal(text),
        [values("STRING", STRING, "1.005")],
        DataTypes.DECIMAL(10, 2),
        ["1.01"],
        pandas=False,
    ),
    function=to_cents,
)

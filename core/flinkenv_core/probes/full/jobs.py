"""The two shapes of probe that can share a Flink job: a column of a query, and a whole query."""

import collections
import traceback
from typing import (
    Any,
    Callable,
    Counter,
    Dict,
    Iterable,
    List,
    NamedTuple,
    Optional,
    Sequence,
    Tuple,
)

import pandas
from pyflink.table import DataTypes
from pyflink.table.udf import udf

from .. import smoke
from .verdicts import Seen, compare, from_error

ZONE = "America/New_York"
COLUMN_ROWS = 3
_RAISED = "raised: "
# Most releases cannot validate this cast inside another expression.
_SOURCE = """SELECT n,
    CAST(ROW(NULLIF(n, 2), CAST(NULLIF(n + 7, 9) AS STRING)) AS ROW<a INT, b STRING>) AS pair
    FROM numbers"""


class Argument(NamedTuple):
    sql: str  # An expression over the row number `n`, or the ROW `pair`.
    type: Any


class Column(NamedTuple):
    """A scalar UDF over three rows. Those that `expected` leaves out must be NULL."""

    function: Callable[..., Any]
    arguments: Sequence[Argument]
    result_type: Any
    expected: Sequence[Optional[str]]
    pandas: bool = True
    show: str = "{}"  # SQL around the call, of a type that casts to STRING. {x} is its argument.
    then: Optional[Callable[[Any], Optional[str]]] = None  # A row UDF that takes the result.
    observe: Optional[Callable[[Any], str]] = None  # Describes the first argument, in pandas.
    prepare: Optional[Callable[[Any], None]] = None
    register: Callable[[Any, str, Any], None] = smoke.register
    job: str = "columns"  # One that may fail its job has its own, to spare splitting the rest.


class Query(NamedTuple):
    """A table made from `events`, whose final rows are compared as `a|b` in any order."""

    build: Callable[[Any], Any]
    expected: Sequence[str]
    batch: bool = False
    job: str = "queries"


def environment(batch: bool = False) -> Any:
    env = smoke.table_environment(batch)
    env.get_config().set_local_timezone(ZONE)
    # Hazards depend on which rows share a batch, so no timer may end one.
    configure(env, "python.fn-execution.bundle.time", 3600000)
    return env


def configure(env: Any, key: str, value: object) -> None:
    env.get_config().get_configuration().set_string(key, str(value))


def values(sql_type: str, data_type: Any, *texts: Optional[str]) -> Argument:
    """These values in the first rows, then NULL."""
    cases = [
        "WHEN n = %d THEN CAST('%s' AS STRING)" % (n, text)
        for n, text in enumerate(texts)
        if text is not None
    ]
    return Argument("CAST(CASE %s END AS %s)" % (" ".join(cases), sql_type), data_type)


def reporting_errors(function: Callable[[Any], str]) -> Callable[[Any], str]:
    """A row UDF whose exception is its probe's verdict, and spares the job."""

    def call(value: Any) -> str:
        try:
            return function(value)
        except Exception:
            return _RAISED + traceback.format_exc()

    return call


def run_columns(columns: Dict[str, Column]) -> Dict[str, Seen]:
    env = environment()
    smoke.create_numbers(env, COLUMN_ROWS)
    selected, results = _build_each(columns, lambda name: _select(env, name, columns[name]))
    if selected and len(columns) > 1:
        try:
            env.sql_query(_sql(selected.values()))
        except Exception:  # Finding the invalid ones this way takes no job.
            valid, invalid = _build_each(selected, lambda n: env.sql_query(_sql([selected[n]])))
            selected, results = {name: selected[name] for name in valid}, {**results, **invalid}
    if not selected:
        return results
    rows = sorted(smoke.collect(env, _sql(selected.values())))
    for index, name in enumerate(selected):
        found = [row[1 + 2 * index] for row in rows]
        expected = [*columns[name].expected, *[None] * COLUMN_ROWS][:COLUMN_ROWS]
        if found[0] and found[0].startswith(_RAISED):
            results[name] = from_error(found[0])
        else:
            results[name] = compare(found, expected, rows[0][2 + 2 * index])
    return results


def run_queries(queries: Dict[str, Query]) -> Dict[str, Seen]:
    env = environment(batch=any(query.batch for query in queries.values()))
    _create_events(env)
    if len(queries) == 1 and smoke.flink_line() > (1, 11):
        # Alone, it runs as a user runs it, so that no failure is due to the union around it.
        ((name, query),) = queries.items()
        rows = _final_rows(query.build(env).execute())
        found = ["|".join("NULL" if v is None else str(v) for v in row) for row in rows]
        return {name: compare(sorted(found), sorted(query.expected))}
    selects, results = _build_each(queries, lambda name: _as_text(env, name, queries[name]))
    if selects:
        union = " UNION ALL ".join(selects.values())
        appends_only = smoke.flink_line() == (1, 11)
        rows = smoke.collect(env, union) if appends_only else _final_rows(env.execute_sql(union))
        for name in selects:
            found = sorted((text for probe, text in rows if probe == name), key=str)
            results[name] = compare(found, sorted(queries[name].expected))
    return results


def _build_each(
    probes: Iterable[str], build: Callable[[str], Any]
) -> Tuple[Dict[str, Any], Dict[str, Seen]]:
    """What could be built, and the verdicts of the rest. A missing API costs no job."""
    built, refused = {}, {}
    for name in probes:
        try:
            built[name] = build(name)
        except Exception:
            refused[name] = from_error(traceback.format_exc())
    return built, refused


class _Select(NamedTuple):
    arguments: List[str]
    value: str
    observed: str


def _sql(selects: Iterable[_Select]) -> str:
    outer, inner = ["n"], ["n"]
    for select in selects:
        outer += [select.value, select.observed]
        inner += select.arguments
    return "SELECT %s FROM (SELECT %s FROM (%s))" % (", ".join(outer), ", ".join(inner), _SOURCE)


def _select(env: Any, name: str, column: Column) -> _Select:
    function = "f_" + name.replace("-", "_")
    types = [argument.type for argument in column.arguments]
    names = ["%s_%d" % (function, index) for index in range(len(types))]
    if column.prepare:
        column.prepare(env)
    define = smoke.pandas_udf if column.pandas else udf
    column.register(env, function, define(column.function, types, column.result_type))
    call = "%s(%s)" % (function, ", ".join(names))
    if column.then:
        text = udf(column.then, [column.result_type], DataTypes.STRING())
        smoke.register(env, function + "_then", text)
        call = "%s_then(%s)" % (function, call)
    value = "CAST(%s AS STRING)" % column.show.replace("{}", call).replace("{x}", names[0])
    arguments = ["%s AS %s" % (a.sql, alias) for a, alias in zip(column.arguments, names)]
    observe = column.observe
    if observe is None:
        return _Select(arguments, value, "''")
    describe = smoke.pandas_udf(
        lambda batch: pandas.Series([observe(batch)] * len(batch)), types[:1], DataTypes.STRING()
    )
    smoke.register(env, function + "_sees", describe)
    return _Select(arguments, value, "%s_sees(%s)" % (function, names[0]))


def _create_events(env: Any) -> None:
    """n = 0..5 at seconds 0, 20, 10, 0, 20, 10: out of order, so that sessions must merge."""
    bound = "" if smoke.flink_line() == (1, 11) else ", 'number-of-rows' = '6'"
    env.execute_sql(
        """CREATE TABLE events (n INT, parity AS MOD(n, 2),
            ts AS TO_TIMESTAMP(FROM_UNIXTIME(1700000040 + MOD(n * 2, 3) * 10)),
            WATERMARK FOR ts AS ts - INTERVAL '1' HOUR)
        WITH ('connector' = 'datagen', 'fields.n.kind' = 'sequence',
            'fields.n.start' = '0', 'fields.n.end' = '5'%s)"""
        % bound
    )


def _as_text(env: Any, name: str, query: Query) -> str:
    table, view = query.build(env), "v_" + name.replace("-", "_")
    env.create_temporary_view(view, table)
    fields = [
        "COALESCE(CAST(`%s` AS STRING), 'NULL')" % field
        for field in table.get_schema().get_field_names()
    ]
    return "SELECT CAST('%s' AS STRING), %s FROM %s" % (name, " || '|' || ".join(fields), view)


def _final_rows(result: Any) -> List[Any]:
    """The rows that remain when a changelog has been applied."""
    counts: Counter[Any] = collections.Counter()
    with result.collect() as rows:
        for row in rows:
            added = row.get_row_kind().name in ("INSERT", "UPDATE_AFTER")
            counts[tuple(row)] += 1 if added else -1
    return list(counts.elements())

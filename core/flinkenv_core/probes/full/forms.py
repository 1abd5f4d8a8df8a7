"""The forms of UDF that guides teach. Each names its API late, since older releases lack some."""

import importlib
from typing import Any, Dict, Iterator, List, Union

import pandas
from pyflink import common
from pyflink.table import DataTypes

from .. import smoke
from .data_types import BIGINT, DOUBLE, INT, NUMBER, STRING
from .jobs import Column, Query, values

functions = importlib.import_module("pyflink.table.udf")  # pyflink.table.udf may be the function.

AMOUNTS = values("DOUBLE", DOUBLE, "1.5", "2.5")
DOUBLED = ["%d|%d" % (n, n * 2) for n in range(6)]


def row_of(*names: str, kind: Any = INT) -> Any:
    return DataTypes.ROW([DataTypes.FIELD(name, kind) for name in names])


def twice(n: Any) -> Any:
    return n * 2


def user_total(users: Any, amounts: Any) -> Any:
    frame = pandas.DataFrame({"user": users, "amount": amounts})
    return frame.groupby("user")["amount"].transform("sum")


def with_pandas_sum(name: str, query: str) -> Any:
    def build(env: Any) -> Any:
        total = functions.udaf(lambda n: n.sum(), result_type=BIGINT, func_type="pandas")
        smoke.register(env, name, total)
        return env.sql_query(query % name)

    return build


def accumulating(value: Any, result_type: Any) -> Any:
    """A sum whose accumulator also counts the calls of `retract` and `merge`."""

    class Total(functions.AggregateFunction):  # type: ignore[name-defined, misc]
        def create_accumulator(self) -> List[int]:
            return [0, 0]

        def accumulate(self, state: List[int], n: int) -> None:
            state[0] += n

        def retract(self, state: List[int], n: int) -> None:
            state[:] = [state[0] - n, state[1] + 1]

        def merge(self, state: List[int], others: List[List[int]]) -> None:
            for other in others:
                state[:] = [state[0] + other[0], state[1] + other[1] + 1]

        def get_value(self, state: List[int]) -> Any:
            return value(*state)

    return functions.udaf(
        Total(), result_type=result_type, accumulator_type=DataTypes.ARRAY(BIGINT)
    )


def with_total(name: str, query: str) -> Any:
    def build(env: Any) -> Any:
        total = accumulating(lambda total, calls: "%d, called: %s" % (total, calls > 0), STRING)
        smoke.register(env, name, total)
        return env.sql_query(query % name)

    return build


def numbers(env: Any) -> Any:
    return env.sql_query("SELECT n, parity FROM events")


def table_api_call(env: Any) -> Any:
    table, function = numbers(env), functions.udf(twice, [INT], INT)
    if smoke.flink_line() == (1, 11):  # Its expressions are strings.
        env.register_function("api_twice", function)
        return table.select("n, api_twice(n)")
    return table.select(table.n, function(table.n))


def row_map(env: Any) -> Any:
    return numbers(env).map(
        functions.udf(lambda row: common.Row(row[0], row[0] * 2), result_type=row_of("a", "b"))
    )


def pandas_map(env: Any) -> Any:
    def double(frame: Any) -> Any:
        return pandas.DataFrame({"a": frame["n"], "b": frame["n"] * 2})

    return numbers(env).map(functions.udf(double, result_type=row_of("a", "b"), func_type="pandas"))


def flat_map(env: Any) -> Any:
    def countdown(row: Any) -> Iterator[Any]:
        return ((row[0], left) for left in range(row[0]) if row[0] < 3)

    return numbers(env).flat_map(functions.udtf(countdown, result_types=[INT, INT]))


def aggregate(env: Any) -> Any:
    from pyflink.table.expressions import col

    total = accumulating(
        lambda total, _: common.Row(total, total * 2), row_of("a", "b", kind=BIGINT)
    )
    grouped = numbers(env).group_by(col("parity"))
    return grouped.aggregate(total(col("n")).alias("a", "b")).select(
        col("parity"), col("a"), col("b")
    )


def flat_aggregate(env: Any) -> Any:
    class TopTwo(functions.TableAggregateFunction):  # type: ignore[name-defined, misc]
        def create_accumulator(self) -> List[int]:
            return []

        def accumulate(self, top: List[int], row: Any) -> None:
            top[:] = sorted([*top, row[0]])[-2:]

        def emit_value(self, top: List[int]) -> Iterator[Any]:
            return (common.Row(n) for n in top)

    from pyflink.table.expressions import col

    top = functions.udtaf(TopTwo(), result_type=row_of("a"), accumulator_type=DataTypes.ARRAY(INT))
    return numbers(env).group_by(col("parity")).flat_aggregate(top).select(col("parity"), col("a"))


def from_pandas(env: Any) -> Any:
    frame = {"id": [1, 2], "amount": [1.5, None], "name": ["\u674e\u96f7", None]}
    return env.from_pandas(pandas.DataFrame(frame, columns=list(frame)))


def with_udtf(function: Any, **options: str) -> Any:
    def build(env: Any) -> Any:
        again = functions.udtf(function, [INT], [INT], **options)
        if smoke.flink_line() == (1, 11):  # Its register_function needs a DataStream environment.
            env._register_table_function("again", again.java_user_defined_function())
        else:
            smoke.register(env, "again", again)
        return env.sql_query("SELECT n, m FROM events, LATERAL TABLE(again(n)) AS t(m)")

    return build


async def twice_later(n: int) -> Any:
    yield n * 2


def twice_registered(method: str) -> Column:
    def register(env: Any, name: str, function: Any) -> None:
        getattr(env, method)(name, function)

    return Column(twice, [NUMBER], INT, ["0", "2", "4"], pandas=False, register=register)


def total_of_listed(env: Any) -> Any:
    total = functions.udf(lambda listed: sum(map(int, listed.split(","))), [STRING], INT)
    smoke.register(env, "total_of", total)
    return env.sql_query(
        "SELECT total_of(listed) FROM"
        " (SELECT LISTAGG(CAST(n AS STRING)) AS listed FROM events GROUP BY %s)" % _SESSIONS
    )


_BY_PARITY = "SELECT parity, %s(n) FROM events GROUP BY parity"
_HOPS = "HOP(ts, INTERVAL '15' SECOND, INTERVAL '30' SECOND)"
_SESSIONS = "SESSION(ts, INTERVAL '15' SECOND)"

PROBES: Dict[str, Union[Column, Query]] = {
    "row-udf": Column(smoke.row_total, [AMOUNTS, NUMBER], DOUBLE, ["0.0", "2.5"], pandas=False),
    "pandas-udf": Column(smoke.order_total, [AMOUNTS, NUMBER], DOUBLE, ["0.0", "2.5"]),
    "pandas-transform": Column(
        user_total,
        [values("STRING", STRING, "ada", "bob", "ada"), values("DOUBLE", DOUBLE, "1", "2", "4")],
        DOUBLE,
        ["5.0", "2.0", "5.0"],
    ),
    "pandas-strings": Column(
        lambda names: names.str.strip().str.upper().str.slice(0, 3),
        [values("STRING", STRING, " zo\u00eby ", "\u674e\u96f7")],
        STRING,
        ["ZO\u00cb", "\u674e\u96f7"],
    ),
    "mixed-udfs": Column(
        lambda n: n + 1, [NUMBER], INT, ["2", "4", "6"], then=lambda n: str(n * 2)
    ),
    "register-function": twice_registered("register_function"),
    "create-temporary-function": twice_registered("create_temporary_function"),
    "table-api-call": Query(table_api_call, DOUBLED),
    "pandas-udaf-batch": Query(
        with_pandas_sum("batch_sum", _BY_PARITY), ["0|6", "1|9"], batch=True, job="batch"
    ),
    "pandas-udaf-window": Query(
        with_pandas_sum(
            "window_sum", "SELECT %s(n) FROM events GROUP BY TUMBLE(ts, INTERVAL '15' SECOND)"
        ),
        ["10", "5"],
    ),
    "pandas-udaf-unbounded": Query(
        with_pandas_sum("running_sum", _BY_PARITY), ["0|6", "1|9"], job="unbounded"
    ),
    "udaf-retract": Query(
        with_total(
            "retracting", "SELECT %s(c) FROM (SELECT COUNT(*) AS c FROM events GROUP BY parity)"
        ),
        ["6, called: True"],
    ),
    "udaf-merge": Query(
        with_total("merging", "SELECT %s(n) FROM events GROUP BY " + _HOPS),
        ["10, called: True", "15, called: True", "5, called: True"],
    ),
    "session-merge": Query(
        with_total("in_session", "SELECT %s(n) FROM events GROUP BY " + _SESSIONS),
        ["15, called: True"],
        job="sessions",
    ),
    "session-merge-workaround": Query(total_of_listed, ["15"]),
    "map": Query(row_map, DOUBLED),
    "pandas-map": Query(pandas_map, DOUBLED),
    # Some releases cannot plan it as a view inside SQL, which the shared job would make it.
    "flat-map": Query(flat_map, ["1|0", "2|0", "2|1"], job="flat_map"),
    "aggregate": Query(aggregate, ["0|6|12", "1|9|18"]),
    "flat-aggregate": Query(flat_aggregate, ["0|2", "0|4", "1|3", "1|5"]),
    "from-pandas": Query(from_pandas, ["1|1.5|\u674e\u96f7", "2|NULL|NULL"]),
    "pandas-udtf": Query(with_udtf(twice, func_type="pandas"), DOUBLED, job="pandas UDTF"),
    "async-udtf": Query(with_udtf(twice_later), DOUBLED, job="async UDTF"),
}

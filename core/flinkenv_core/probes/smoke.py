"""The canonical smoke job: a pandas UDF, a pandas UDAF and a row UDF over generated orders.

One file with no inputs, so that any cluster can run it. It prints a report line and exits 1 when
a value differs from the one that plain Python computes. It must parse on Python 3.6.
"""

import argparse
import datetime
import json
import os
import sys
from typing import Any, Dict, List, Optional, Tuple

REPORT_MARK = "FLINKENV-REPORT "
ORDERS = 96
ARROW_BATCH = 40
USERS = ("ada", "zo\u00eb", "\u674e\u96f7", "\u041e\u043b\u044f", "o'neil")
FIRST_EVENT = datetime.datetime(2024, 2, 28, 23, 59, 0, 125000)
MODULES = ("pyflink", "apache_beam", "numpy", "pandas", "pyarrow")

Values = Tuple[Any, ...]


def describe_worker(imports: List[str], host_checks: bool) -> str:
    """Runs inside a UDF: which interpreter and packages does the worker really use?"""
    import importlib
    import platform

    modules = {name: importlib.import_module(name) for name in list(MODULES) + imports}
    versions = {name: modules[name].__version__ for name in ("numpy", "pandas", "pyarrow")}
    versions["flink"] = importlib.import_module("pyflink.version").__version__
    versions["python"] = platform.python_version()
    facts = {
        "versions": versions,
        "host": platform.node(),
        "compiled_coders": any(
            "pyflink.fn_execution." + name in sys.modules
            for name in ("coder_impl_fast", "fast_coder_impl")
        ),
        "executable": os.path.abspath(sys.executable),
        "prefix": os.path.realpath(sys.prefix),
        "stdlib": os.path.realpath(os.__file__),
        "modules": {
            name: os.path.realpath(getattr(module, "__file__", None) or next(iter(module.__path__)))
            for name, module in modules.items()
        },
        "is_worker": "WORKER_ID" in os.environ
        and "pyflink.java_gateway" in sys.modules
        and vars(sys.modules["pyflink.java_gateway"])["_gateway"] is None,
    }  # type: Dict[str, Any]
    if host_checks:
        import ssl

        facts["ca_certificates"] = ssl.create_default_context().cert_store_stats()["x509_ca"]
        facts["ca_file"] = ssl.get_default_verify_paths().cafile
        with open("/proc/self/maps") as maps:
            mapped = {line.split(None, 5)[-1].strip() for line in maps}
        facts["libraries"] = sorted(path for path in mapped if ".so" in os.path.basename(path))
        if sys.version_info >= (3, 9):
            import zoneinfo

            try:
                winter = datetime.datetime(2024, 1, 1, tzinfo=zoneinfo.ZoneInfo("Asia/Kolkata"))
                facts["time_zones"] = winter.utcoffset() == datetime.timedelta(minutes=330)
            except zoneinfo.ZoneInfoNotFoundError:
                facts["time_zones"] = False
    return json.dumps(facts)


def order_total(amount: Any, quantity: Any) -> Any:
    return amount * quantity


def row_total(amount: Optional[float], quantity: Optional[int]) -> Optional[float]:
    return None if amount is None or quantity is None else amount * quantity


def expected_values(with_udaf: bool) -> Dict[str, Values]:
    rows = {}  # type: Dict[str, Values]
    amounts = {}  # type: Dict[str, List[float]]
    for n in range(ORDERS):
        user = None if n % 13 == 12 else USERS[n % len(USERS)]
        amount = None if n % 7 == 3 else n * 1.25 + 0.5
        quantity = None if n % 11 == 5 else n % 4 + 1
        event_time = None if n % 17 == 9 else FIRST_EVENT + datetime.timedelta(seconds=n)
        total = None if amount is None or quantity is None else amount * quantity
        stamp = event_time and event_time.isoformat(" ", "milliseconds")
        rows["order %d" % n] = (user and user + "!", stamp, total, total)
        if user is not None and amount is not None:
            amounts.setdefault(user, []).append(amount)
    if with_udaf:
        for user, values in amounts.items():
            rows["mean " + user] = (None, None, round(sum(values) / len(values), 9), None)
    return rows


def flink_line() -> Tuple[int, ...]:
    from pyflink.version import __version__

    return tuple(int(part) for part in __version__.split(".")[:2])


def table_environment(batch: bool, parallelism: int = 1) -> Any:
    from pyflink import table

    builder = table.EnvironmentSettings.new_instance()
    settings = (builder.in_batch_mode() if batch else builder.in_streaming_mode()).build()
    if flink_line() >= (1, 13):
        env = table.TableEnvironment.create(settings)
    else:
        kind = table.BatchTableEnvironment if batch else table.StreamTableEnvironment
        env = kind.create(environment_settings=settings)
    config = env.get_config().get_configuration()
    config.set_string("table.exec.resource.default-parallelism", str(parallelism))
    config.set_string("parallelism.default", str(parallelism))
    if flink_line() == (1, 11):
        # Without this, 1.11 demands a task off-heap size that no default configuration has.
        config.set_string("python.fn-execution.memory.managed", "true")
    return env


def pandas_udf(function: Any, input_types: List[Any], result_type: Any) -> Any:
    from pyflink.table.udf import udf

    option = "udf_type" if flink_line() == (1, 11) else "func_type"
    return udf(function, input_types, result_type, **{option: "pandas"})


def register(env: Any, name: str, function: Any) -> None:
    if flink_line() == (1, 11):
        env.register_function(name, function)
    else:
        env.create_temporary_system_function(name, function)


def collect(env: Any, query: str) -> List[Values]:
    result = env.execute_sql(query)
    if flink_line() > (1, 11):
        with result.collect() as rows:
            return [tuple(row) for row in rows]
    # 1.11 has `collect` only on the Java side.
    java_rows, found = result._j_table_result.collect(), []
    while java_rows.hasNext():
        row = java_rows.next()
        found.append(tuple(row.getField(i) for i in range(row.getArity())))
    return found


def create_numbers(env: Any, count: int) -> None:
    """A table `numbers` of n = 0..count-1. Unlike VALUES, the planner cannot fold it."""
    bound = "" if flink_line() == (1, 11) else ", 'number-of-rows' = '%d'" % count
    env.execute_sql(
        "CREATE TABLE numbers (n INT) WITH ('connector' = 'datagen', 'fields.n.kind' = 'sequence',"
        " 'fields.n.start' = '0', 'fields.n.end' = '%d', 'rows-per-second' = '1000000000'%s)"
        % (count - 1, bound)
    )


def create_orders(env: Any) -> None:
    create_numbers(env, ORDERS)
    users = " ".join(
        "WHEN MOD(n, %d) = %d THEN CAST('%s' AS STRING)" % (len(USERS), i, user.replace("'", "''"))
        for i, user in enumerate(USERS)
    )
    orders = """SELECT n AS order_id,
        CASE WHEN MOD(n, 13) = 12 THEN CAST(NULL AS STRING) %s END AS user_id,
        CASE WHEN MOD(n, 7) <> 3 THEN CAST(n * 1.25 + 0.5 AS DOUBLE) END AS amount,
        CASE WHEN MOD(n, 11) <> 5 THEN MOD(n, 4) + 1 END AS quantity,
        CASE WHEN MOD(n, 17) <> 9 THEN TIMESTAMPADD(SECOND, n, TIMESTAMP '%s') END AS event_time
        FROM numbers""" % (users, FIRST_EVENT.isoformat(" ", "milliseconds"))
    env.create_temporary_view("orders", env.sql_query(orders))


def run_job(options: argparse.Namespace, with_udaf: bool) -> List[Values]:
    from pyflink.table import DataTypes
    from pyflink.table import udf as functions

    env = table_environment(batch=with_udaf, parallelism=options.parallelism)
    config = env.get_config().get_configuration()
    config.set_string("python.fn-execution.arrow.batch.size", str(ARROW_BATCH))
    create_orders(env)

    double, integer, text = DataTypes.DOUBLE(), DataTypes.INT(), DataTypes.STRING()
    stamp = DataTypes.TIMESTAMP(3)
    imports, host_checks = options.imports, options.host_checks
    register(env, "total", pandas_udf(order_total, [double, integer], double))
    register(
        env, "shout", pandas_udf(lambda names: names.str.cat(["!"] * len(names)), [text], text)
    )
    register(env, "same_time", pandas_udf(lambda times: times, [stamp], stamp))
    register(env, "row_total", functions.udf(row_total, [double, integer], double))
    describe = functions.udf(
        lambda n: describe_worker(imports, host_checks) if n < 2 else None, [integer], text
    )
    register(env, "describe_worker", describe)

    query = """SELECT 'order ' || CAST(order_id AS STRING), shout(user_id),
        CAST(same_time(event_time) AS STRING), total(amount, quantity),
        row_total(amount, quantity), describe_worker(order_id) FROM orders"""
    if with_udaf:
        mean = functions.udaf(lambda v: v.mean(), result_type=double, func_type="pandas")
        register(env, "mean_amount", mean)
        query += """ UNION ALL SELECT 'mean ' || user_id, CAST(NULL AS STRING),
            CAST(NULL AS STRING), mean_amount(amount), CAST(NULL AS DOUBLE), CAST(NULL AS STRING)
            FROM orders WHERE user_id IS NOT NULL GROUP BY user_id"""
    return collect(env, query)


def differences(rows: List[Values], expected: Dict[str, Values]) -> List[str]:
    found = {
        key: (user, stamp, round(total, 9) if total is not None else None, by_row)
        for key, user, stamp, total, by_row, _ in rows
    }
    wrong = [
        "%s: expected %a, got %a" % (key, expected.get(key), found.get(key))
        for key in sorted(set(expected) | set(found))
        if found.get(key) != expected.get(key)
    ]
    if len(rows) != len(expected):
        wrong.insert(0, "expected %d rows, got %d" % (len(expected), len(rows)))
    return wrong


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parallelism", type=int, default=1)
    parser.add_argument("--import", dest="imports", action="append", default=[])
    parser.add_argument("--host-checks", action="store_true")
    options = parser.parse_args()
    # Otherwise a local run executes the UDFs in this process, with this process's packages.
    os.environ["_python_worker_execution_mode"] = "process"  # noqa: SIM112

    from pyflink.java_gateway import get_gateway

    with_udaf = flink_line() > (1, 11)
    rows = run_job(options, with_udaf)
    wrong = differences(rows, expected_values(with_udaf))
    report = {
        "wrong": wrong[:5],
        "rows": len(rows),
        "udaf": with_udaf,
        "java": get_gateway().jvm.System.getProperty("java.version"),
        "workers": [json.loads(row[-1]) for row in rows if row[-1]],
    }
    print(REPORT_MARK + json.dumps(report), flush=True)
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())

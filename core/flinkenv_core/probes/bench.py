"""Times the order workload. The argument is a JSON file of jobs; each prints one line.

The clock runs from when the worker opens the UDF until Flink has its last result,
so planning, scheduling and the worker's start and end are outside it.
"""

import contextlib
import importlib
import json
import os
import signal
import sys
import tempfile
import threading
import time
from typing import Any, Dict, Iterator, List, NamedTuple

import pandas
from pyflink.common import Row
from pyflink.java_gateway import get_gateway
from pyflink.table import AggregateFunction, DataTypes, ScalarFunction

from . import smoke
from .full.verdicts import tell

functions = importlib.import_module("pyflink.table.udf")

USERS = 100
CLOCK = "CAST(CAST(CURRENT_ROW_TIMESTAMP() AS TIMESTAMP(3)) AS STRING)"
DOUBLE = DataTypes.DOUBLE()


class Job(NamedTuple):
    form: str
    rows: int
    seconds: int  # Its time limit.
    row_bytes: int
    settings: Dict[str, str]


class Announcing:
    """Tells the client, which is on the same machine, when and where the UDF was opened."""

    def __init__(self, note: str) -> None:
        self.note = note

    def open(self, _: Any) -> None:
        with open(self.note + ".new", "w") as file:
            json.dump({"pid": os.getpid(), "opened": time.time(), "pandas": pandas.__file__}, file)
        os.rename(self.note + ".new", self.note)


class Total(Announcing, ScalarFunction):  # type: ignore[misc]
    def eval(self, amount: Any, quantity: Any) -> Any:
        return amount * quantity


class WideTotal(Announcing, ScalarFunction):  # type: ignore[misc]
    def eval(self, amount: Any, quantity: Any, text: Any) -> Any:
        return amount * quantity + text.str.len()


class AppliedTotal(Announcing, ScalarFunction):  # type: ignore[misc]
    def eval(self, amount: Any, quantity: Any) -> Any:
        return amount.apply(lambda value: value * 2) * quantity / 2


class UserMean(Announcing, ScalarFunction):  # type: ignore[misc]
    def eval(self, user: Any, amount: Any, quantity: Any) -> Any:
        frame = pandas.DataFrame({"user": user, "total": amount * quantity})
        return frame.groupby("user")["total"].transform("mean")


class PandasMean(Announcing, AggregateFunction):  # type: ignore[misc]
    def create_accumulator(self) -> List[float]:
        return []

    def accumulate(self, state: List[float], amounts: Any) -> None:
        state.append(amounts.mean())

    def get_value(self, state: List[float]) -> float:
        return state[0]


class RunningMean(Announcing, AggregateFunction):  # type: ignore[misc]
    def create_accumulator(self) -> List[float]:
        return [0.0, 0.0]

    def accumulate(self, state: List[float], amount: float) -> None:
        state[0] += amount
        state[1] += 1

    def get_value(self, state: List[float]) -> Any:
        return Row(state[0] / max(state[1], 1), state[1])


def create_orders(env: Any, job: Job, early_row: bool) -> None:
    """With `early_row`, a row -1 lies in a window of its own, which closes at once."""
    event_time = """, ts AS TIMESTAMPADD(DAY, CASE WHEN n < 0 THEN 0 ELSE 1 END,
        TIMESTAMP '2024-01-01 00:00:00.000'), WATERMARK FOR ts AS ts"""
    # Every text differs, since pyarrow would share equal ones.
    text = ", payload AS REPEAT(CAST(n + 1000000000 AS STRING), %d) || '%s'" % (
        job.row_bytes // 10,
        "x" * (job.row_bytes % 10),
    )
    first = -1 if early_row else 0
    env.execute_sql(
        """CREATE TABLE orders (n BIGINT, user_id AS MOD(n, %d), quantity AS MOD(n, 7) + 1,
            amount AS CAST(MOD(n, 997) AS DOUBLE) / 4 + 1 %s %s)
        WITH ('connector' = 'datagen', 'rows-per-second' = '1000000000', 'number-of-rows' = '%d',
            'fields.n.kind' = 'sequence', 'fields.n.start' = '%d', 'fields.n.end' = '%d')"""
        % (
            USERS,
            event_time * early_row,
            text * bool(job.row_bytes),
            job.rows - first,
            first,
            job.rows - 1,
        )
    )


def results_query(env: Any, job: Job, note: str) -> str:
    """Rows of (n, user_id, result). Every user's mean counts as the last order."""
    if job.form == "sql":
        return "SELECT n, user_id, amount * quantity AS `result` FROM orders"
    if job.form == "pandas-udaf":
        mean = functions.udaf(PandasMean(note), None, DOUBLE, DOUBLE, func_type="pandas")
        smoke.register(env, "f", mean)
        return """SELECT %d AS n, user_id, `result` FROM (SELECT user_id, f(amount) AS `result`
            FROM orders GROUP BY user_id, TUMBLE(ts, INTERVAL '1' HOUR)) WHERE `result` >= 1""" % (
            job.rows - 1
        )
    if job.form == "accumulator-udaf":
        both = DataTypes.ROW([DataTypes.FIELD("mean", DOUBLE), DataTypes.FIELD("seen", DOUBLE)])
        mean = functions.udaf(RunningMean(note), None, both, DataTypes.ARRAY(DOUBLE))
        smoke.register(env, "f", mean)
        # Of a user's running means, only the one over all of that user's orders.
        return """SELECT %d AS n, user_id, t.r.mean AS `result`
            FROM (SELECT user_id, f(amount) AS r FROM orders GROUP BY user_id) AS t
            WHERE user_id + t.r.seen * %d >= %d""" % (job.rows - 1, USERS, job.rows)
    kind: Any = Total
    call = "f(amount, quantity)"
    if job.form == "pandas-transform":
        kind, call = UserMean, "f(user_id, amount, quantity)"
    elif job.form == "pandas-apply":
        kind = AppliedTotal
    elif job.row_bytes:
        kind, call = WideTotal, "f(amount, quantity, payload)"
    style = "pandas" if job.form.startswith("pandas") else "general"
    smoke.register(env, "f", functions.udf(kind(note), result_type=DOUBLE, func_type=style))
    return "SELECT n, user_id, %s AS `result` FROM orders" % call


def checksum_query(env: Any, job: Job, note: str) -> str:
    """The last order notes the time. Asking for its result puts that after the UDF."""
    at = "MAX(CASE WHEN n = %d AND `result` > 0 THEN " + CLOCK + " END)"
    return "SELECT COUNT(`result`), SUM(`result` * (user_id + 1)), %s, %s FROM (%s)" % (
        at % 0 if job.form == "sql" else "''",  # It has no worker to start the clock.
        at % (job.rows - 1),
        results_query(env, job, note),
    )


def read_note(note: str) -> Dict[str, Any]:
    if not os.path.exists(note):
        return {}
    with open(note) as file:
        return dict(json.load(file))


@contextlib.contextmanager
def watching_memory(note: str) -> Iterator[List[int]]:
    """Yields a list that gains the kernel's high-water marks of the worker's resident memory."""
    peaks: List[int] = []
    stop = threading.Event()

    def watch() -> None:
        while not stop.wait(0.05):
            path = "/proc/%s/status" % read_note(note).get("pid")
            with contextlib.suppress(OSError), open(path) as status:
                peaks.extend(int(x.split()[1]) * 1024 for x in status if x.startswith("VmHWM"))

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield peaks
    finally:
        stop.set()


def measure(job: Job) -> Dict[str, Any]:
    env = smoke.table_environment(batch=not job.form.endswith("udaf"))
    env.get_config().set_local_timezone("UTC")
    settings = {
        "pipeline.auto-watermark-interval": "5 ms",
        "python.execution-mode": "thread" if job.form == "thread" else "process",
    }
    for key, value in {**settings, **job.settings}.items():
        env.get_config().get_configuration().set_string(key, value)
    # The early row opens the UDAF when the orders begin to arrive, not when their window closes.
    create_orders(env, job, early_row=job.form == "pandas-udaf")
    note = os.path.join(tempfile.mkdtemp(), "worker.json")
    with watching_memory(note) as peaks:
        count, checksum, started, ended = smoke.collect(env, checksum_query(env, job, note))[-1]
    worker = read_note(note)
    opened = worker["opened"] if worker else pandas.Timestamp(started).timestamp()
    return {
        "count": count,
        "checksum": checksum,
        "seconds": pandas.Timestamp(ended).timestamp() - opened,
        "peak_bytes": max(peaks) if peaks and job.form != "thread" else None,
        "own_python": os.path.samefile(worker.get("pandas", pandas.__file__), pandas.__file__),
    }


def main() -> None:
    with open(sys.argv[1]) as file:
        jobs = [Job(**fields) for fields in json.load(file)]
    signal.alarm(jobs[0].seconds)
    get_gateway()
    tell(ready=True)
    for job in jobs:
        signal.alarm(job.seconds)
        tell(**measure(job))

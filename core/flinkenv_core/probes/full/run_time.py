"""Probes that need a job to themselves: results in pandas, batch sizes, DataStream, thread mode."""

import functools
import glob
import importlib.util
import json
import os
import sys
import tempfile
from typing import Any, Callable, Dict, List, Union

import pandas
from pyflink import datastream
from pyflink.java_gateway import get_gateway

from .. import smoke
from ..smoke import describe_worker
from .data_types import NUMBER, STRING, WINTER
from .jobs import Column, configure, environment, reporting_errors, run_columns
from .verdicts import Seen, compare


@functools.lru_cache(maxsize=None)
def _orders(below: int) -> Any:
    env = environment()
    smoke.create_numbers(env, 2)
    return env.sql_query(
        """SELECT CAST(n AS BIGINT) AS id, CAST(NULLIF(n, 1) + 1.5 AS DOUBLE) AS amount,
        '\u674e' || CAST(n AS STRING) AS name, TIMESTAMPADD(DAY, n, TIMESTAMP '%s') AS at_time
        FROM numbers WHERE n < %d"""
        % (WINTER, below)
    ).to_pandas()


def to_pandas() -> Seen:
    frame = _orders(2)
    rows = ["|".join(map(str, row)) for row in frame.itertuples(index=False)]
    expected = [
        "0|1.5|\u674e0|2024-01-15 12:00:00.125000",
        "1|nan|\u674e1|2024-01-16 12:00:00.125000",
    ]
    return compare(rows, expected, ", ".join(map(str, frame.dtypes)))


def _dtypes_of_empty(frame: Any) -> Seen:
    return compare([len(frame), *map(str, frame.dtypes[:2])], [0, "int64", "float64"])


def batch_size() -> Seen:
    """Batches of 4 within bundles of 6: each limit cuts some batch short."""
    env = environment()
    configure(env, "python.fn-execution.arrow.batch.size", 4)
    configure(env, "python.fn-execution.bundle.size", 6)
    smoke.create_numbers(env, 12)
    length = smoke.pandas_udf(
        lambda n: pandas.Series([len(n)] * len(n)), [NUMBER.type], NUMBER.type
    )
    smoke.register(env, "batch_length", length)
    rows = sorted(smoke.collect(env, "SELECT n, batch_length(n) FROM numbers"))
    options = get_gateway().jvm.org.apache.flink.python.PythonOptions
    defaults = "arrow.batch.size %d, bundle.size %d" % (
        options.MAX_ARROW_BATCH_SIZE.defaultValue(),
        options.MAX_BUNDLE_SIZE.defaultValue(),
    )
    return compare([length for _, length in rows], [4, 4, 4, 4, 2, 2] * 2, defaults)


def datastream_map() -> Seen:
    env = datastream.StreamExecutionEnvironment.get_execution_environment()
    if not hasattr(env, "from_collection"):
        raise NotImplementedError("This release has no Python DataStream API.")
    from pyflink.common.typeinfo import Types

    env.set_parallelism(1)
    env.set_python_executable(sys.executable)  # Only the Table API does so by itself.
    words = env.from_collection([1, 2, 3], Types.INT()).map(lambda n: "x" * n, Types.STRING())
    if hasattr(words, "execute_and_collect"):
        with words.execute_and_collect() as found:
            return compare(list(found), ["x", "xx", "xxx"])
    return compare(_through_files(env, words), ["x", "xx", "xxx"])


def _through_files(env: Any, words: Any) -> List[str]:
    from pyflink.common.serialization import SimpleStringEncoder
    from pyflink.datastream.connectors import StreamingFileSink

    folder = tempfile.mkdtemp(dir=os.getcwd())
    words.add_sink(StreamingFileSink.for_row_format(folder, SimpleStringEncoder()).build())
    env.execute("datastream-map")
    lines: List[str] = []
    for path in sorted(glob.glob(folder + "/*/.part*") + glob.glob(folder + "/*/part*")):
        with open(path) as part:
            lines += part.read().split()
    return lines


def thread_mode() -> Seen:
    if importlib.util.find_spec("pemja") is None:
        raise NotImplementedError("This release has no thread mode on this Python.")
    column = Column(
        lambda n: "%d in %s" % (n * 2, os.path.basename(os.readlink("/proc/self/exe"))),
        [NUMBER],
        STRING,
        ["0 in java", "2 in java", "4 in java"],
        pandas=False,
        prepare=lambda env: configure(env, "python.execution-mode", "thread"),
    )
    return run_columns({"threads": column})["threads"]


def _coders(_: int) -> str:
    if not json.loads(describe_worker([], False))["compiled_coders"]:
        raise RuntimeError("PyFlink fell back to its pure-Python coders.")
    return "compiled"


PROBES: Dict[str, Union[Column, Callable[[], Seen]]] = {
    "compiled-coders": Column(
        reporting_errors(_coders), [NUMBER], STRING, ["compiled"] * 3, pandas=False
    ),
    "to-pandas": to_pandas,
    "empty-to-pandas": lambda: _dtypes_of_empty(_orders(0)),
    "empty-to-pandas-workaround": lambda: _dtypes_of_empty(
        _orders(0).astype({"id": "int64", "amount": "float64"})
    ),
    "batch-size": batch_size,
    "datastream-map": datastream_map,
    "thread-mode": thread_mode,
}

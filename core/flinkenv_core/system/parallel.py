"""A thread pool whose subprocesses stop at Ctrl-C."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

from flinkenv_core.system import process


def parallel_map[Item, Value](
    function: Callable[[Item], Value], items: Iterable[Item], threads: int
) -> list[Value]:
    with ThreadPoolExecutor(threads) as pool:
        try:
            return list(pool.map(function, items))
        except KeyboardInterrupt, SystemExit:
            with process.all_stopped():
                pool.shutdown(cancel_futures=True)
            raise

"""Runs many cells: keeps JVMs warm between them, stores each result as it comes, and resumes."""

import contextlib
import logging
import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from flinkenv_core.system import cache, limits
from flinkenv_core.system.parallel import parallel_map
from flinkenv_matrix.model.cell import Cell
from flinkenv_matrix.model.result import Key, Result
from flinkenv_matrix.model.store import load, save
from flinkenv_matrix.run import control
from flinkenv_matrix.run.cell import RunOptions, log_path, run_cell
from flinkenv_matrix.run.jvm import SharedJvm

log = logging.getLogger("flinkenv")

_PRUNE_EVERY_CELLS = 40
JvmKind = tuple[str, str]


def default_results_folder() -> Path:
    return cache.cache_dir() / "results"


def default_jobs() -> int:
    """A cell keeps about one core busy, and needs up to 2 GB."""
    return max(1, min(limits.cores(), limits.memory_bytes() // 2_000_000_000, 8))


class Runner:
    """`flinkenv test` and nox both run cells through this. Any thread may call `run`."""

    def __init__(self, folder: Path | None = None, *, rerun: bool = False) -> None:
        self.folder = folder or default_results_folder()
        self.folder.mkdir(parents=True, exist_ok=True)
        self._stored = load(self.folder)
        self._earlier: dict[Key, Result] = {} if rerun else {r.key: r for r in self._stored}
        self._idle: list[tuple[JvmKind, SharedJvm]] = []
        self._lock = threading.Lock()
        self._cells_run = 0

    def __enter__(self) -> Runner:
        return self

    def __exit__(self, interruption: object, *_: object) -> None:
        self.close(prune=interruption is None)

    def close(self, *, prune: bool = True) -> None:
        for _kind, jvm in self._idle:
            jvm.close()
        if prune:
            cache.keep_within_limit()

    def run(self, cell: Cell, options: RunOptions) -> tuple[Result, str]:
        """The result, and a line that reports it."""
        started = time.monotonic()
        with self._borrow_jvm(_jvm_kind(cell)) as jvm:
            # A fresh JVM is asked for to check a verdict, so a stored one will not do.
            result = run_cell(cell, options, jvm, {} if options.fresh_jvm else self._earlier)
        if result is self._earlier.get(result.key):
            return result, f"{result.outcome:5} {cell.id} (unchanged since {result.evidence.date})"
        result = control.confirmed(
            cell, result, self._stored, lambda other: self._run_control(other, options)
        )
        save(self.folder, [result], just_run=True)
        with self._lock:
            if result.outcome != "error":
                self._earlier[result.key] = result
            self._cells_run += 1
            due = self._cells_run % _PRUNE_EVERY_CELLS == 0
        if due:
            cache.keep_within_limit()
        line = f"{result.outcome:5} {cell.id} ({time.monotonic() - started:.1f} s)"
        if result.outcome != "pass":
            line += f": {result.cause}"
        if result.outcome == "fail":
            line += f" Log: {log_path(cell)}"
        return result, line

    def run_all(self, work: Mapping[Cell, RunOptions], jobs: int = 0) -> list[Result]:
        """Results in the order of `work`. Cells that share a JVM run one after another."""
        queues: dict[JvmKind, deque[Cell]] = {}
        for cell in work:
            queues.setdefault(_jvm_kind(cell), deque()).append(cell)
        unclaimed = deque(queues.values())
        done: dict[Cell, Result] = {}

        def take(queue: deque[Cell]) -> tuple[Cell | None, deque[Cell]]:
            with self._lock:
                if not queue:
                    queue = unclaimed.popleft() if unclaimed else max(queues.values(), key=len)
                return (queue.popleft() if queue else None), queue

        def work_through(_: int) -> None:
            cell, queue = take(deque())
            try:
                while cell:
                    done[cell], line = self.run(cell, work[cell])
                    log.info("[%d/%d] %s", len(done), len(work), line)
                    cell, queue = take(queue)
            except BaseException:
                with self._lock:
                    for remaining in queues.values():
                        remaining.clear()
                raise

        threads = min(jobs or default_jobs(), len(work))
        if threads:
            parallel_map(work_through, range(threads), threads)
        return [done[cell] for cell in work]

    def _run_control(self, cell: Cell, options: RunOptions) -> Result:
        log.info("Running %s, to see whether the machine is at fault", cell.id)
        with self._borrow_jvm(_jvm_kind(cell)) as jvm:
            return run_cell(cell, RunOptions("smoke", options.fresh_jvm, options.timeout), jvm, {})

    @contextlib.contextmanager
    def _borrow_jvm(self, kind: JvmKind) -> Iterator[SharedJvm]:
        """There are never more JVMs than cells have run at once."""
        with self._lock:
            self._idle.sort(key=lambda idle: idle[0] == kind)
            jvm = self._idle.pop()[1] if self._idle else SharedJvm()
        try:
            yield jvm
        finally:
            with self._lock:
                self._idle.append((kind, jvm))


def shard(cells: Sequence[Cell], index: int, count: int) -> list[Cell]:
    """Part `index` (from 1) of `count`. Cells of one JVM stay together; parts are near equal."""
    groups: dict[JvmKind, list[Cell]] = {}
    for cell in cells:
        groups.setdefault(_jvm_kind(cell), []).append(cell)
    parts: list[list[Cell]] = [[] for _ in range(count)]
    for kind in sorted(groups, key=lambda kind: (-len(groups[kind]), kind)):
        min(parts, key=len).extend(groups[kind])
    return parts[index - 1]


def _jvm_kind(cell: Cell) -> JvmKind:
    return cell.flink, cell.java

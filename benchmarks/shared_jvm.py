"""Does a shared JVM change a verdict? Runs mixed cells, shuffled, with and without one.

Also reports the peak memory of the shared run. Run it with `./noxw -s benchmark -- shared_jvm`.
"""

import argparse
import contextlib
import random
import sys
import threading
from collections import Counter

import psutil

from flinkenv.cli import output
from flinkenv_core.system import cache
from flinkenv_matrix.model.cell import Cell, cell_of
from flinkenv_matrix.model.result import Result
from flinkenv_matrix.model.store import published
from flinkenv_matrix.run.cell import RunOptions
from flinkenv_matrix.run.runner import Runner

JOBS = 2
FLINKS = ("1.13.6", "1.15.4", "1.18.1", "1.20.5", "2.3.0")


def mixed_cells(count: int, seed: int) -> list[Cell]:
    """For each Flink: passes, and failures both at import and inside the job."""
    shuffler = random.Random(seed)
    table = [r for r in published() if r.flink in FLINKS and not r.plain]
    shuffler.shuffle(table)
    kinds: dict[tuple[str, str], list[Cell]] = {}
    for result in table:
        if result.outcome in ("pass", "fail"):
            kinds.setdefault((result.flink, result.evidence.stage), []).append(cell_of(result))
    chosen: list[Cell] = []
    while len(chosen) < count:
        for (_, stage), cells in kinds.items():
            chosen += [cells.pop() for _ in range(2 if stage == "done" else 1) if cells]
    shuffler.shuffle(chosen)
    return chosen[:count]


def run(cells: list[Cell], options: RunOptions) -> tuple[list[Result], int]:
    """The results, and the peak resident bytes of this process and all below it."""
    peak, finished = 0, threading.Event()

    def watch() -> None:
        nonlocal peak
        while not finished.wait(0.2):
            with contextlib.suppress(psutil.Error):
                family = [psutil.Process(), *psutil.Process().children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))

    threading.Thread(target=watch, daemon=True).start()
    with cache.scratch() as folder, Runner(folder) as runner:
        found = runner.run_all(dict.fromkeys(cells, options), JOBS)
    finished.set()
    return found, peak


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=40)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    output.show_progress()
    cells = mixed_cells(options.cells, options.seed)
    shared, peak = run(cells, RunOptions())
    fresh, _ = run(cells, RunOptions(fresh_jvm=True))
    differing = [
        cell
        for cell, one, other in zip(cells, shared, fresh, strict=True)
        if (one.outcome, one.fault, one.probes) != (other.outcome, other.fault, other.probes)
    ]
    print(f"{len(cells)} cells: {dict(Counter((r.outcome, r.evidence.stage) for r in fresh))}")
    print(f"Peak memory with shared JVMs, {JOBS} jobs: {peak / 1e9:.2f} GB")
    print(f"Verdicts that differ: {len(differing)}", *(cell.id for cell in differing))
    return bool(differing)


if __name__ == "__main__":
    sys.exit(main())

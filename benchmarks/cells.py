"""Matrix cells a second: flinkenv against the plain ways, on one grid, two cells at a time.

Run it with `./noxw -s benchmark -- cells`. Caches are warmed first, outside the timing.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

from uv import find_uv_bin

from flinkenv_core.flink import loopback, smoke_report
from flinkenv_core.install import conda
from flinkenv_core.system import cache, process
from flinkenv_core.system.parallel import parallel_map
from flinkenv_core.system.resources import SMOKE_JOB
from flinkenv_matrix.model.cell import Cell, cross
from flinkenv_matrix.run import choose_pins

JOBS = 2
FLINK, PYTHON, JAVA = "1.20.5", "3.11", "17"
PANDAS = ("1.5.3", "2.0.3", "2.1.4", "2.2.3")
PYARROW = ("11.0.0", "14.0.2", "20.0.0")
GRID = cross([FLINK], [PYTHON], PANDAS, PYARROW, java=[JAVA])
ROOT = Path(__file__).resolve().parents[1]


def run(*command: str | Path, **variables: str | Path) -> str:
    done = process.run(command, env=process.clean_environment(**variables), cwd=ROOT)
    if not done.ok:
        sys.exit(done.output)
    return done.output


class PlainWays:
    """A new venv from the same pins, offline, and a fresh JVM for each cell."""

    def __init__(self, work: Path) -> None:
        self.work = work
        self.python, self.jdk = conda.interpreter(PYTHON), conda.jdk(JAVA)
        self.uv = (find_uv_bin(), "--quiet", f"--cache-dir={work / 'uv'}")
        for cell in GRID:
            pins = choose_pins.choose(cell, self.python).pins
            self.lock(cell).write_text("".join(f"{pin.name}=={pin.version}\n" for pin in pins))

    def lock(self, cell: Cell) -> Path:
        return self.work / f"{cell.id}.txt"

    def warm_uv(self) -> None:
        for cell in GRID:
            with cache.scratch() as venv:
                self.install_with_uv(cell, venv)

    def warm_pip(self) -> None:
        run(self.python.executable, "-m", "venv", self.work / "pip")
        wheel = (self.work / "pip/bin/pip", "wheel", "--no-deps", "-w", self.work / "wheels")
        for cell in GRID:
            run(*wheel, f"--find-links={self.work / 'wheels'}", "-r", self.lock(cell))

    def install_with_uv(self, cell: Cell, venv: Path, *options: str) -> None:
        run(*self.uv, "venv", f"--python={self.python.executable}", venv)
        install = ("pip", "install", f"--python={venv}", "--no-deps", *options)
        run(*self.uv, *install, "-r", self.lock(cell))

    def install_with_pip(self, cell: Cell, venv: Path) -> None:
        run(self.python.executable, "-m", "venv", venv)
        offline = ("--no-deps", "--no-index", f"--find-links={self.work / 'wheels'}")
        run(venv / "bin/pip", "install", *offline, "-r", self.lock(cell))

    def run_grid(self, install: Callable[[Cell, Path], None]) -> None:
        def run_cell(cell: Cell) -> None:
            with cache.scratch() as venv:
                install(cell, venv)
                java_options = loopback.java_tool_options(self.jdk)
                java = {"JAVA_HOME": self.jdk.home, "JAVA_TOOL_OPTIONS": java_options}
                report = smoke_report.find(run(venv / "bin/python", SMOKE_JOB, **java))
                assert report and not report.problem

        parallel_map(run_cell, GRID, JOBS)


def through_cli() -> None:
    axes = [f"--flink={FLINK}", f"--python={PYTHON}", f"--java={JAVA}"]
    axes += [*(f"--pandas={v}" for v in PANDAS), *(f"--pyarrow={v}" for v in PYARROW)]
    with cache.scratch() as new:
        run(sys.executable, "-m", "flinkenv", "test", *axes, f"--jobs={JOBS}", f"--results={new}")


def through_nox() -> None:
    sessions = [cell.id for cell in GRID]
    with cache.scratch() as new:
        run(sys.executable, "-m", "nox", f"-j{JOBS}", "-s", *sessions, "--", f"--results={new}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--no-pip", action="store_true", help="leave out the slowest row")
    options = parser.parse_args()
    with cache.scratch() as work:
        plain = PlainWays(work)
        ways = {
            "uv venv from a lock, fresh JVM": lambda: plain.run_grid(
                lambda cell, venv: plain.install_with_uv(cell, venv, "--offline")
            ),
            "`flinkenv test`": through_cli,
            "`nox -j 2`": through_nox,
        }
        plain.warm_uv()
        through_cli()
        if not options.no_pip:
            plain.warm_pip()
            ways["venv + pip, fresh JVM"] = lambda: plain.run_grid(plain.install_with_pip)
        seconds: dict[str, list[float]] = {name: [] for name in ways}
        for _ in range(options.repeats):
            for name, way in ways.items():
                started = time.monotonic()
                way()
                seconds[name].append(time.monotonic() - started)
    best_plain = statistics.median(next(iter(seconds.values())))
    print(f"| Way | Seconds for {len(GRID)} cells | Speed against uv |\n|---|---|---|")
    for name, runs in seconds.items():
        listed = ", ".join(f"{run:.1f}" for run in runs)
        print(f"| {name} | {listed} | {best_plain / statistics.median(runs):.2f}x |")


if __name__ == "__main__":
    main()

"""flinkenv beside the best stock recipe (micromamba, uv, conda-pack): size, build, start, memory.

    python benchmarks/archives.py [--cases 1.20 2.3 heavy cold large] [--repeats N] [--work DIR]

Needs micromamba on PATH, and about 15 GB. Both sides keep their caches in the work folder, so a
second run with the same --work starts warm. Every timed build adds a package that is new to both.
"""

import argparse
import contextlib
import itertools
import os
import random
import shutil
import statistics
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from timing import Cost, measure
from uv import find_uv_bin

from flinkenv_core.facts.releases import release
from flinkenv_core.system import process
from flinkenv_core.system.resources import SMOKE_JOB
from flinkenv_packager import knowledge
from flinkenv_packager.cluster import jobs
from flinkenv_packager.cluster.standalone import standalone

PYTHON = "3.11"
CASES = {
    "1.20": ("1.20.5", []),
    "2.3": ("2.3.0", []),
    "heavy": ("1.20.5", ["scikit-learn", "xgboost", "boto3"]),
}
JOBS = (Path(__file__).resolve().parents[1] / "examples/compose/orders.py", SMOKE_JOB)
Starts = dict[Path, list[float]]  # Seconds from submit to result, by job.
# A TaskManager keeps some classes and direct buffers of every Python job, and this one runs dozens.
ROOM = {
    "taskmanager.memory.process.size": "12g",
    "taskmanager.memory.jvm-metaspace.size": "4g",
    "taskmanager.memory.task.off-heap.size": "4g",
}
ADDITIONS = """tenacity cachetools humanize tabulate toolz more-itertools sortedcontainers semver
    xmltodict simplejson schema validators ua-parser-builtins inflection boltons""".split()  # noqa: SIM905


@dataclass(frozen=True)
class Bench:
    work: Path
    conda_pack: Path

    def run(self, *commands: Sequence[object]) -> Cost:
        caches = {
            "FLINKENV_CACHE_DIR": self.work / "flinkenv",
            "UV_CACHE_DIR": self.work / "uv",
            "MAMBA_ROOT_PREFIX": self.work / "mamba",
            "CONDA_PKGS_DIRS": self.work / "mamba/pkgs",
        }
        return measure(*commands, env=process.clean_environment(**caches), cwd=self.work)

    def ours(self, flink: str, requirements: Sequence[str], output: str) -> Cost:
        target = ["--flink", flink, "--python", PYTHON, "--jobs=2", "--no-verify", "-o", output]
        return self.run([sys.executable, "-m", "flinkenv", "build", *requirements, *target])

    def peer(self, flink: str, requirements: Sequence[str], output: str) -> Cost:
        shutil.rmtree(self.work / "env", ignore_errors=True)
        create = ["micromamba", "create", "-y", "-p", self.work / "env", "-c", "conda-forge"]
        install = [find_uv_bin(), "pip", "install", "-p", "env/bin/python", "--link-mode=copy"]
        return self.run(
            [*create, f"python={PYTHON}", "pip", "setuptools<82"],
            [*install, f"apache-flink=={flink}", *requirements],
            self.packing(output),
        )

    def packing(self, output: str, *options: str) -> list[object]:
        return [self.conda_pack, "-p", "env", "-j", "2", "-q", "-f", "-o", output, *options]

    def new_requirement(self) -> str:
        cached = self.work / "flinkenv/entries/distributions"
        unused = [name for name in ADDITIONS if not any(cached.glob(f"{name}-*"))]
        if not unused:
            sys.exit("No package is left to add. Use fewer cases or repeats, and a new --work.")
        return unused[0]

    def report(self, what: str, output: str, costs: Sequence[Cost], starts: Starts) -> None:
        def spread(values: Sequence[float]) -> str:
            ends = f" ({min(values):.1f}-{max(values):.1f})" if len(values) > 1 else ""
            return f"{statistics.median(values):.1f}{ends}" if values else ""

        cells = [
            f"{(self.work / output).stat().st_size / 1e6:.1f}",
            spread([cost.seconds for cost in costs]),
            spread([cost.cpu for cost in costs]),
            f"{max(cost.peak_mb for cost in costs):.0f}" if costs else "",
            *(spread(starts.get(job, [])) for job in JOBS),
        ]
        print(f"| {what} | {' | '.join(cells)} |", flush=True)


def compare(bench: Bench, case: str, repeats: int, *, submitting: bool) -> None:
    flink, requirements = CASES[case]
    builds = {"peer.tar.gz": bench.peer, "env.tar.gz": bench.ours, "env.zip": bench.ours}
    if not (warmed := bench.work / f"warm-{case}").exists():
        for output, build in builds.items():
            build(flink, requirements, output)
        warmed.touch()
    if not repeats:
        return
    costs: dict[str, list[Cost]] = {output: [] for output in builds}
    for _ in range(repeats):
        # The peer's build leaves it new to us, so our next one adds the same package.
        for output, build in builds.items():
            costs[output].append(build(flink, [*requirements, bench.new_requirement()], output))
    titles = {
        "peer.tar.gz": "conda-pack tar.gz",
        "env.tar.gz": "flinkenv tar.gz",
        "env.zip": "flinkenv zip",
    }
    if case == "1.20":
        bench.run(bench.packing("lean.tar.gz", "--exclude", "*/pyflink/*.jar"))
        titles["lean.tar.gz"] = "conda-pack without the jars"
        bench.ours(flink, [f"--slim={cut}" for cut in knowledge.table()["cuts"]], "slim.tar.gz")
        titles["slim.tar.gz"] = "flinkenv tar.gz with every `--slim`"
    starts = submit(bench, flink, [*titles], repeats) if submitting else {}
    for output, title in titles.items():
        bench.report(f"{case}: {title}", output, costs.get(output, []), starts.get(output, {}))


def submit(bench: Bench, flink: str, outputs: list[str], repeats: int) -> dict[str, Starts]:
    """Seconds from `flink run` to the job's end, with Flink's own JVM flags."""
    seconds: dict[str, Starts] = {output: {job: [] for job in JOBS} for output in outputs}
    with standalone(release(flink), python=PYTHON, quick=False, settings=ROOM) as running:

        def run(output: str, job: Path) -> float:
            arguments = ["-pyarch", f"{running.place(bench.work / output)}#env"]
            arguments += ["-pyexec", "env/bin/python", "-pyclientexec", "env/bin/python"]
            os.sync()  # Or this run would pay for writing out the last one's files.
            done = jobs.run(running, jobs.Submission([*arguments, "-py", running.place(job)]), 900)
            if not done.ok:
                sys.exit(done.client.output)
            return done.seconds

        run("env.tar.gz", SMOKE_JOB)  # It warms the cluster, for whichever side comes next.
        # The comparison that matters most gets the repeats, and its sides go first in turn.
        pair, rest = outputs[:2], outputs[2:]
        for sides in [*(pair[::-1] if n % 2 else pair for n in range(repeats)), rest]:
            for job, output in itertools.product(JOBS, sides):
                seconds[output][job].append(run(output, job))
    return seconds


def cold(bench: Bench) -> None:
    with tempfile.TemporaryDirectory(dir=bench.work) as folder:
        empty = Bench(Path(folder), bench.conda_pack)
        for side, build in (("conda-pack", empty.peer), ("flinkenv", empty.ours)):
            cost = build("1.20.5", [], "cold.tar.gz")
            empty.report(f"cold caches: {side} tar.gz", "cold.tar.gz", [cost], {})


def large(bench: Bench) -> None:
    """A 2 GB environment: one file of 1 GB, and twelve just small enough to be held whole."""
    (data := bench.work / "weights").mkdir(exist_ok=True)
    for number, megabytes in enumerate([1000] + [60] * 12):
        with open(data / f"{number}.bin", "wb") as file:
            for _ in range(megabytes):
                file.write(random.randbytes(300_000) + bytes(700_000))
    for output in ("large.zip", "large.tar.gz"):
        cost = bench.ours("1.20.5", ["--include", str(data)], output)
        bench.report(f"2 GB environment: flinkenv {output[6:]}", output, [cost], {})
    shutil.rmtree(data)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    every = [*CASES, "cold", "large"]
    parser.add_argument("--cases", nargs="+", choices=every, default=every)
    parser.add_argument("--repeats", type=int, default=2, help="0 only warms the caches")
    parser.add_argument("--submit", nargs="*", default=["1.20"], help="cases to run jobs from")
    parser.add_argument("--work", type=Path)
    options = parser.parse_args()
    with contextlib.ExitStack() as stack:
        work = (options.work or Path(stack.enter_context(tempfile.TemporaryDirectory()))).resolve()
        work.mkdir(parents=True, exist_ok=True)
        bench = Bench(work, work / "tools/bin/conda-pack")
        if not bench.conda_pack.exists():
            bench.run(
                [find_uv_bin(), "venv", "--clear", "-p", sys.executable, "tools"],
                [find_uv_bin(), "pip", "install", "-p", "tools", "conda-pack==0.9.2"],
            )
        print("| Build | MB | Build, s | CPU, s | Peak MB | One UDF, s | Smoke job, s |")
        print("|---|---|---|---|---|---|---|")
        for case in options.cases:
            if case in CASES:
                compare(bench, case, options.repeats, submitting=case in options.submit)
            else:
                {"cold": cold, "large": large}[case](bench)


if __name__ == "__main__":
    main()

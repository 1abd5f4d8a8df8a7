"""Each command through the CLI and the Python API, on a usual input and on ten times that.

    python benchmarks/commands.py [--cases results requirements files jobs] [--repeats N]

A figure is the wall time of a whole process, from the interpreter's start.
"""

import argparse
import itertools
import random
import shlex
import statistics
import sys
import tempfile
import uuid
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from timing import measure

from flinkenv_matrix.model import store

ROOT = Path(__file__).resolve().parents[1]
TARGET, API_TARGET = "--flink 1.20 --python 3.11", "flink='1.20', python='3.11'"
Row = tuple[str, str, str]  # A title, the CLI's arguments, and the API's call if it has one.


def module() -> str:
    """Text that no cache has seen, and that compiles and compresses like code."""
    names = [f"n{random.getrandbits(32):x}" for _ in range(20)]
    return "".join(f"def {name}(x):\n    return [x + {len(name)}, '{name}']\n" for name in names)


def with_results(work: Path, scale: int) -> Iterator[Row]:
    """The published cells, and beside them copies on Flink patches that do not exist."""
    copies = (
        replace(r, flink=f"{r.flink.rpartition('.')[0]}.{copy}{r.flink.rpartition('.')[2]}")
        for copy in itertools.count(1)
        for r in store.published()
    )
    store.save(work / "r", itertools.islice(copies, 1 if scale == 1 else 10_000))
    own = "own_results='r'"
    recommend = f"recommend('1.20', 'pyarrow>=14', {own})"
    yield "recommend", "recommend --flink 1.20 pyarrow>=14 --results r", recommend
    yield "constraints", f"constraints {TARGET} --results r", ""
    yield "table --flink", "table --flink 1.20 --results r", ""
    yield "table", "table --results r", f"table({own})"
    yield "table --json", "table --json --results r", ""
    yield "table --format html", "table --format html --results r", ""
    yield "diff", "diff 1.20 2.3 --results r", ""
    yield "merge", "merge r --into merged", ""


def with_requirements(work: Path, scale: int) -> Iterator[Row]:
    """Wheels of 30 modules each, in a folder; each depends on the one before it."""
    names = [f"p{uuid.uuid4().hex[:12]}" for _ in range(30 * scale)]
    (work / "wheels").mkdir()
    for earlier, name in itertools.pairwise(["six", *names]):
        info = f"{name}-1.dist-info"
        with zipfile.ZipFile(work / f"wheels/{name}-1-py3-none-any.whl", "w") as wheel:
            for number in range(30):
                wheel.writestr(f"{name}/m{number}.py", module())
            metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\nRequires-Dist: {earlier}"
            wheel.writestr(f"{info}/METADATA", metadata)
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
            wheel.writestr(f"{info}/RECORD", "")
    (work / "r.txt").write_text("\n".join(["--find-links wheels", *names]))
    yield from building("-r r.txt", "requirement_files='r.txt'")
    yield "lock", f"lock {TARGET} -r r.txt -o env.zip.lock.json", ""
    check = "lock('env.zip.lock.json', check=True)"
    yield "lock --check", "lock --check -o env.zip.lock.json", check
    yield "doctor r.txt", f"doctor r.txt {TARGET}", f"doctor('r.txt', {API_TARGET})"


def with_files(work: Path, scale: int) -> Iterator[Row]:
    """One included package, of which every tenth file is a module and the rest are data."""
    for number in range(10_000 * scale):
        path = work / f"own/f{number // 100}/f{number}.{'txt' if number % 10 else 'py'}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(module())
    (work / "own/__init__.py").touch()
    yield from building("--include own", "include='own'")
    (work / "own/new.py").write_text(module())
    yield "one new file, once", f"build {TARGET} --include own --no-verify -o env.zip", ""
    yield "doctor env.zip", "doctor env.zip", "doctor('env.zip')"
    yield "recipe", "recipe env.zip", "recipe('env.zip', 'standalone')"
    yield "verify, once", "verify env.zip", ""


def building(flags: str, keywords: str) -> Iterator[Row]:
    command = f"build {TARGET} {flags} --no-verify -o env.zip"
    yield "first build, once", command, ""
    yield "build", command, f"build('env.zip', {API_TARGET}, {keywords}, verify=False)"
    locked = "build --lock env.zip.lock.json --no-verify -o env.zip"
    yield "build --lock", locked, "build('env.zip', lock='env.zip.lock.json', verify=False)"


def time_rows(rows: Callable[[Path, int], Iterator[Row]], repeats: int) -> None:
    table: dict[str, list[str]] = {}
    for scale in (1, 10):
        with tempfile.TemporaryDirectory() as work:
            for title, arguments, call in rows(Path(work), scale):
                runs = 1 if title.endswith("once") else repeats
                cli = ["-m", "flinkenv", *shlex.split(arguments)]
                api = call and ["-c", f"import flinkenv; flinkenv.{call}"]
                table.setdefault(title, []).extend(timed(way, work, runs) for way in (cli, api))
    print(f"\n| {rows.__name__} | CLI | API | CLI, 10x | API, 10x |\n|---|---|---|---|---|")
    print("".join(f"| {title} | {' | '.join(cells)} |\n" for title, cells in table.items()))


def time_one_cell(repeats: int) -> None:
    cell = "flink1.20.5-py3.11-java17"
    new = "results_folder=tempfile.mkdtemp(dir='.')"
    call = f"import flinkenv, tempfile; flinkenv.run_cells({API_TARGET}, {new})"
    nox = ["-m", "nox", "-f", ROOT / "noxfile.py"]
    with tempfile.TemporaryDirectory() as work:
        test = ["-m", "flinkenv", "test", *TARGET.split(), "--rerun", "--results=r"]
        timed(test, work, 1)
        for title, way in {
            "flinkenv test": test,
            "flinkenv.run_cells": ["-c", call],
            "nox -s": [*nox, "-s", cell, "--", "--rerun", "--suite=smoke", f"--results={work}/r"],
            "nox -l": [*nox, "-l"],
            "flinkenv cache info": ["-m", "flinkenv", "cache", "info"],
        }.items():
            print(f"| {title} | {timed(way, work, repeats)} |", flush=True)


def timed(arguments: list[object] | str, work: str, runs: int) -> str:
    if not arguments:
        return ""
    costs = [measure([sys.executable, *arguments], cwd=work) for _ in range(runs)]
    seconds = statistics.median(cost.seconds for cost in costs)
    return f"{seconds:.{2 if seconds < 1 else 1}f} s, {max(c.peak_mb for c in costs):.0f} MB"


def main() -> None:
    cases = {"results": with_results, "requirements": with_requirements, "files": with_files}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=[*cases, "jobs"], default=[*cases, "jobs"])
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    for case in options.cases:
        if case == "jobs":
            time_one_cell(options.repeats)
        else:
            time_rows(cases[case], options.repeats)


if __name__ == "__main__":
    main()

"""`explain` on 1 GB logs and `doctor` on an archive, each beside a plain read of the same file.

python benchmarks/diagnosis.py [ARCHIVE]...
"""

import json
import sys
import tempfile
from pathlib import Path

from isal import igzip
from timing import Cost, measure

LOGS = Path(__file__).parents[1] / "tests" / "core" / "faults" / "logs"
FLINKENV = (sys.executable, "-m", "flinkenv")
SIZE = 10**9


def told(cost: Cost) -> str:
    return f"{cost.seconds:5.1f} s, {cost.cpu:5.1f} CPU s, {cost.peak_mb:3.0f} MB"


def as_json_lines(text: str) -> str:
    records = ({"log": line, "stream": "stdout"} for line in text.splitlines(keepends=True))
    return "".join(json.dumps(record) + "\n" for record in records)


def write_log(path: Path, filler: str) -> None:
    """The fault that must be found comes last."""
    spell = as_json_lines if ".jsonl" in path.name else str
    block = spell((LOGS / filler).read_text(encoding="utf-8")).encode()
    last = spell((LOGS / "glibc-too-old.client.log").read_text(encoding="utf-8")).encode()
    with igzip.open(path, "wb") if path.suffix == ".gz" else open(path, "wb") as file:
        for _ in range(SIZE // len(block) + 1):
            file.write(block)
        file.write(last)


def main() -> None:
    for name in ("text.log", "text.log.gz", "docker.jsonl"):
        for filler in ("healthy.taskmanager.log", "udf-raised.taskmanager.log"):
            with tempfile.TemporaryDirectory() as folder:
                write_log(path := Path(folder, name), filler)
                ours = measure([*FLINKENV, "explain", path])
                assert "[glibc-too-old]" in ours.output, ours.output
                plain = measure(["zgrep", "-cE", "Error|Exception", path])
                print(f"{name:13} of {filler:27} explain {told(ours)} | zgrep {told(plain)}")
    for archive in map(Path, sys.argv[1:]):
        ours = measure([*FLINKENV, "doctor", archive])
        plain = measure(
            [*(("unzip", "-tq") if archive.suffix == ".zip" else ("tar", "-tf")), archive]
        )
        size = f"{archive.stat().st_size / 1e6:.0f} MB"
        print(f"{archive.name}, {size}: doctor {told(ours)} | read {told(plain)}")


if __name__ == "__main__":
    main()

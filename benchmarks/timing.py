"""What a command costs."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu: float
    peak_mb: float  # Of the largest single process.
    output: str  # Its start.


def measure(*commands: Sequence[object], **options: Any) -> Cost:
    """Runs one after another, and ends the benchmark if one fails. `options` are Popen's."""
    started, cpu, peak = time.monotonic(), 0.0, 0
    for command in commands:
        with tempfile.TemporaryFile("w+") as log:
            words = list(map(str, command))
            child = subprocess.Popen(words, stdout=log, stderr=log, **options)
            _, status, usage = os.wait4(child.pid, 0)
            log.seek(0)
            output = log.read(20_000)
        if status:
            sys.exit(f"{words} failed:\n{output}")
        cpu, peak = cpu + usage.ru_utime + usage.ru_stime, max(peak, usage.ru_maxrss)
    return Cost(time.monotonic() - started, cpu, peak / 1000, output)

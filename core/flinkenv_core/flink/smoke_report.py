"""Reads what the canonical smoke job (probes/smoke.py) reports."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

MARK = "FLINKENV-REPORT "


@dataclass(frozen=True)
class SmokeReport:
    wrong: list[str]  # The first values that differ from plain Python's.
    rows: int
    udaf: bool  # Flink 1.11 has no pandas UDAF.
    java: str
    workers: list[Mapping[str, Any]]  # What `describe_worker` returned.

    @property
    def problem(self) -> str:
        """Why this run is not a pass, or an empty string."""
        if self.wrong:
            return f"The job ran, but gave a wrong value: {self.wrong[0]}"
        if not self.workers or not all(worker["is_worker"] for worker in self.workers):
            return "The UDFs did not run in a separate worker process."
        return ""


def find(output: str) -> SmokeReport | None:
    """The report in a job's output, if the job got as far as printing one."""
    for line in reversed(output.splitlines()):
        if line.startswith(MARK):
            return SmokeReport(**json.loads(line.removeprefix(MARK)))
    return None

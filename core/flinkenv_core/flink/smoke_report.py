"""Reads what the smoke job (probes/smoke.py) reports."""

import json
from dataclasses import dataclass
from typing import NotRequired, TypedDict

from flinkenv_core.system import stored

MARK = "FLINKENV-REPORT "


class Worker(TypedDict):
    """What the job's `describe_worker` saw from inside a UDF."""

    versions: dict[str, str]  # Of flink, python, numpy, pandas and pyarrow.
    host: str
    is_worker: bool
    compiled_coders: bool
    executable: str
    prefix: str
    stdlib: str
    modules: dict[str, str]  # The file of each that was imported.
    # With --host-checks.
    libraries: NotRequired[list[str]]
    ca_certificates: NotRequired[int]
    ca_file: NotRequired[str | None]
    time_zones: NotRequired[bool]


@dataclass(frozen=True)
class SmokeReport:
    wrong: list[str]  # The first values that differ from plain Python's.
    rows: int
    udaf: bool  # Flink 1.11 has no pandas UDAF.
    java: str
    workers: list[Worker]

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
            return stored.typed(json.loads(line.removeprefix(MARK)), SmokeReport)
    return None

"""Runs cases in one warm JVM, and sums up their repeats."""

import json
import logging
import statistics
import subprocess
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from flinkenv_core.errors import FindingError
from flinkenv_core.faults import blame
from flinkenv_core.probes.full.verdicts import MARK
from flinkenv_core.system import limits, process
from flinkenv_core.system.redact import without_credentials
from flinkenv_matrix.run.full_suite import RUN_MODULE
from flinkenv_packager.bench import workload
from flinkenv_packager.bench.targets import Measured
from flinkenv_packager.bench.workload import FORMS, Case

log = logging.getLogger("flinkenv")

_WARM_UP_ROWS = 200_000
_BASE_SECONDS = 300
_SLOWEST_ROWS_PER_SECOND = 1000


@dataclass(frozen=True)
class Sample:
    seconds: float = 0
    peak_bytes: int | None = None  # None where there is no worker process.
    error: str = ""


@dataclass(frozen=True)
class Run:
    case: Case
    samples: Sequence[Sample]

    @property
    def error(self) -> str:
        return next((sample.error for sample in self.samples if sample.error), "")

    @property
    def rates(self) -> list[float]:
        """Rows a second in each repeat. A case that went wrong even once has none."""
        return [] if self.error else [self.case.rows / s.seconds for s in self.samples]

    @property
    def rows_per_second(self) -> float:
        return statistics.median(self.rates or [0])

    @property
    def spread(self) -> float:
        """From the slowest repeat to the fastest, as a share of the median."""
        return (max(self.rates) - min(self.rates)) / self.rows_per_second if self.rates else 0

    @property
    def peak_bytes(self) -> int:
        return max(sample.peak_bytes or 0 for sample in self.samples)

    def to_json(self) -> dict[str, Any]:
        return asdict(self.case) | {
            "rows_per_second": round(self.rows_per_second) or None,
            "repeats": [round(rate) for rate in self.rates],
            "spread": round(self.spread, 3) if len(self.rates) > 1 else None,
            "peak_worker_bytes": self.peak_bytes or None,
            "error": self.error or None,
        }


def forms_of(target: Measured) -> list[str]:
    return [form for form in FORMS if form != "thread" or "pemja" in target.packages]


def measure(target: Measured, cases: Sequence[Case], repeats: int) -> list[Run]:
    """Repeats take turns, so that a busy moment on the machine does not fall on one case.

    A job that fails ends its JVM. Its case is given up, and the others go on in a new one.
    """
    samples: dict[Case, list[Sample]] = {case: [] for case in cases}
    pending = [*cases] * repeats
    while pending:
        # The first job of each form also runs beforehand, for the JVM to compile its code.
        warm_ups = list({case.form: case for case in reversed(pending)}.values())[::-1]
        jobs = [replace(case, rows=min(case.rows, _WARM_UP_ROWS)) for case in warm_ups] + pending
        log.info("Warming up Flink %s", target.release.version)
        for index, sample in enumerate(_launch(target, jobs)):
            warming = index < len(warm_ups)
            if warming and not sample.error:
                continue
            case = warm_ups[index] if warming else jobs[index]
            if case in pending:
                samples[case].append(sample)
                pending.remove(case)
            if sample.error:
                pending = [other for other in pending if other != case]
            told = sample.error or f"{case.rows / sample.seconds:,.0f} rows/s"
            log.info("[%d left] %s: %s", len(pending), case.title, told)
    return [Run(case, found) for case, found in samples.items()]


def _launch(target: Measured, cases: Sequence[Case]) -> Iterator[Sample]:
    """A sample for each case, up to and including one that ends the script."""
    jobs = [
        {
            "form": case.form,
            "rows": case.rows,
            "row_bytes": case.row_bytes,
            "settings": {key: str(size) for key, size in case.settings.items()},
            "seconds": _BASE_SECONDS + case.rows // _SLOWEST_ROWS_PER_SECOND,
        }
        for case in cases
    ]
    (target.work / "jobs.json").write_text(json.dumps(jobs))
    command: process.Command = [target.executable, RUN_MODULE, "bench", "jobs.json"]
    kills_before = limits.out_of_memory_kills()
    with process.spawn(
        command, stdout=subprocess.PIPE, env=target.variables, cwd=target.work
    ) as script:
        assert script.stdout
        others: deque[str] = deque(maxlen=500)
        ready = False
        left = deque(cases)
        for line in (raw.decode(errors="replace") for raw in script.stdout):
            if not line.startswith(MARK):
                others.append(line)
            elif not ready:
                ready = True
            else:
                yield _judge(target, left.popleft(), json.loads(line.removeprefix(MARK)))
                if not left:
                    return
        output = without_credentials("".join(others))
        memory_ran_out = limits.out_of_memory_kills() > kills_before
        done = process.Finished(script.wait(), output, memory_ran_out=memory_ran_out)
        cause = blame.cause_of(done, {**target.packages, **target.versions})
        if not ready:
            raise FindingError(
                f"PyFlink does not start in this environment: {cause.text}", cause.fix, log=output
            )
        log.debug(output)
        yield Sample(error=cause.text)


def _judge(target: Measured, case: Case, report: dict[str, Any]) -> Sample:
    if wrong := workload.difference(case, report["count"], report["checksum"]):
        return Sample(error=wrong)
    if not report["own_python"]:
        return Sample(error="The UDF ran in another Python than this environment's.")
    # The JVM's clock counts milliseconds.
    return Sample(max(report["seconds"], 0.001), report["peak_bytes"])

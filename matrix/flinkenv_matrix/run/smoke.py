"""Runs the smoke job in a prepared cell, and turns what happened into a verdict with a cause."""

from dataclasses import dataclass

from flinkenv_core.errors import MachineError
from flinkenv_core.faults import blame, table
from flinkenv_core.faults.blame import Cause
from flinkenv_core.flink import smoke_report
from flinkenv_core.system.process import Finished
from flinkenv_core.system.resources import SMOKE_JOB
from flinkenv_matrix.model.result import Verdict
from flinkenv_matrix.run.jvm import CellClient

WRONG_VALUE = "wrong-value"
# The job imports all of these. Beam goes last, because it swallows the others' import errors.
_IMPORT_CHECK = (
    "-Xfaulthandler",
    "-c",
    "import numpy, pandas, pyarrow, apache_beam, pyflink.table",
)


@dataclass(frozen=True)
class Failure:
    stage: str
    cause: Cause
    log: str = ""
    verdict: Verdict = "fail"


def run_smoke(
    client: CellClient, versions: table.Versions, timeout: float
) -> smoke_report.SmokeReport | Failure:
    expected = {fault.id for fault in table.predict(versions)}
    # A set that is likely not to import is tried without a JVM first.
    if expected and (failure := _import_failure(client, versions, timeout)):
        return failure
    outcome = judge(client.run_shared([SMOKE_JOB], timeout), client, versions)
    if not isinstance(outcome, Failure):
        return outcome
    if not expected and (failure := _import_failure(client, versions, timeout)):
        return failure
    # The shared JVM may be to blame, or a process may have been killed from outside.
    is_in_doubt = client.shared is not None or outcome.cause.is_silent
    if outcome.cause.fault in expected or not is_in_doubt:
        return outcome
    if client.shared:
        client.shared.close()
    return judge(client.run_alone([SMOKE_JOB], timeout), client, versions)


def judge(
    done: Finished, client: CellClient, versions: table.Versions
) -> smoke_report.SmokeReport | Failure:
    """Of one run of the smoke job. Raises MachineError if the cell is not to blame."""
    report = smoke_report.find(done.output)
    if report and report.problem:
        fix = "Do not use this combination: it changes values without an error."
        return Failure("job", Cause(report.problem, fix, WRONG_VALUE), done.output, "wrong")
    if report is None or not done.ok:
        return Failure("job", blame.cause_of(done, versions), done.output)
    for worker in report.workers:
        if worker["prefix"] != str(client.environment.path.resolve()):
            raise MachineError(
                f"The UDFs ran in {worker['executable']}, which is not the cell's Python.",
                "Unset whatever names another Python for Flink, and try again.",
            )
    return report


def _import_failure(client: CellClient, versions: table.Versions, timeout: float) -> Failure | None:
    done = client.run_alone(_IMPORT_CHECK, timeout)
    if not done.ok and blame.cause_of(done, versions).is_silent:
        done = client.run_alone(_IMPORT_CHECK, timeout)
    return None if done.ok else Failure("import", blame.cause_of(done, versions), done.output)

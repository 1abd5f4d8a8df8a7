"""Whose fault a failure is: the machine's, or that of what was run.

Cells, suites, installers, verification, `bench` and `doctor` all ask `cause_of`.
"""

import re
import signal
from dataclasses import dataclass

from flinkenv_core.errors import MachineError
from flinkenv_core.faults import table
from flinkenv_core.system import cache, limits
from flinkenv_core.system.process import Finished

HANG = "hang"
BUILD_FAILED = "build-failed"
HASH_MISMATCH = "hash-mismatch"

_KILLS = (signal.SIGTERM, signal.SIGINT, getattr(signal, "SIGKILL", 9))
# The negative number from a process itself, and 128 more from a shell or a container.
_KILLED_CODES = {code for number in _KILLS for code in (-number, 128 + number)}
_OF_MEMORY = ("worker-out-of-memory", "jvm-out-of-memory", "jvm-direct-memory")
_JVM_GONE = re.compile(r"Py4JNetworkError|Java gateway process exited|Answer from Java side")
_WORKER_GONE = re.compile(
    r"Process died with exit code|Failed to create stage bundle factory|CANCELLED: "
    r"|Failed to close remote bundle|TaskManager with id .* (?:timed out|no longer reachable)"
)
_PYTHON_ERROR = re.compile(
    r"^(?:E +)?((?!py4j\.|java\.|org\.|pyflink\.util\.)(?:\w+\.)*[A-Z]\w*(?:Error|Exception)\b.*)",
    re.MULTILINE,
)
_JAVA_ERROR = re.compile(r"^(?:Caused by: |E +)?((?:\w+\.)+\w*(?:Error|Exception)\b.*)", re.M)
# A job may print these about its own services, so they count only from an installer.
_INSTALLER_TROUBLE = re.compile(
    r"Failed to fetch|error sending request|Request failed after|HTTP status (?:server|client)"
    r"|could not be queried|lack of valid authentication|network was disabled"
    r"|Network connectivity is disabled|NewConnectionError|Max retries exceeded|Retrying \(Retry"
    r"|error decoding response body|Failed to (?:write to|read from) the \w* ?cache|timed out"
    r"|Read-only file system|Permission denied|Operation not permitted|Input/output error"
    r"|Too many open files|MemoryError|\(signal: \d+|Killed signal terminated|failed to spawn"
    r"|Failed to extract archive|Failed to (?:inspect|query) Python interpreter"
)
_BUILD_FAILURE = re.compile(r"Failed to build|subprocess-exited-with-error")
_SHOWN = 400


@dataclass(frozen=True)
class Cause:
    """A failure that nothing shows to be the machine's."""

    text: str
    fix: str
    fault: str = ""  # An id in the fault table, or HANG.
    evidence: str = ""
    # A process died or hung without saying why. A kill from outside looks the same, so this
    # counts only if it happens again.
    is_silent: bool = False


def cause_of(
    done: Finished, versions: table.Versions, *, other_logs: str = "", is_installer: bool = False
) -> Cause:
    """Why `done` failed. Raises MachineError where the machine is to blame.

    Its own output outranks `other_logs`, such as a cluster's.
    """
    log = f"{other_logs}\n{done.output}".lstrip("\n")
    found = table.diagnose(done.output, versions) or table.diagnose(other_logs, versions)
    if is_installer:
        _refuse_installer_trouble(done)
    if found and found.fault.machine:
        raise MachineError(found.cause, found.fix, log=log, id=found.fault.id)
    cause = _from_table(found) if found else _from_ending(done)
    is_explained = bool(found and found.fault.holds_for(versions))
    if not is_explained and (trouble := _machine_trouble(done, cause)):
        raise MachineError(*trouble, log=log)
    return cause


def is_specific(fault_id: str) -> bool:
    """Whether this fault can come only from what was run, however the machine is doing."""
    return any(
        fault.id == fault_id and not (fault.generic or fault.fallback or fault.id in _OF_MEMORY)
        for fault in table.table()
    )


def installer_fault(log: str) -> str:
    """The id for an installer's refusal that `cause_of` did not lay on the machine."""
    return BUILD_FAILED if _BUILD_FAILURE.search(log) else ""


def _from_table(found: table.Diagnosis) -> Cause:
    is_silent = found.fault.id == "worker-killed"
    return Cause(found.cause, found.fix, found.fault.id, found.evidence, is_silent)


def _from_ending(done: Finished) -> Cause:
    fix = "No known fault matches. Read the log, or use the recommended versions."
    last_lines = done.output.strip()[-_SHOWN:]
    if _ran_out_of_time(done):
        fix = "Look for a UDF that never returns, or raise --timeout on a slow machine."
        return Cause("The job hung, and was stopped at the time limit.", fix, HANG, is_silent=True)
    if done.returncode < 0:
        crash = f"Python crashed with {signal.Signals(-done.returncode).name}."
        return Cause(crash, fix, evidence=last_lines, is_silent=True)
    if _JVM_GONE.search(done.output):
        return Cause("The JVM ended unexpectedly.", fix, evidence=last_lines, is_silent=True)
    if raised := _PYTHON_ERROR.findall(done.output):
        return Cause(raised[-1].strip()[:_SHOWN], fix, evidence=last_lines)
    thrown = _JAVA_ERROR.findall(done.output)
    text = thrown[-1].strip()[:_SHOWN] if thrown else f"The job exited with code {done.returncode}."
    return Cause(text, fix, evidence=last_lines, is_silent=bool(_WORKER_GONE.search(done.output)))


def _machine_trouble(done: Finished, cause: Cause) -> tuple[str, str] | None:
    """The cause and the remedy, where the machine's state accounts for the failure."""
    if limits.is_disk_full(cache.cache_dir()):
        return "The disk is full.", "Free some space, or run `flinkenv cache prune`."
    if done.memory_ran_out:
        return "The kernel killed a process for lack of memory.", "Give each job 2 GB or more."
    if done.returncode in _KILLED_CODES and not done.timed_out:
        return "The process was killed from outside.", "Check the memory, and try again."
    if limits.has_memory_ulimit() and (cause.is_silent or cause.fault in _OF_MEMORY):
        return (
            f"A process failed under a memory limit: {cause.text}",
            "Lift `ulimit -v` and `ulimit -d`: a JVM reserves far more than it uses.",
        )
    if _ran_out_of_time(done) and limits.is_overloaded():
        return (
            "Time ran out on a machine too busy to tell a hang from a slow job.",
            "Try again with fewer --jobs, or when the machine is quieter.",
        )
    return None


def _ran_out_of_time(done: Finished) -> bool:
    # Probes that run several jobs limit each with an alarm.
    return done.timed_out or -done.returncode == getattr(signal, "SIGALRM", None)


def _refuse_installer_trouble(done: Finished) -> None:
    message = " ".join(done.output.split())
    if "Hash mismatch" in message or "DO NOT MATCH THE HASHES" in message:
        raise MachineError(
            f"A download does not match its hash: {message[:_SHOWN]}",
            "Try again. If it persists, check the index or the proxy that serves it.",
            log=done.output,
            id=HASH_MISMATCH,
        )
    if done.returncode < 0 or _INSTALLER_TROUBLE.search(message):
        raise MachineError(
            f"Cannot fetch or store packages: {message[-_SHOWN:] or 'the installer was killed'}",
            "Check the network, the index settings and the disk, then run the command again.",
            log=done.output,
        )

"""Runs the probes of `--suite full` in a cell, so that one crash or hang hides no other probe."""

import functools
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from flinkenv_core.faults import blame
from flinkenv_core.install.venv import Environment
from flinkenv_core.probes.full.verdicts import MARK, from_error
from flinkenv_core.system import files
from flinkenv_core.system.process import Command, Finished
from flinkenv_core.system.redact import without_locations
from flinkenv_core.system.resources import PROBES
from flinkenv_matrix.model import catalogue
from flinkenv_matrix.model.result import Verdict
from flinkenv_matrix.run.jvm import Launch

RUN_MODULE = PROBES / "run.py"
JOB_SECONDS = 300
# It loads Python into the JVM for good, and may crash it.
_NEEDS_OWN_JVM = "thread-mode"
_MAX_OBSERVED = 160
_STARVING_LOAD = 4  # Runnable threads a core.


@dataclass(frozen=True)
class ProbeOutcome:
    verdict: Verdict
    observed: str = ""
    error: str = ""


def run(launch: Launch, environment: Environment) -> tuple[dict[str, Verdict], dict[str, str]]:
    """Each probe's verdict, and what those that have something to tell observed."""
    names = [name for name in catalogue.probes() if name != "smoke"]
    outcomes = settle(launch, [name for name in names if name != _NEEDS_OWN_JVM])
    outcomes |= settle(launch, [_NEEDS_OWN_JVM], fresh=True)
    observed = {
        name: without_locations(text, environment.path.parent, PROBES)[:_MAX_OBSERVED]
        for name in names
        if (text := outcomes[name].observed)
    }
    return {name: outcomes[name].verdict for name in names}, observed


@functools.cache
def digest() -> str:
    scripts = [RUN_MODULE, *sorted((PROBES / "full").glob("*.py"))]
    return files.digest([files.sha256_of(script) for script in scripts])


def settle(launch: Launch, names: Sequence[str], *, fresh: bool = False) -> dict[str, ProbeOutcome]:
    """Launches these probes, and again what a crash left open, until each has a verdict."""
    if not names:
        return {}
    arguments: Command = [RUN_MODULE, "full.main", f"--seconds={JOB_SECONDS}", *names]
    # The script limits each job itself, and n probes take fewer than 2n jobs.
    done = launch(arguments, 2 * len(names) * JOB_SECONDS, fresh=fresh)
    outcomes, last_job = _read(done.output)
    for name, outcome in list(outcomes.items()):
        if _failed_silently(outcome, done) and not fresh:
            outcomes |= settle(launch, [name], fresh=True)
    unsettled = [name for name in names if name not in outcomes]
    suspects = [name for name in last_job if name in unsettled]
    if not last_job:
        return dict.fromkeys(names, _crash(done))
    if len(suspects) > 1:
        for half in (suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]):
            outcomes |= settle(launch, half, fresh=fresh)
    elif suspects:
        # Earlier jobs may have worn the JVM out, so only a crash in a fresh one counts.
        outcomes |= {suspects[0]: _crash(done)} if fresh else settle(launch, suspects, fresh=True)
    return outcomes | settle(launch, [n for n in unsettled if n not in suspects], fresh=fresh)


def _read(output: str) -> tuple[dict[str, ProbeOutcome], list[str]]:
    """The verdicts that the script printed, and the probes of the last job that it started."""
    outcomes = {}
    last_job = []
    for line in output.split("\n")[:-1]:  # A crash may have cut the last line short.
        if line.startswith(MARK):
            message = json.loads(line.removeprefix(MARK))
            if "started" in message:
                last_job = message["started"]
            else:
                name = message.pop("name")
                outcomes[name] = ProbeOutcome(**message)
    return outcomes, last_job


def _failed_silently(outcome: ProbeOutcome, done: Finished) -> bool:
    """Raises MachineError if the machine is to blame for the probe's error."""
    if not outcome.error:
        return False
    failed = Finished(1, outcome.error, memory_ran_out=done.memory_ran_out)
    return blame.cause_of(failed, {}).is_silent and outcome.verdict == "fail"


def _crash(done: Finished) -> ProbeOutcome:
    last_words = re.split(f"{MARK}.*", done.output)[-1]
    cause = blame.cause_of(replace(done, output=last_words), {})
    if done.timed_out or done.returncode < 0:
        return ProbeOutcome("fail", cause.text)
    return ProbeOutcome("fail", from_error(last_words.strip() or "Python exited early.").observed)

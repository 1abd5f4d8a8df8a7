"""When a user's own script has passed, in a team's cell and in verification alike."""

from collections.abc import Collection

from flinkenv_core.faults.blame import Cause


def objection(script: str, states: Collection[str]) -> Cause | None:
    """For a script that exited 0. A job that FAILED has a cause of its own, in its log."""
    if not states:
        fix = "Have it call execute(), execute_insert() or collect()."
        return Cause(f"{script} ended without submitting a Flink job.", fix)
    if "CANCELED" in states and "FAILED" not in states:
        return Cause(f"{script} was cancelled before its end.", "Let it read all of its input.")
    return None

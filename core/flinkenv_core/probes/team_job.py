"""Runs a team's script, and then waits for the Flink jobs that it left running.

A script for a cluster need not wait. Here its JVM would end with it, and hide how its jobs end.
It must parse on Python 3.6.
"""

import json
import os
import re
import runpy
import sys
import time
from typing import Dict

MARK = "FLINKENV-JOBS "
_SUBMITTED = re.compile(r"Dispatcher\S* +(?:\[\] )?- Submitting job .*?\b([0-9a-f]{32})\b")
_ENDED = re.compile(r"\(([0-9a-f]{32})\) switched from state \w+ to (FINISHED|FAILED|CANCELED)\.")
_SHOWN_CHARACTERS = 100000


def states_in(log: str) -> Dict[str, str]:
    """Only the JVM's log knows every job, by whichever API it was started."""
    states = dict.fromkeys(_SUBMITTED.findall(log), "RUNNING")
    states.update(_ENDED.findall(log))
    return states


def wait_for_jobs() -> Dict[str, str]:
    gateway = getattr(sys.modules.get("pyflink.java_gateway"), "_gateway", None)
    if gateway is None:
        return {}
    while True:
        # Asked each time, so that a JVM that has died ends the wait.
        path = gateway.jvm.java.lang.System.getProperty("log.file")
        with open(path, encoding="utf-8", errors="replace") as file:
            log = file.read()
        states = states_in(log)
        if "FAILED" in states.values():
            start = log.rfind("\n", 0, log.index(" to FAILED."))
            print(log[start : start + _SHOWN_CHARACTERS])
            return states
        if "RUNNING" not in states.values():
            return states
        time.sleep(0.2)


def main() -> None:
    del sys.argv[0]
    script = os.path.abspath(sys.argv[0])
    sys.path[0] = os.path.dirname(script)
    try:
        runpy.run_path(script, run_name="__main__")
    except SystemExit as ending:
        if ending.code:
            raise
    print("\n" + MARK + json.dumps(sorted(wait_for_jobs().values())), flush=True)


if __name__ == "__main__":
    main()

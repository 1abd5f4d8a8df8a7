"""From what a probe returned or raised to its verdict, and the lines that tell the tool."""

import json
import re
import signal
import sys
import traceback
from typing import Any, Callable, Dict, List, NamedTuple, Sequence

MARK = "FLINKENV-PROBE "
MAX_ERROR = 20000

_EXCEPTION = re.compile(
    r"^(?:Caused by: |: )?(?:(?:\w+[.$])+|(?=\w*(?:Error|ERROR|Exception)\b))([A-Z]\w+(?:: .*)?)$",
    re.MULTILINE,
)
# How releases say that they lack a feature. Any other error is a failure.
_UNSUPPORTED = re.compile(
    r"AttributeError: (module 'pyflink|'(Table|GroupedTable|\w*TableEnvironment)' object)"
    r"|AttributeError: The current table has no column named '(flat_)?map'"
    r"|ModuleNotFoundError: No module named 'pyflink\."
    r"|NotImplementedError: This release"
    r"|TypeError: (Not supported type|The precision must be|udtf\(\) got an unexpected keyword)"
    r"|(Table|UnsupportedOperation)Exception: .*(not supported|n't support|not support)"
)
_JVM_LOST = re.compile("OutOfMemoryError|Py4JNetworkError|ConnectionRefusedError")


class Seen(NamedTuple):
    verdict: str
    observed: str = ""
    error: str = ""


def compare(found: Sequence[Any], expected: Sequence[Any], observed: str = "") -> Seen:
    if list(found) == list(expected):
        return Seen("pass", observed)
    if len(found) != len(expected):
        return Seen("wrong", "%d rows in place of %d" % (len(found), len(expected)))
    got, wanted = next((a, b) for a, b in zip(found, expected) if a != b)
    difference = "%s in place of %s" % tuple("NULL" if v is None else v for v in (got, wanted))
    return Seen("wrong", observed + ": " + difference if observed else difference)


def from_error(error: str) -> Seen:
    """The last exception named is the root cause, in Java's traces and in Python's."""
    reason = (_EXCEPTION.findall(error) or error.strip().splitlines())[-1].strip()
    verdict = "unsupported" if _UNSUPPORTED.match(reason) else "fail"
    return Seen(verdict, reason, error[-MAX_ERROR:])


def tell(**message: Any) -> None:
    print("\n" + MARK + json.dumps(message), flush=True)


def settle(names: List[str], run: Callable[[List[str]], Dict[str, Seen]], seconds: int) -> None:
    """Runs probes as one job. If it fails, each half runs again, until the culprit is alone."""
    tell(started=names)
    signal.alarm(seconds)  # Ends this process: the tool then goes on in a new JVM.
    try:
        results = run(names)
    except Exception:
        results = {names[0]: from_error(traceback.format_exc())} if len(names) == 1 else {}
    signal.alarm(0)
    for name, seen in results.items():
        if _JVM_LOST.search(seen.error):
            sys.exit(seen.error)  # Every later job would fail too.
        tell(name=name, **seen._asdict())
    if not results:
        settle(names[: len(names) // 2], run, seconds)
        settle(names[len(names) // 2 :], run, seconds)

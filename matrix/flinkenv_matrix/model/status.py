"""What an outcome means once the packages' own metadata is laid beside it."""

from dataclasses import dataclass

from flinkenv_matrix.model.result import Result


@dataclass(frozen=True)
class Status:
    id: str
    word: str  # In the terminal.
    sign: str  # In the page and in Markdown.
    label: str


PASS = Status("pass", "pass", "✓", "works")
UNDECLARED = Status("undeclared", "pass+", "+", "undeclared but working")
BROKEN = Status("broken", "BROKEN", "!", "declared but broken")
FAIL = Status("fail", "fail", "✕", "fails")
UNINSTALLABLE = Status("uninstallable", "n/a", "∅", "does not install")
ERROR = Status("error", "error", "?", "the machine's fault, no verdict")
UNTESTED = Status("untested", ".", "·", "untested")
BEST_FIRST = (PASS, UNDECLARED, BROKEN, FAIL, UNINSTALLABLE, ERROR, UNTESTED)
LEGEND = tuple(status for status in BEST_FIRST if status is not ERROR)  # Errors are never stored.

MIXED_SIGN = "*"
MIXED_LABEL = "fails with some other numpy, Java or pins"


def status_of(result: Result | None) -> Status:
    if result is None:
        return UNTESTED
    if result.outcome == "pass":
        return PASS if result.declared else UNDECLARED
    if result.outcome == "fail":
        return BROKEN if result.declared else FAIL
    return UNINSTALLABLE if result.outcome == "uninstallable" else ERROR

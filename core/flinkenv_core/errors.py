"""Every way in which flinkenv stops, with its exit code."""


class FlinkenvError(Exception):
    """A cause and its remedy, fit to show without a traceback."""

    exit_code = 1

    def __init__(self, cause: str, fix: str = "", *, log: str = "", id: str = "") -> None:
        super().__init__(cause, fix)
        self.cause = cause
        self.fix = fix
        self.log = log
        self.id = id  # A stable name for the kind of fault, where callers tell kinds apart.

    def __str__(self) -> str:
        return f"{self.cause}\n{self.fix}".strip()


class FindingError(FlinkenvError):
    """The answer is no: a conflict, a failed verification. Change the input."""


class ConflictError(FindingError):
    """No set of packages meets the requirements."""


class NoWheelError(ConflictError):
    """A package that is never compiled has no wheel for this Python."""


class InstallError(FindingError):
    """A resolved package cannot be installed."""


class UsageError(FlinkenvError):
    """Bad usage or unreadable input."""

    exit_code = 2


class MachineError(FlinkenvError):
    """The network, the disk or Docker failed. Never a verdict: try again."""

    exit_code = 3

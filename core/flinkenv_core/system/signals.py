"""Makes Ctrl-C and SIGTERM end a command by an exception, so that it cleans up."""

import os
import signal
import sys
import threading

_RAISED_BY = {KeyboardInterrupt: signal.SIGINT, SystemExit: signal.SIGTERM}
_RETRY_SECONDS = 0.01


def stop_by_exception() -> None:
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    sys.unraisablehook = _signal_again


def _signal_again(lost: sys.UnraisableHookArgs) -> None:
    """Python drops an exception that is raised in a finalizer, or in this hook."""
    if lost.exc_type in _RAISED_BY:
        threading.Timer(_RETRY_SECONDS, os.kill, (os.getpid(), _RAISED_BY[lost.exc_type])).start()
    else:
        sys.__unraisablehook__(lost)

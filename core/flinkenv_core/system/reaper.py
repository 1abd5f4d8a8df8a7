"""Run as a script: cleans up once the tool is gone, even after SIGKILL.

It reads JSON lines of `[is_wanted, item]` until the tool's end of the pipe closes. An item is a
process group to end, or a path to remove.
"""

import contextlib
import json
import os
import shutil
import signal
import sys


def main() -> None:
    items = set()
    for line in sys.stdin:
        is_wanted, item = json.loads(line)
        if is_wanted:
            items.add(item)
        else:
            items.discard(item)
    for item in sorted(items, key=lambda item: isinstance(item, str)):  # Writers go first.
        with contextlib.suppress(OSError):
            if isinstance(item, int):
                os.killpg(item, signal.SIGKILL)
            elif os.path.isdir(item):
                shutil.rmtree(item)
            else:
                os.unlink(item)


if __name__ == "__main__":
    main()

"""Cache entries that hold what a stage made of a part: some files, and facts about them."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from flinkenv_core.system import cache
from flinkenv_core.system.files import digest

# Raise it whenever a stage would make other bytes of the same input.
REVISION = 4


def derive(kind: str, key: object, make: Callable[[Path], object]) -> tuple[cache.Entry, Any]:
    """The entry that `make` fills, and the facts that it returns."""
    # These bytes go into artifacts unread, so each is checked every time.
    entry = cache.entry(kind, digest(REVISION, key), make, read_all=True)
    return entry, entry.facts()

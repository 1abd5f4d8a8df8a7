"""What the Python API does with its arguments."""

import os
from collections.abc import Sequence

StrPath = str | os.PathLike[str]


def listed(values: Sequence[StrPath] | StrPath) -> tuple[str, ...]:
    """A string is a sequence of strings too, and would be taken letter by letter."""
    return (str(values),) if isinstance(values, str | os.PathLike) else tuple(map(str, values))

"""Version numbers as plain text."""

import functools
import re


@functools.cache
def numbers(version: str) -> tuple[int, ...]:
    """A sort key, many times cheaper than packaging's Version."""
    return tuple(int(part) for part in re.findall(r"\d+", version))


@functools.cache
def minor_of(version: str) -> str:
    return ".".join(version.split(".")[:2])


def is_version_of(version: str, prefix: str) -> bool:
    return f"{version}.".startswith(f"{prefix}.")

"""The names of Docker images, and where an image holds its environment."""

import re
from dataclasses import dataclass
from pathlib import Path

from flinkenv_core.errors import UsageError
from flinkenv_core.facts.releases import Release

IMAGE_PREFIX = "/opt/flinkenv"
_PART = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_REFERENCE = re.compile(
    rf"(?:[A-Za-z0-9.-]+(?::\d+)?/)?{_PART}(?:/{_PART})*(?::\w[\w.-]{{0,127}})?"
    r"(?:@sha256:[0-9a-f]{64})?",
    re.ASCII,
)
_MAX_REFERENCE_LENGTH = 500


@dataclass(frozen=True)
class BuiltImage:
    tag: str
    base: str
    context: Path | None
    added_bytes: int | None = None  # Over the base. None if only the context was written.


def official_image(release: Release, java: str = "") -> str:
    return f"flink:{release.version}-java{java or release.default_java}"


def is_reference(name: str) -> bool:
    return len(name) <= _MAX_REFERENCE_LENGTH and bool(_REFERENCE.fullmatch(name))


def require_reference(name: str) -> str:
    if not is_reference(name):
        raise UsageError(
            f"{name!r} is not an image's name.", "Write it in lower case, like team/my-job:1."
        )
    return name

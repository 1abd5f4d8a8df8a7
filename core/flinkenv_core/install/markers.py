"""Which requirements hold for a Flink worker, and which a package declares."""

import re
from collections.abc import Iterator

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from flinkenv_core.errors import UsageError

_REQUIRES = re.compile(r"^Requires-Dist:(.*)", re.MULTILINE)


def name_of(requirement: Requirement) -> str:
    return canonicalize_name(requirement.name)


def applies(requirement: Requirement, python: str, extra: str = "") -> bool:
    """Whether its marker holds for a worker on this Python, given as 3.11 or 3.11.9."""
    if requirement.marker is None:
        return True
    major, minor, patch, *_ = (*python.split("."), "99")
    worker = {
        "python_version": f"{major}.{minor}",
        "python_full_version": f"{major}.{minor}.{patch}",
        "implementation_version": f"{major}.{minor}.{patch}",
        "implementation_name": "cpython",
        "platform_python_implementation": "CPython",
        "sys_platform": "linux",
        "platform_system": "Linux",
        "os_name": "posix",
        "extra": extra,
    }
    try:
        return requirement.marker.evaluate(worker)
    except (ValueError, KeyError) as error:
        raise UsageError(
            f"The marker of {requirement.name} cannot be evaluated: {error}", "Correct it."
        ) from None


def holds(marker: str, python: str) -> bool:
    return not marker or applies(Requirement(f"package ; {marker}"), python)


def declared_by(metadata: bytes, python: str, extra: str = "") -> Iterator[Requirement]:
    """What a METADATA file requires on this Python, with that extra."""
    headers = re.split(rb"\r?\n\r?\n", metadata, maxsplit=1)[0].decode(errors="replace")
    for line in _REQUIRES.findall(headers):
        wanted, _, marker = line.partition(";")
        # Most lines are of extras that nobody asks for, and parsing them is slow.
        if not extra and "extra ==" in marker and " or " not in marker:
            continue
        # Old packages have ranges, such as `>=1.0.*`, that only installers still take.
        bare = re.split(r"[^\w.-]", wanted.strip())[0] + (f";{marker}" if marker else "")
        for text in (line, bare):
            try:
                if applies(requirement := Requirement(text.strip()), python, extra):
                    yield requirement
                break
            except (InvalidRequirement, UsageError, RecursionError):
                continue

"""Which requirements hold for a Flink worker."""

import re

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from flinkenv_core.errors import UsageError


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


def name_in_line(line: str) -> str:
    return re.split(r"[^\w.-]", line.strip())[0]

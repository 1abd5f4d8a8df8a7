"""Runs a stage here, or in a container if this machine cannot run the target's interpreter."""

import platform
import sys
from collections.abc import Callable
from typing import TypeVar

from flinkenv_packager.build.request import Request

Value = TypeVar("Value")


def run(stage: Callable[[Request], Value], request: Request) -> Value:
    is_other_cpu = request.machine == "x86_64" and platform.machine() != "x86_64"
    has_glibc = sys.platform == "linux" and platform.libc_ver()[0] == "glibc"
    if request.in_container or is_other_cpu or not has_glibc:
        from flinkenv_packager.build import in_container  # Docker's SDK is slow to import.

        return in_container.run(stage, request)
    return stage(request)

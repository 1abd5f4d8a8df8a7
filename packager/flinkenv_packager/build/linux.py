"""Runs a stage here, or in a container if this machine cannot run the target's interpreter."""

from collections.abc import Callable
from typing import TypeVar

from flinkenv_core.facts import platform
from flinkenv_core.facts.platform import DEFAULT_MACHINE
from flinkenv_packager.build.request import BuildRequest

Value = TypeVar("Value")


def run(stage: Callable[[BuildRequest], Value], request: BuildRequest) -> Value:
    here = platform.host()
    is_other_cpu = request.machine == DEFAULT_MACHINE and here.machine != DEFAULT_MACHINE
    if request.in_container or is_other_cpu or not here.glibc:
        from flinkenv_packager.build import in_container  # Docker's SDK is slow to import.

        return in_container.run(stage, request)
    return stage(request)

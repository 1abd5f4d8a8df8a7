"""Runs a stage here, or in a container if this machine cannot run the target's interpreter."""

from collections.abc import Callable

from flinkenv_core.facts import platform
from flinkenv_core.facts.platform import DEFAULT_MACHINE
from flinkenv_packager.build.request import BuildRequest
lazy from flinkenv_packager.build import in_container


def run[Value](stage: Callable[[BuildRequest], Value], request: BuildRequest) -> Value:
    here = platform.host()
    is_other_cpu = request.machine == DEFAULT_MACHINE and here.machine != DEFAULT_MACHINE
    if request.in_container or is_other_cpu or not here.glibc:
        return in_container.run(stage, request)
    return stage(request)

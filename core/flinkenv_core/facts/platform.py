"""The Linux that an environment is for: a CPU, and the oldest glibc that it must run on."""

import functools
import platform
import sys
from dataclasses import dataclass

from flinkenv_core.facts.versions import numbers

DEFAULT_GLIBC = "2.28"
DEFAULT_MACHINE = "x86_64"  # The only CPU that PyFlink has Linux wheels for.
MACHINES = (DEFAULT_MACHINE, "aarch64")

_DOCKER_NAMES = {"x86_64": "amd64", "aarch64": "arm64"}
_LEGACY_TAGS = {5: "manylinux1", 12: "manylinux2010", 17: "manylinux2014"}


@dataclass(frozen=True)
class Platform:
    machine: str = DEFAULT_MACHINE  # As `uname -m` prints it.
    glibc: str = DEFAULT_GLIBC

    def __str__(self) -> str:
        return f"linux-{self.machine}-glibc{self.glibc}"

    @property
    def for_uv(self) -> str:
        return f"{self.machine}-manylinux_{self.glibc.replace('.', '_')}"

    @property
    def for_docker(self) -> str:
        return f"linux/{_DOCKER_NAMES.get(self.machine, self.machine)}"

    @property
    def wheel_tags(self) -> list[str]:
        """The platform tags of the wheels that run on it, newest first."""
        families = []
        for minor in range(numbers(self.glibc)[1], 4, -1):
            families.append(f"manylinux_2_{minor}")
            if minor in _LEGACY_TAGS:
                families.append(_LEGACY_TAGS[minor])
        return [f"{family}_{self.machine}" for family in (*families, "linux")]


@functools.cache
def host() -> Platform:
    """This machine. Its `glibc` is empty on macOS, Windows and Alpine."""
    library, version = platform.libc_ver() if sys.platform == "linux" else ("", "")
    return Platform(platform.machine(), version if library == "glibc" else "")


def native(glibc: str = DEFAULT_GLIBC) -> Platform:
    """For nodes with this machine's CPU."""
    return Platform(host().machine, glibc)

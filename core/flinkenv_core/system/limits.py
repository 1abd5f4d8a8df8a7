"""What this machine allows a process, and what happened to it while a process ran."""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
lazy import resource  # Not on Windows.

CGROUPS = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")
_KERNEL_COUNTERS = Path("/proc/vmstat")
_STARVING_LOAD = 4  # Runnable threads a core.
_LOW_DISK_BYTES = 100_000_000


def cores() -> int:
    """Those that this process may use, which in a container are fewer than the machine's."""
    if sys.platform != "linux":
        return os.cpu_count() or 1
    allowed = [len(os.sched_getaffinity(0))]
    for folder in _cgroups("cpu"):
        version_1 = _words(folder / "cpu.cfs_quota_us") + _words(folder / "cpu.cfs_period_us")
        match _words(folder / "cpu.max") or version_1:
            case [quota, period] if quota.isdigit():
                allowed.append(max(1, int(quota) // int(period)))
    return min(allowed)


def memory_bytes() -> int:
    """The machine's memory, or the limit of this process's cgroup if that is lower."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for folder in _cgroups("memory"):
        stated = _words(folder / "memory.max") + _words(folder / "memory.limit_in_bytes")
        limits += [int(word) for word in stated if word.isdigit()]
    return min(limits)


def out_of_memory_kills() -> int:
    """How many processes the kernel has killed for memory since it started, in any cgroup."""
    found = re.search(r"\boom_kill (\d+)", " ".join(_words(_KERNEL_COUNTERS)))
    return int(found[1]) if found else 0


def has_memory_ulimit() -> bool:
    if sys.platform != "linux":
        return False
    kinds = (resource.RLIMIT_AS, resource.RLIMIT_DATA)
    return any(resource.getrlimit(kind)[0] != resource.RLIM_INFINITY for kind in kinds)


def is_overloaded() -> bool:
    if sys.platform != "linux":
        return False
    last_minute, last_five, _ = os.getloadavg()
    return max(last_minute, last_five) > _STARVING_LOAD * (os.cpu_count() or 1)


def is_disk_full(*folders: Path) -> bool:
    present = [folder for folder in (Path(tempfile.gettempdir()), *folders) if folder.exists()]
    return any(shutil.disk_usage(folder).free < _LOW_DISK_BYTES for folder in present)


def _cgroups(controller: str) -> Iterator[Path]:
    """This process's cgroup and those above it, of version 1 or 2. Each may set a limit."""
    for line in _words(OWN_CGROUPS):
        controllers, _, path = line.partition(":")[2].partition(":")
        if not controllers or controller in controllers.split(","):
            inside = Path(path.lstrip("/"))
            yield from (CGROUPS / controllers / folder for folder in (inside, *inside.parents))


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []

"""Which shared libraries a job's Python processes loaded, as glibc's loader tells it.

A worker may be gone before anyone can look at it, and the log misses nothing.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

GLIBC_LIBRARIES = frozenset(
    {
        *("ld-linux-x86-64.so.2", "ld-linux-aarch64.so.1", "libc.so.6", "libm.so.6"),
        *("libmvec.so.1", "libdl.so.2", "libpthread.so.0", "librt.so.1", "libutil.so.1"),
        *("libresolv.so.2", "libanl.so.1"),
    }
)
# The smallest image of any mainstream distribution has these: its package manager needs them.
BARE_HOST_LIBRARIES = GLIBC_LIBRARIES | {"libgcc_s.so.1", "libstdc++.so.6", "libz.so.1"}
# glibc loads these by the host's configuration, whatever the artifact asks for.
HOST_PLUGIN = re.compile(r"/gconv/|/libnss_[^/]*$")

_EVENT = re.compile(
    r"transferring control: (?P<program>.*)"
    r"|calling init: (?P<path>.*)"
    r"|file=(?P<asked>.*) \[\d+\];  dynamically loaded by"
)
_PYTHON = re.compile(r"(^|/)python[\d.]*m?$")


@dataclass(frozen=True)
class Loaded:
    path: Path
    by_name_at_run_time: bool  # As ctypes does it, so that no file shows the need.


@dataclass(frozen=True)
class LibraryWatch:
    """Sees what the processes under its `variables` load, and can keep libraries from them."""

    folder: Path

    def variables(self) -> dict[str, str]:
        for name in ("logs", "hidden"):
            (self.folder / name).mkdir(parents=True, exist_ok=True)
        return {
            "LD_DEBUG": "files",
            "LD_DEBUG_OUTPUT": str(self.folder / "logs" / "process"),
            # The loader takes $ORIGIN for the folder of the program that it starts.
            "LD_LIBRARY_PATH": f"{self.folder}/shown/$ORIGIN:{self.folder}/hidden",
        }

    def take(self) -> list[Loaded]:
        """What Python processes have loaded since the last call."""
        loaded: list[Loaded] = []
        for log in sorted((self.folder / "logs").iterdir()):
            loaded += _parse(log.read_text(errors="replace"))
            log.unlink()
        return loaded

    def hide(self, paths: Iterable[Path]) -> None:
        """Many packages try a library and do without it. An empty file of its name shows that."""
        for path in paths:
            stem, _, version = path.resolve().name.partition(".so")
            parts = version.split(".")
            names = [f"{stem}.so{'.'.join(parts[:n])}" for n in range(1, len(parts) + 1)]
            for name in (path.name, *names):
                (self.folder / "hidden" / name).touch()
                self._show_to_system_programs(name, path.resolve())

    def _show_to_system_programs(self, name: str, library: Path) -> None:
        """Flink's scripts run bash, sed and tar, which may need what the job must do without."""
        for programs in ("bin", "usr/bin"):
            link = self.folder / "shown" / programs / name
            link.parent.mkdir(parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(library)


def _parse(log: str) -> Iterator[Loaded]:
    in_python = False
    opened: set[str] = set()
    for event in _EVENT.finditer(log):
        if event["program"]:
            in_python = bool(_PYTHON.search(event["program"]))
        elif event["asked"]:
            opened.add(Path(event["asked"]).name)
        elif in_python and event["path"]:
            path = Path(event["path"])
            yield Loaded(path, path.name in opened)

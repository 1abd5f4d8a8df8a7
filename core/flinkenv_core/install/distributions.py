"""Installs each pinned package once, into a cache entry that environments and archives share."""

import functools
import logging
import os
import shlex
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple
lazy import resource  # Not on Windows, which builds in a container.

from packaging.requirements import Requirement

from flinkenv_core.errors import InstallError, UsageError
from flinkenv_core.install import uv
from flinkenv_core.install.conda import Interpreter
from flinkenv_core.install.index_settings import DEFAULTS, IndexSettings
from flinkenv_core.install.markers import applies, name_of
from flinkenv_core.install.metadata import Metadata
from flinkenv_core.install.resolver import JARS, Pin, revision_of
from flinkenv_core.system import cache
from flinkenv_core.system.files import digest, sha256_of, walk_files
from flinkenv_core.system.parallel import parallel_map
from flinkenv_core.system.redact import ELIDED

log = logging.getLogger("flinkenv")

SITE = "site/"  # Stands for lib/pythonX.Y/site-packages, so that the jars serve every Python.
SCRIPT_HEADER = b"#!python\n"
_DOWNLOADS_AT_ONCE = 4
_INSTALLER_TRACES = ("RECORD", "INSTALLER", "REQUESTED", "direct_url.json")
# crcmod has no wheel. Its optional C part would tie it to the build host's glibc.
_BUILD_ENV = {"crcmod": {"CC": "false"}}


class File(NamedTuple):
    size: int
    sha256: str
    executable: bool


@dataclass(frozen=True)
class Distribution:
    """The installed files of one package. Never edit them: they are hard-linked everywhere.

    Paths are relative to `root`: `site/...`, or `bin/...`, `share/...` as under a prefix.
    Scripts in `bin/` start with SCRIPT_HEADER.
    """

    pin: Pin
    version: str
    files: Mapping[str, File]
    entry: cache.Entry

    @property
    def root(self) -> Path:
        return self.entry.path / "files"

    @property
    def dist_info(self) -> Path:
        return next(self.root.glob(f"{SITE}*.dist-info"))

    @property
    def metadata(self) -> Metadata:
        return _read_metadata(self.dist_info / "METADATA")

    @property
    def wheel(self) -> Metadata:
        """The WHEEL file, which has the tags and the maker of the wheel that this came from."""
        return _read_metadata(self.dist_info / "WHEEL")


def fetch_all(
    pins: Sequence[Pin],
    python: Interpreter,
    settings: IndexSettings = DEFAULTS,
    known: dict[Pin, Distribution] | None = None,
) -> list[Distribution]:
    """`known` holds what this run has fetched and checked already, and gains the rest."""
    # Every cache entry in use is an open file, and a package has up to five.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 1 << 14)), hard))
    known = {} if known is None else known
    new = [pin for pin in pins if pin not in known]
    fetched = parallel_map(lambda pin: fetch(pin, python, settings), new, _DOWNLOADS_AT_ONCE)
    known.update(zip(new, fetched, strict=True))
    return [known[pin] for pin in pins]


def fetch(
    pin: Pin, python: Interpreter, settings: IndexSettings = DEFAULTS, builder: str = ""
) -> Distribution:
    """A direct pin is cached by its URL and hashes, so turn a project folder into a wheel first.

    `builder`, such as setuptools==80.9.0, pins the back end that builds it from source.
    """
    target = () if pin.name == JARS else (python.minor, python.platform, *filter(None, [builder]))
    # A lock holds only the host of a direct pin's address, and adds the version that it had.
    address = "" if pin.hashes else revision_of(pin.direct) or pin.direct
    key = f"{pin.name}-{'' if pin.direct else pin.version}-{digest(pin.hashes, address, target)}"

    def build(folder: Path) -> object:
        if ELIDED in pin.direct:
            raise UsageError(
                f"{pin.name} comes from {pin.direct}, and the lock does not hold the address.",
                f"Give it again, with -r FILE or as '{pin.name} @ ADDRESS'.",
            )
        log.debug("Installing %s %s", pin.name, pin.version)
        _install(pin, python, folder / "files", settings, builder)
        return _listing(folder / "files")

    found = cache.entry("distributions", key, build)
    listing = found.facts()
    files = {name: File(*facts) for name, facts in listing["files"].items()}
    return Distribution(pin, listing["version"], files, found)


def merge(distributions: Sequence[Distribution]) -> dict[str, Distribution]:
    """Which distribution supplies each path. Install order never decides between two modules.

    A package may overlay its own dependency, as installers let it, and as apache-flink does.
    """
    owners: dict[str, Distribution] = {}
    overlays: set[tuple[str, str]] = set()
    for new in sorted(distributions, key=lambda d: d.pin.name):
        for path, file in new.files.items():
            first = owners.setdefault(path, new)
            if first is new or first.files[path].sha256 == file.sha256:
                continue
            names = first.pin.name, new.pin.name
            if _depends_on(first, new):
                overlays.add(names)
            elif _depends_on(new, first):
                owners[path] = new
                overlays.add(names[::-1])
            elif JARS in names:
                owners[path] = new if first.pin.name == JARS else first
            elif is_library_code(path):
                raise _collision(path, *names)
            else:
                log.warning("%s and %s both install %s; keeping the first one's.", *names, path)
    for upper, lower in sorted(overlays):
        if lower != JARS:
            log.info("%s replaces files of its dependency %s with its own", upper, lower)
    return owners


def _depends_on(package: Distribution, other: Distribution) -> bool:
    return other.pin.name in package.metadata.dependency_names()


@functools.cache
def _read_metadata(path: Path) -> Metadata:
    return Metadata(path.read_bytes())


def _collision(path: str, first: str, second: str) -> InstallError:
    cause = f"{first} and {second} both install {path.removeprefix(SITE)}, with different contents."
    if "apache-flink" in (first, second):
        other = second if first == "apache-flink" else first
        return InstallError(
            f"{cause} {other} is a PyFlink of its own, and flinkenv builds for Apache's.",
            f"Remove {other}, or install it by itself with pip.",
        )
    return InstallError(cause, "Remove one of the two, or the requirement that brings it in.")


def needed_and_declared(
    members: Sequence[Distribution], roots: Iterable[str], python: str
) -> tuple[list[Distribution], bool]:
    """The members that `roots` lead to, and whether every requirement on the way is met."""
    by_name = {member.pin.name: member for member in members}
    visited: set[tuple[str, str]] = set()
    declared = True
    pending = [root for root in map(Requirement, roots) if applies(root, python)]
    for wanted in pending:
        member = by_name.get(name_of(wanted))
        if member is None or not wanted.specifier.contains(member.version, prereleases=True):
            declared = False
        for extra in ("", *wanted.extras):
            if member and (member.pin.name, extra) not in visited:
                visited.add((member.pin.name, extra))
                pending += member.metadata.requirements(python, extra)
    return [member for member in members if (member.pin.name, "") in visited], declared


def is_library_code(path: str) -> bool:
    strays = tuple(f"{SITE}{name}/" for name in ("tests", "test", "docs", "examples"))
    return path.startswith(SITE) and path.endswith((".py", ".so")) and not path.startswith(strays)


def build_variables() -> dict[str, str]:
    """Under these, a package built from source names neither this moment nor the cache."""
    flags = shlex.join(["-O2", "-DNDEBUG", "-g0", f"-ffile-prefix-map={cache.cache_dir()}=."])
    cc = os.environ.get("CC", "cc")
    cxx = os.environ.get("CXX", "c++")
    return {
        "SOURCE_DATE_EPOCH": "315532800",
        "CFLAGS": flags,
        "CXXFLAGS": flags,
        "LDFLAGS": "-Wl,--build-id=none",
        # conda's own commands name its folder, unquoted, and write it into every library.
        "CC": cc,
        "CXX": cxx,
        "LDSHARED": f"{cc} -pthread -shared",
        "LDCXXSHARED": f"{cxx} -pthread -shared",
    }


def _install(
    pin: Pin, python: Interpreter, root: Path, settings: IndexSettings, builder: str
) -> None:
    with cache.scratch() as work:
        sources = uv.write_request(work, [replace(pin, hashes=()).requirement], settings.for_pins())
        # A constraint can carry hashes for a requirement of either file.
        (work / "pin.txt").write_text(pin.requirement, encoding="utf-8")
        (work / "builder.txt").write_text(builder)
        arguments = [
            *("pip", "install", "--constraints=pin.txt", "--no-deps", "--link-mode=hardlink"),
            *(f"--requirements={source}" for source in sources),
            f"--prefix={root}",
            f"--cache-dir={work / 'uv'}",
            *(["--build-constraints=builder.txt"] if builder else []),
            *uv.target_options(python),
        ]
        env = {**build_variables(), **_BUILD_ENV.get(pin.name, {})}
        done = uv.run(arguments, cwd=work, settings=settings, env=env)
    if not done.ok:
        raise InstallError(
            f"{pin.name} {pin.version} cannot be installed on Python {python.minor}: "
            + " ".join(done.output.split())[-400:],
            "Choose a version that has a wheel for this Python.",
            log=done.output,
        )
    (root / f"lib/python{python.minor}/site-packages").rename(root / SITE)
    _remove_install_traces(root)


def _remove_install_traces(root: Path) -> None:
    """What names this machine or this moment goes, so that equal pins give equal files."""
    (root / ".lock").unlink(missing_ok=True)
    for folder in list(root.rglob("__pycache__")):
        shutil.rmtree(folder)
    for script in root.glob("bin/*"):
        _make_script_portable(script)
    for info in root.glob(f"{SITE}*.dist-info"):
        for trace in [*(info / name for name in _INSTALLER_TRACES), *info.glob("uv_*.json")]:
            trace.unlink(missing_ok=True)
        (info / "INSTALLER").write_text("flinkenv\n")
        paths = [*walk_files(root), f"{SITE}{info.name}/RECORD"]
        recorded = [p.removeprefix(SITE) if p.startswith(SITE) else f"../../../{p}" for p in paths]
        rows = ['"' + p.replace('"', '""') + '"' if set(p) & set(',"') else p for p in recorded]
        (info / "RECORD").write_text("".join(f"{row},,\n" for row in rows), encoding="utf-8")


def _make_script_portable(script: Path) -> None:
    if not script.is_file():
        return
    lines = script.read_bytes().split(b"\n", 3)
    if lines[0].startswith(b"#!") and b"/bin/python" in lines[0]:
        script.write_bytes(SCRIPT_HEADER + b"\n".join(lines[1:]))
    elif lines[0] == b"#!/bin/sh" and len(lines) == 4 and lines[1].startswith(b"'''exec'"):
        script.write_bytes(SCRIPT_HEADER + lines[3])  # uv's form for a long or spaced path.


def _listing(root: Path) -> dict[str, object]:
    files = {}
    for name in walk_files(root):
        status = os.stat(root / name)
        files[name] = File(status.st_size, sha256_of(root / name), bool(status.st_mode & 0o100))
    info = next(root.glob(f"{SITE}*.dist-info"))
    return {"version": info.stem.rpartition("-")[2], "files": files}

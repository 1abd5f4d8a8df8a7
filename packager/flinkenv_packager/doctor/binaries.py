"""Whether the interpreter and the compiled modules can load on the cluster's machines."""

import posixpath
import re
from collections.abc import Collection, Iterator

from flinkenv_core.facts.platform import DEFAULT_GLIBC, DEFAULT_MACHINE
from flinkenv_core.facts.versions import numbers
from flinkenv_core.flink.loader_log import BARE_HOST_LIBRARIES
from flinkenv_packager.doctor.contents import Gathered
from flinkenv_packager.doctor.report import ClusterFacts, Finding, Severity, known, listed
from flinkenv_packager.elf import policy

# From which Flink on the official image has which glibc.
_IMAGE_GLIBC = {"2.2": "2.39", "1.14.6": "2.35", "0": "2.31"}
_TK = re.compile(r"/(libtk\d|libtcl\d+tk|_tkinter)")  # It wants X11, and no worker opens a window.
_MODULE = re.compile(r"(.+)\.(?:cpython-\d+[\w-]*\.so|abi3\.so|cp\d+-\w+\.pyd)")


def check_platform(contents: Gathered, interpreter: str, target: ClusterFacts) -> Iterator[Finding]:
    machine = target.machine or DEFAULT_MACHINE
    built_for = {name: f"Linux {found.machine}" for name, found in contents.binaries.items()}
    built_for |= {name: s for name, s in contents.systems.items() if s in ("macOS", "Windows")}
    damaged = [n for n, system in contents.systems.items() if not system and _MODULE.fullmatch(n)]
    built_for |= dict.fromkeys(damaged, "no system, or is cut short")
    modules = {name: found[1] for name in built_for if (found := _MODULE.fullmatch(name))}
    # Some wheels carry a module once for each platform.
    served = {stem for name, stem in modules.items() if built_for[name] == f"Linux {machine}"}
    wrong = [interpreter] if built_for.get(interpreter) not in (None, f"Linux {machine}") else []
    wrong += [name for name, stem in modules.items() if stem not in served]
    if wrong:
        assumed = "" if target.machine else " (--machine names another CPU)"
        yield known(
            "wrong-platform",
            f"{wrong[0]} is built for {built_for[wrong[0]]}; "
            f"the target is Linux {machine}{assumed}.",
            listed([f"{name}: {built_for[name]}" for name in wrong]),
        )


def check_glibc(contents: Gathered, flink: str, target: ClusterFacts) -> Iterator[Finding]:
    glibc = target.glibc or DEFAULT_GLIBC
    image = next(g for since, g in _IMAGE_GLIBC.items() if numbers(flink or "0") >= numbers(since))
    if needs := _newer(contents, "GLIBC", glibc, target):
        version, name = needs[0]
        severity: Severity = "error"
        if target.glibc:
            has = f"the target has {glibc}"
        elif numbers(version) > numbers(image):
            has = f"Flink's official image has {image} (--glibc names your cluster's)"
        else:
            severity = "warning"
            has = f"Flink's official image has {image}, but RHEL 8, for one, has {glibc}"
        evidence = listed([f"{name}: GLIBC_{version}" for version, name in needs])
        yield known("glibc-too-old", f"{name} needs glibc {version}; {has}.", evidence, severity)
    ships_its_own = any("/libstdc++.so.6" in f"/{name}" for name in contents.binaries)
    glibcxx = policy.host_glibcxx(glibc)
    if not ships_its_own and (needs := _newer(contents, "GLIBCXX", glibcxx, target)):
        version, name = needs[0]
        yield known(
            "libstdcxx-too-old",
            f"{name} needs GLIBCXX_{version}; a host with glibc {glibc} may have only {glibcxx}.",
            listed([f"{name}: GLIBCXX_{version}" for version, name in needs]),
            "warning",
        )


def check_libraries(
    contents: Gathered, names: Collection[str], promised: Collection[str], machine: str
) -> Iterator[Finding]:
    """`promised` are libraries that the archive's maker said every node has."""
    # `names` has the links too, which are no binaries themselves.
    present = {*BARE_HOST_LIBRARIES, *promised, *map(posixpath.basename, names)}
    present |= policy.provided(contents.binaries.items(), machine or DEFAULT_MACHINE)
    missing: dict[str, str] = {}
    for name, found in contents.binaries.items():
        for library in () if _TK.search(name) else policy.lacking(name, found, present):
            if not library.startswith("libpython"):
                missing.setdefault(library, name)
    if missing:
        library, name = next(iter(missing.items()))
        yield known(
            "shared-library-missing",
            f"{name} needs {library}, which is neither in the archive nor on a bare host.",
            listed([f"{library}, for {name}" for library, name in missing.items()]),
            "warning",
        )


def _newer(
    contents: Gathered, family: str, limit: str, target: ClusterFacts
) -> list[tuple[str, str]]:
    """The version needed and the file, the newest first."""
    needs = [
        (found.versions[family], name)
        for name, found in contents.binaries.items()
        if found.machine == (target.machine or DEFAULT_MACHINE)
        and policy.needs_newer(found, family, limit)
    ]
    return sorted(needs, key=lambda need: numbers(need[0]), reverse=True)

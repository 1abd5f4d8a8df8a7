"""Faults of the installed packages, as their own metadata shows them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from packaging.utils import canonicalize_name

from flinkenv_core.facts import pickles
from flinkenv_core.faults.table import Fault
from flinkenv_core.install import needs
from flinkenv_core.install.distributions import SITE, is_library_code
from flinkenv_core.install.markers import name_of
from flinkenv_core.install.metadata import Metadata
from flinkenv_core.install.needs import Need
from flinkenv_core.install.resolver import JARS
from flinkenv_packager.artifact.layout import EnvironmentPaths
from flinkenv_packager.doctor.contents import Gathered
from flinkenv_packager.doctor.report import Finding, Severity, known, listed

# A worker cannot start, or cannot run a pandas UDF, without these.
_ESSENTIAL = (
    "apache-beam",
    "cloudpickle",
    "grpcio",
    "numpy",
    "pandas",
    "protobuf",
    "py4j",
    "pyarrow",
)
_INFO = re.compile(r"([^/-]+)-[^/]+\.dist-info/(METADATA|RECORD)")


def versions_of(layout: EnvironmentPaths, texts: Mapping[str, bytes]) -> dict[str, str]:
    """Those who trim an environment by hand often delete its metadata."""
    source = texts.get(f"{layout.site_packages}pyflink/version.py", b"")
    stated = re.search(rb"""^__version__ = ["'](\d[\w.]*)""", source, re.MULTILINE)
    return ({"apache-flink": stated[1].decode()} if stated else {}) | layout.packages


def check(layout: EnvironmentPaths, contents: Gathered, python: str) -> Iterator[Finding]:
    texts = contents.texts
    packages = versions_of(layout, texts)
    if "pyflink" in packages:
        cause = f"pyflink {packages['pyflink']} is installed, which is not Apache Flink's package."
        yield known("wrong-package-name", cause)
    if "apache-flink" not in packages:
        fix = "Install apache-flink, of exactly the cluster's version."
        yield Finding("worker-has-no-pyflink", "error", "apache-flink is not installed.", fix)
    elif packages.get(JARS, layout.flink) != layout.flink != "":
        cause = f"apache-flink is {layout.flink}, but its jars ({JARS}) are {packages[JARS]}."
        yield known("flink-versions-differ", cause)
    if twice := [f"{n}: {', '.join(v)}" for n, v in layout.installed.items() if len(v) > 1]:
        cause = "A package is installed in two versions, so its files may be a mix of both."
        fix = "Make the environment anew; do not install over an earlier one."
        yield Finding("installed-twice", "warning", cause, fix, listed(twice))
    documents: dict[str, dict[str, bytes]] = {"METADATA": {}, "RECORD": {}}
    for name, text in texts.items():
        found = _INFO.fullmatch(name, len(layout.site_packages))
        if found and name.startswith(layout.site_packages):
            documents[found[2]][canonicalize_name(found[1])] = text
    yield from _collisions(documents["RECORD"])
    yield from _unmet(documents["METADATA"], packages, python)
    if python:
        found_needs = _needs_by_package(layout, contents, documents, python)
        yield from of_needs(needs.unmet(found_needs, {**packages, "python": python}))
    if pickles.runs_code_from_data(packages) and not _has_pyarrow_guard(texts):
        yield Finding(
            "pyarrow-runs-pickles",
            "warning",
            f"pyarrow {packages['pyarrow']} runs code that it finds in a Parquet or Arrow file "
            "(CVE-2023-47248).",
            f"Build with `flinkenv build`, or run: pip install {pickles.HOTFIX} && "
            f"{pickles.ACTIVATE_HOTFIX}",
        )


def of_needs(unmet: Iterable[Fault]) -> Iterator[Finding]:
    for fault in unmet:
        severity: Severity = "error" if fault.id in needs.CERTAIN else "warning"
        fix = f"{fault.fix} `flinkenv build` adds {fault.repair} by itself where it can."
        yield Finding(fault.id, severity, fault.cause, fix)


def _has_pyarrow_guard(texts: Mapping[str, bytes]) -> bool:
    start_up = [text for name, text in texts.items() if name.endswith((".pth", "customize.py"))]
    return any(b"guard_pyarrow" in text or b"pyarrow_hotfix" in text for text in start_up)


def _needs_by_package(
    layout: EnvironmentPaths,
    contents: Gathered,
    documents: Mapping[str, Mapping[str, bytes]],
    python: str,
) -> dict[str, list[Need]]:
    """Flink's own packages are left to the fault table."""
    metadata = documents["METADATA"]
    of_flink = ["apache-flink", "pyflink", *_ESSENTIAL]
    for name in of_flink:
        required = map(name_of, Metadata(metadata.get(name, b"")).requirements(python))
        of_flink += sorted(set(required).difference(of_flink))
    owners = {
        line.partition(",")[0]: name
        for name, record in documents["RECORD"].items()
        for line in record.decode(errors="replace").splitlines()
    }
    versions = layout.packages
    found = defaultdict(list)
    for path, need in contents.needs.items():
        # Included code has no RECORD, and those who trim by hand delete them.
        owner = owners.get(need.file) or canonicalize_name(need.file.partition("/")[0])
        if path == layout.site_packages + need.file and owner not in of_flink:
            found[owner].append(need)
    return {
        f"{owner} {versions.get(owner, '')}".strip(): needs.that_count(
            owned, Metadata(metadata.get(owner, b""))
        )
        for owner, owned in found.items()
    }


def _collisions(records: Mapping[str, bytes]) -> Iterator[Finding]:
    owners: dict[str, tuple[str, str]] = {}
    shared = []
    for package in sorted(records.keys() - {JARS}):
        lines = records[package].decode(errors="replace").splitlines()
        for path, digest, _ in (line.rsplit(",", 2) for line in lines if line.count(",") > 1):
            first, first_digest = owners.setdefault(path, (package, digest))
            # The parts of a namespace package each bring an __init__.py.
            is_code = is_library_code(SITE + path) and not path.endswith("__init__.py")
            if first != package and digest != first_digest and is_code:
                shared.append((first, package, path))
    if shared:
        yield Finding(
            "file-collision",
            "error",
            f"{shared[0][0]} and {shared[0][1]} install the same files with different contents, "
            "so the order of installation decided which are there.",
            "Remove one of the two from the requirements, and make the environment anew.",
            listed([f"{path}: {first} and {second}" for first, second, path in shared]),
        )


def _unmet(
    metadata: Mapping[str, bytes], packages: Mapping[str, str], python: str
) -> Iterator[Finding]:
    essential = list[str]()
    absent = list[str]()
    outside = list[str]()
    for owner, text in sorted(metadata.items()):
        for wanted in Metadata(text).requirements(python) if python else ():
            name = name_of(wanted)
            line = f"{owner} {packages.get(owner, '')} requires {name}{wanted.specifier}"
            if name not in packages and name != JARS:
                by_flink = owner in ("apache-flink", "apache-beam") and name in _ESSENTIAL
                (essential if by_flink else absent).append(f"{line}, which is not installed")
            elif name != JARS and not wanted.specifier.contains(packages[name], prereleases=True):
                outside.append(f"{line}, and {packages[name]} is installed")
    if missing := essential + absent:
        severity: Severity = "error" if essential else "warning"
        fix = "Install it, or let `flinkenv build` make the environment."
        yield Finding("module-missing", severity, f"{missing[0]}.", fix, listed(missing))
    if outside:
        fix = (
            "Such a set may work all the same: go by the table's verdict, or by `flinkenv verify`."
        )
        yield Finding("undeclared", "warning", f"{outside[0]}.", fix, listed(outside))

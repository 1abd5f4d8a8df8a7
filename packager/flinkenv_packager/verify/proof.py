"""Judges a worker's report: did everything that it ran on come from the artifact?"""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from flinkenv_core.errors import FindingError
from flinkenv_core.facts.versions import minor_of
from flinkenv_core.flink.loader_log import BARE_HOST_LIBRARIES
from flinkenv_core.flink.smoke_report import Worker
from flinkenv_core.install import conda
from flinkenv_core.probes.smoke import MODULES
from flinkenv_core.system import cache
from flinkenv_packager.artifact.formats import Format
from flinkenv_packager.artifact.image_names import IMAGE_PREFIX
from flinkenv_packager.artifact.model import UNPACKED_FOLDER, Artifact
from flinkenv_packager.elf import policy
from flinkenv_packager.elf.read import Elf, read_elf

RUNTIME_FOLDER = "runtime"  # Of the work folder, for an artifact that brings no interpreter.
_UNPACKED = re.compile(rf".*?/python-dist-[^/]+/python-archives/{UNPACKED_FOLDER}/")
# Flink links python-files to its distributed cache, and the report's paths have links resolved.
_SHIPPED_BESIDE = re.compile(
    r"/python-dist-[^/]+/python-(files|requirements)/|/flink-dist-cache-[^/]+/"
)
_PRELOADED = Path("/etc/ld.so.preload")
_REBUILD = "Pack an environment that has its own interpreter, as `flinkenv build` does."


class HostLibraryError(FindingError):
    def __init__(self, cause: str, fix: str, paths: Sequence[Path] = ()) -> None:
        super().__init__(cause, fix, id="host-library")
        self.paths = paths


def is_self_contained(artifact: Artifact) -> bool:
    """Whether it is meant to bring the interpreter too, and not only packages."""
    if artifact.format is Format.VENV:
        return (artifact.path / f"lib/python{artifact.python}/os.py").exists()
    return artifact.format.has_interpreter


def check(
    worker: Worker,
    artifact: Artifact,
    *,
    on_this_machine: bool,
    importers: Mapping[str, str] | None = None,
) -> list[str]:
    """Raises FindingError, or returns the shared libraries that the host supplied.

    On other machines than this one, a library that the host has is a fact and no fault.
    `importers` names the package that loaded a library, by the library's path.
    """
    _check_versions(worker, artifact)
    if not artifact.format.has_interpreter:
        for name in artifact.importable:
            if not _SHIPPED_BESIDE.search(worker["modules"][name]):
                raise _outside(f"module {name}", worker["modules"][name])
        if on_this_machine:
            loaded = list(map(Path, worker["libraries"]))
            runtime = Path(worker["prefix"])
            _check_beside_a_stand_in(runtime, loaded, artifact, "The worker", importers or {})
        return []
    root = _root(worker, artifact)
    parts = {f"module {name}": worker["modules"][name] for name in (*MODULES, *artifact.importable)}
    if is_self_contained(artifact):
        parts = {"standard library": worker["stdlib"], **parts}
    for what, path in parts.items():
        if not path.startswith(root):
            raise _outside(what, path)
    if not is_self_contained(artifact):
        return []
    foreign = [path for path in worker["libraries"] if not path.startswith(root)]
    if on_this_machine:
        _check_libraries(foreign, artifact, "The worker", importers or {})
    _check_tls_and_time_zones(worker, root)
    return sorted({posixpath.basename(path) for path in foreign})


def check_job_libraries(job: str, loaded: Iterable[Path], artifact: Artifact, work: Path) -> None:
    """Flink unpacks under `work`, and what a job compiles or unpacks for itself lies there too."""
    paths = [work / path for path in set(loaded)]
    if is_self_contained(artifact):
        _check_libraries(_outside_of([work, artifact.path], paths), artifact, job, {})
    elif not artifact.format.has_interpreter:
        _check_beside_a_stand_in(work / RUNTIME_FOLDER, paths, artifact, job, {})
    # A plain venv runs on this machine's Python, with all that it loads.


def _check_beside_a_stand_in(
    runtime: Path,
    loaded: Sequence[Path],
    artifact: Artifact,
    who: str,
    importers: Mapping[str, str],
) -> None:
    """`runtime` stands in for the nodes' own Python and PyFlink, which have what they need."""
    not_its_own = _outside_of([runtime, conda.prefixes_folder()], loaded)
    its_own = {str(path.resolve()) for path in loaded}.difference(not_its_own)
    needed = {name for library in map(_read_elf, its_own) if library for name in library.needed}
    foreign = _outside_of([cache.cache_dir()], loaded)
    _check_libraries(foreign, artifact, who, importers, allowed=needed - BARE_HOST_LIBRARIES)


def _outside_of(folders: Sequence[Path], paths: Iterable[Path]) -> list[str]:
    real_folders = [folder.resolve() for folder in folders]
    real_paths = sorted({path.resolve() for path in paths})
    return [str(path) for path in real_paths if not any(map(path.is_relative_to, real_folders))]


def _root(worker: Worker, artifact: Artifact) -> str:
    if artifact.format is Format.IMAGE:
        return f"{IMAGE_PREFIX}/"
    if artifact.format is Format.VENV:
        return f"{artifact.path.resolve()}/"
    # The report's other paths have their links resolved, as `prefix` has.
    if not _UNPACKED.match(worker["executable"]):
        raise _outside("interpreter", worker["executable"])
    if not (found := _UNPACKED.match(worker["prefix"] + "/")):
        raise _outside("interpreter", worker["prefix"])
    return found[0]


def _outside(what: str, path: str) -> FindingError:
    return FindingError(
        f"The artifact is not self-contained: the worker took its {what} from {path}, "
        "which other machines do not have.",
        _REBUILD,
    )


def _check_versions(worker: Worker, artifact: Artifact) -> None:
    expected = {name: artifact.packages.get(name) for name in ("numpy", "pandas", "pyarrow")}
    expected["flink"] = artifact.release.version
    seen = dict(worker["versions"])
    if not artifact.format.has_interpreter or not artifact.manifest:
        expected["python"] = artifact.python
        seen["python"] = minor_of(seen["python"])
    else:
        expected["python"] = artifact.manifest.python
    for name, version in expected.items():
        if version and seen[name] != version:
            raise FindingError(
                f"The worker ran {name} {seen[name]}, but the artifact is for {name} {version}.",
                "Build it again for what the cluster has, or remove the copy that shadows it.",
            )


def _check_libraries(
    paths: Iterable[str],
    artifact: Artifact,
    who: str,
    importers: Mapping[str, str],
    allowed: Iterable[str] = (),
) -> None:
    declared = artifact.manifest.host_libraries if artifact.manifest else ()
    libraries = {path: found for path in paths if (found := _read_elf(path))}
    preloaded = _PRELOADED.read_text().split() if _PRELOADED.exists() else []
    names = {*allowed, *declared, *map(posixpath.basename, preloaded)}

    if not (foreign := policy.foreign(libraries, names)):
        return
    causes = [
        f"{importers.get(path, who)} loaded {path} from this machine, "
        "which other machines may not have."
        for path in foreign
    ]
    flags = " ".join(f"--assume {policy.name_of(path, libraries[path])}" for path in foreign)
    raise HostLibraryError(
        "\n".join(causes),
        f"If every node has it, build with {flags}. Otherwise use a package that bundles it.",
        paths=list(map(Path, foreign)),
    )


def _read_elf(path: str) -> Elf | None:
    """None for a file that is no library, or that the worker made and removed itself."""
    try:
        with open(path, "rb") as file:
            return read_elf(file)
    except FileNotFoundError:
        return None


def _check_tls_and_time_zones(worker: Worker, root: str) -> None:
    ca_file = worker["ca_file"] or ""
    travels = _UNPACKED.match(ca_file) or ca_file.startswith((root, "/etc/", "/usr/"))
    if not worker["ca_certificates"] or not travels:
        problem = f"takes its TLS roots from {ca_file}" if ca_file else "trusts no CA certificate"
        raise FindingError(
            f"The job ran, but the interpreter {problem}, so TLS will fail in UDFs on other "
            "machines.",
            "Build with `flinkenv build`, whose archives find their roots wherever they lie.",
        )
    if not worker.get("time_zones", True):
        raise FindingError(
            "The job ran, but zoneinfo finds no time zones in the worker.",
            "Add the tzdata package.",
        )

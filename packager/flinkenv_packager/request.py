"""What a build is asked to do, checked before any work is done."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from flinkenv_matrix import machine as this_machine
from flinkenv_matrix.errors import UsageError
from flinkenv_matrix.releases import release
from flinkenv_packager import audit, aws, manifest, own_files, slim
from flinkenv_packager.image_context import ImageRequest, image_request
from flinkenv_packager.inputs import Inputs
from flinkenv_packager.lock import SUFFIX, Contents
from flinkenv_packager.manifest import FOLDERS, FORMATS, Format

MAX_THREADS = 8
StrPath = str | os.PathLike[str]

_SUFFIXES: dict[Format, tuple[str, ...]] = {
    "zip": (".zip",),
    "tar.gz": (".tar.gz", ".tgz"),
    "aws": (".zip",),
}


@dataclass(frozen=True)
class Request:
    output: Path
    format: Format
    requirements: tuple[str, ...]
    requirement_files: tuple[Path, ...]
    extras: tuple[str, ...]
    flink: str
    python: str
    glibc: str
    machine: str
    allow_undeclared: bool
    contents: Contents
    lock_file: Path  # To write.
    from_lock: Path | None
    pylock: Path | None
    sbom: Path | None
    verify: bool
    threads: int
    image: ImageRequest | None = None  # Then `output` is a tar.gz that only the image will hold.
    in_container: bool = False
    timeout: int = 0  # Seconds for each job that verifies it; 0 is the default.
    inputs: Inputs | None = None  # The requirements, where they have been read already.
    not_included: tuple[Path, ...] = ()  # Outputs of a later stage.

    @property
    def written(self) -> list[Path]:
        return [path for path in (self.output, self.lock_file, self.pylock, self.sbom) if path]


def request(
    output: StrPath,
    requirements: Sequence[str] = (),
    *,
    requirement_files: Sequence[StrPath] = (),
    extras: Sequence[str] = (),
    flink: str = "",
    python: str = "",
    format: str = "",
    glibc: str = "",
    machine: str = "",
    allow_undeclared: bool = False,
    lock: StrPath | None = None,
    include: Sequence[StrPath] = (),
    exclude: Sequence[str] = (),
    slim: Sequence[str] = (),
    assume: Sequence[str] = (),
    skip_import: Sequence[str] = (),
    job: StrPath | None = None,
    jar: StrPath | None = None,
    pylock: StrPath | None = None,
    sbom: StrPath | None = None,
    verify: bool = True,
    jobs: int = 0,
    cluster: str = "",
    base_image: str = "",
    context: StrPath | None = None,
    in_container: bool = False,
    timeout: int = 0,
) -> Request:
    """The arguments are the flags of `flinkenv build`."""
    image = None
    if format == "image":
        image = image_request(str(output), base_image, _absolute(context) if context else None)
        stem = re.sub("[/:]", "-", image.tag)
        output, format = f"{stem}.tar.gz", "tar.gz"
    elif base_image or context:
        raise UsageError("--base-image and --context are for images.", "Add --format image.")
    if cluster:
        from flinkenv_packager.verify import flink_of_cluster  # Slow to import.

        flink = flink_of_cluster(cluster, flink)
    if format == "aws" and flink:
        aws.require_runtime(release(flink).version, python)
    path = _absolute(output)
    format_ = _format_of(path, format)
    from_lock = _absolute(lock) if lock and os.path.exists(lock) else None
    if lock and not (from_lock or flink or requirements or requirement_files):
        raise UsageError(f"There is no lock at {lock}.", "Check the path.")
    asked = Request(
        path,
        format_,
        listed(requirements),
        tuple(map(Path, listed(requirement_files))),
        listed(extras),
        flink=flink,
        python=python,
        glibc=glibc,
        machine=machine,
        allow_undeclared=allow_undeclared,
        contents=Contents(
            tuple(map(_absolute, listed(include))),
            listed(exclude),
            listed(slim),
            listed(assume),
            job=_absolute(job) if job else None,
            jar=_absolute(jar) if jar else None,
            skip_import=tuple(map(canonicalize_name, listed(skip_import))),
        ),
        lock_file=_absolute(
            lock if lock and not from_lock else f"{stem if image else path}{SUFFIX}"
        ),
        from_lock=from_lock,
        pylock=_absolute(pylock) if pylock else None,
        sbom=_absolute(sbom) if sbom else None,
        verify=verify,
        threads=min(jobs if jobs > 0 else this_machine.cores(), MAX_THREADS),
        image=image,
        in_container=in_container,
        timeout=timeout,
    )
    _check_paths(asked)
    return asked


def _absolute(path: StrPath) -> Path:
    return Path(os.path.abspath(path))


def listed(values: Sequence[StrPath] | StrPath) -> tuple[str, ...]:
    """A string is a sequence of strings too, and would be taken letter by letter."""
    return (str(values),) if isinstance(values, str | os.PathLike) else tuple(map(str, values))


def _check_paths(asked: Request) -> None:
    if asked.format in FOLDERS:
        _check_folder(asked.output, asked.format)
    else:
        _check_file(asked.output)
    for path in asked.written[1:]:
        _check_file(path)
    contents = asked.contents
    read = [
        *asked.requirement_files,
        *contents.include,
        *filter(None, (contents.job, contents.jar)),
    ]
    own_files.refuse_overwriting(asked.written, read)
    if asked.sbom:
        own_files.refuse_other_kind(asked.sbom, "--sbom", b"bomFormat")
    if asked.pylock:
        own_files.refuse_other_kind(asked.pylock, "--pylock", b"lock-version")


def _format_of(output: Path, wanted: str) -> Format:
    named = [f for f, suffixes in _SUFFIXES.items() if output.name.lower().endswith(suffixes)]
    chosen = next((f for f in FORMATS if f == wanted), None) if wanted else next(iter(named), None)
    if chosen is None:
        raise UsageError(
            f"There is no format {wanted!r}." if wanted else f"{output.name} tells no format.",
            f"End the name in .zip or .tar.gz, or pass --format {'|'.join(FORMATS)}|image.",
        )
    if chosen in FOLDERS and named:
        raise UsageError(
            f"A {chosen} is a folder, and {output.name} names an archive.", "Rename it."
        )
    if chosen not in (*FOLDERS, *named):
        raise UsageError(
            f"Flink picks its extractor by the name, and {output.name} does not tell {chosen}.",
            f"End it in {_SUFFIXES[chosen][0]}.",
        )
    return chosen


def _check_folder(output: Path, format_: Format) -> None:
    """A folder is replaced whole, so it must be one that a build of this format made."""
    described = output / manifest.NAME
    is_ours = described.is_file() and manifest.Manifest.from_json(described.read_bytes()).format
    if output.exists() and is_ours != format_ and (output.is_file() or any(output.iterdir())):
        raise UsageError(
            f"{output} exists, and is no {format_} that flinkenv made.",
            "Choose another path, or remove it yourself.",
        )
    if Path.cwd().is_relative_to(output.resolve()):
        raise UsageError(f"{output} would be replaced while you are in it.", "Build from outside.")
    own_files.refuse_losing_files(output)
    _check_parent(output)


def _check_file(path: Path) -> None:
    if path.exists() and not path.is_file():
        raise UsageError(f"{path} is not a file.", "Name the file to write.")
    _check_parent(path)


def check_contents(contents: Contents, format_: Format) -> None:
    slim.patterns(contents)
    audit.host_libraries(contents.assume)
    for flag, path, suffix in (("--job", contents.job, ".py"), ("--jar", contents.jar, ".jar")):
        if path and not (path.is_file() and path.suffix == suffix):
            raise UsageError(f"{flag} {path} is not a {suffix} file.", "Check the path.")
    for path in contents.include:
        if not path.exists():
            raise UsageError(f"--include {path} does not exist.", "Check the path.")
    if format_ == "aws" and not contents.job:
        raise UsageError("An aws zip holds the job.", "Name its main file with --job.")
    if format_ != "aws" and contents.jar:
        raise UsageError("Only an aws zip holds a jar.", "Give it to `flink run` with -j.")


def check_target(flink: str, python: str, format_: Format) -> None:
    if format_ == "aws":
        aws.require_runtime(flink, python)
    if format_ == "tar.gz" and not release(flink).at_least("1.14"):
        raise UsageError(f"Flink {flink} unpacks only zips.", "Build a zip.")


def _check_parent(path: Path) -> None:
    existing = next(folder for folder in path.parents if folder.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        raise UsageError(f"{existing} is not a folder that you can write to.", "Check the path.")

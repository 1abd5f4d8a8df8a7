"""What a build or a lock is asked to do, checked before any work is done."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.utils import canonicalize_name

from flinkenv_core.arguments import StrPath, listed
from flinkenv_core.errors import UsageError
from flinkenv_core.facts.releases import release
from flinkenv_core.system import limits as this_machine
from flinkenv_packager import inputs
from flinkenv_packager.artifact import aws, manifest
from flinkenv_packager.artifact.formats import Format
from flinkenv_packager.assemble import audit, slim
from flinkenv_packager.assemble.write import own_files
from flinkenv_packager.build.flags import BuildFlags, InputFlags, LockFlags
from flinkenv_packager.docker.context import ImageRequest, image_request
from flinkenv_packager.inputs import Inputs
from flinkenv_packager.locking import lock_files
from flinkenv_packager.locking.advised import AdvisedCommand
from flinkenv_packager.locking.lock import SUFFIX, ContentFlags
lazy from flinkenv_packager.verify.verify import flink_of_cluster

MAX_THREADS = 8
_REPEATED = ("glibc", "torch", "include", "exclude", "slim", "assume", "skip_import", "job", "jar")


@dataclass(frozen=True)
class BuildRequest:
    output: Path
    format: Format
    inputs: Inputs
    extras: tuple[str, ...]
    flink: str
    python: str
    glibc: str
    machine: str
    allow_undeclared: bool
    contents: ContentFlags
    command: AdvisedCommand
    threads: int
    in_container: bool
    upgraded: tuple[str, ...]
    lock_file: Path  # To write.
    earlier_lock: Path | None = None  # Its pins are kept where they can be.
    from_lock: Path | None = None  # Its pins are the build's.
    pylock: Path | None = None
    sbom: Path | None = None
    verify: bool = False
    image: ImageRequest | None = None  # Then `output` is a tar.gz that only the image will hold.
    timeout: int = 0  # Seconds for each job that verifies it; 0 is the default.
    not_included: tuple[Path, ...] = ()  # Outputs of a later stage.

    @property
    def is_only_a_lock(self) -> bool:
        return self.command.verb == "lock"

    @property
    def written(self) -> list[Path]:
        if self.is_only_a_lock:
            return [self.lock_file]
        return [path for path in (self.output, self.lock_file, self.pylock, self.sbom) if path]

    @property
    def target(self) -> dict[str, str]:
        """The flags that name the target, each empty unless it was given."""
        return {name: getattr(self, name) for name in ("flink", "python", "glibc", "machine")}

    @property
    def shipped_as(self) -> Format:
        return Format.IMAGE if self.image else self.format


def build_request(flags: BuildFlags) -> BuildRequest:
    image = None
    wanted = _named_format(flags.format)
    if wanted is Format.IMAGE:
        image = image_request(str(flags.output), flags.base_image, _optional(flags.context))
        stem = re.sub("[/:]", "-", image.tag)
        output = _absolute(f"{stem}.tar.gz")
        lock_file = _absolute(stem + SUFFIX)
    elif flags.base_image or flags.context:
        raise UsageError("--base-image and --context are for images.", "Add --format image.")
    else:
        output = _absolute(flags.output)
        lock_file = _absolute(f"{output}{SUFFIX}")
    format_ = _format_of(output, Format.TAR_GZ if image else wanted)
    from_lock = _existing_lock(flags)
    if flags.lock and not from_lock:
        lock_file = _absolute(flags.lock)
    asked = replace(
        _request(flags, "build", output, format_, lock_file),
        from_lock=from_lock,
        pylock=_optional(flags.pylock),
        sbom=_optional(flags.sbom),
        verify=flags.verify,
        image=image,
        timeout=flags.timeout,
    )
    _check_paths(asked)
    return asked


def lock_request(flags: LockFlags) -> BuildRequest:
    """The format says what the lock is for: the service of `aws` has its own glibc and Python."""
    if flags.check and (flags.upgrade or flags.upgrade_package):
        raise UsageError("--check changes nothing, so it cannot upgrade.", "Pass one of the two.")
    path = _absolute(flags.output)
    if not flags.check:
        _check_file(path)
    own_files.refuse_other_kind(path, "-o", b'"interpreter"')
    return _request(flags, "lock", path, _named_format(flags.format) or Format.ZIP, path)


def _request(
    flags: InputFlags, verb: str, output: Path, format_: Format, lock: Path
) -> BuildRequest:
    flink = flags.flink
    if flags.cluster:
        flink = flink_of_cluster(flags.cluster, flink)
    if format_ is Format.AWS and flink:
        aws.require_runtime(release(flink).version, flags.python)
    if flags.torch and not re.fullmatch(r"cpu|xpu|cu\d+|rocm[\d.]+", flags.torch):
        raise UsageError(f"PyTorch has no build {flags.torch!r}.", "Use cpu, or such as cu126.")
    files = map(Path, listed(flags.requirement_files))
    extras = listed(flags.extras)
    has_pins = lock.is_file() and lock.stat().st_size and not flags.upgrade
    return BuildRequest(
        output,
        format_,
        inputs.read(files, listed(flags.requirements), extras, listed(flags.replace)),
        extras,
        flink=flink,
        python=flags.python,
        glibc=flags.glibc,
        machine=flags.machine,
        allow_undeclared=flags.allow_undeclared,
        contents=ContentFlags(
            tuple(map(_absolute, listed(flags.include))),
            listed(flags.exclude),
            listed(flags.slim),
            listed(flags.assume),
            job=_optional(flags.job),
            jar=_optional(flags.jar),
            skip_import=tuple(map(canonicalize_name, listed(flags.skip_import))),
            torch=flags.torch,
        ),
        command=_as_command(verb, flags),
        threads=min(flags.jobs if flags.jobs > 0 else this_machine.cores(), MAX_THREADS),
        in_container=flags.in_container,
        upgraded=tuple(map(canonicalize_name, listed(flags.upgrade_package))),
        lock_file=lock,
        earlier_lock=lock if has_pins else None,
    )


def _as_command(verb: str, given: InputFlags) -> AdvisedCommand:
    flags = ["--allow-undeclared"] if given.allow_undeclared else []
    for name in _REPEATED:
        for value in listed(getattr(given, name) or ()):
            flags += [f"--{name.replace('_', '-')}", value]
    format_ = ("--format", given.format) if given.format else ()
    return AdvisedCommand(verb, tuple(flags), (*format_, "-o", str(given.output)))


def _existing_lock(flags: BuildFlags) -> Path | None:
    if not flags.lock:
        return None
    path = _absolute(flags.lock)
    if not path.exists():
        has_inputs = bool(flags.flink or flags.requirements or flags.requirement_files)
        lock_files.check_new(Path(flags.lock), has_inputs)
        return None
    if flags.upgrade or flags.upgrade_package:
        raise UsageError(
            "A build from --lock moves no pin.", "Upgrade the lock first, with `flinkenv lock`."
        )
    return path


def _absolute(path: StrPath) -> Path:
    return Path(os.path.abspath(path))


def _optional(path: StrPath | None) -> Path | None:
    return _absolute(path) if path else None


def _check_paths(asked: BuildRequest) -> None:
    if asked.format.is_folder:
        _check_folder(asked.output, asked.format)
    else:
        _check_file(asked.output)
    for path in asked.written[1:]:
        _check_file(path)
    contents = asked.contents
    read = [
        *asked.inputs.files,
        *contents.include,
        *filter(None, (contents.job, contents.jar)),
    ]
    own_files.refuse_overwriting(asked.written, read)
    if asked.sbom:
        own_files.refuse_other_kind(asked.sbom, "--sbom", b"bomFormat")
    if asked.pylock:
        own_files.refuse_other_kind(asked.pylock, "--pylock", b"lock-version")


def _named_format(name: str) -> Format | None:
    if name and name not in list(Format):
        raise UsageError(f"There is no format {name!r}.", f"Use {', '.join(Format)}.")
    return Format(name) if name else None


def _format_of(output: Path, wanted: Format | None) -> Format:
    by_name = [found for found in Format if output.name.lower().endswith(found.suffixes)]
    if wanted is None and not by_name:
        raise UsageError(
            f"{output.name} tells no format.",
            f"End the name in .zip or .tar.gz, or pass --format {'|'.join(Format)}.",
        )
    chosen = wanted or by_name[0]
    if chosen.is_folder and by_name:
        raise UsageError(
            f"A {chosen} is a folder, and {output.name} names an archive.", "Rename it."
        )
    if not chosen.is_folder and chosen not in by_name:
        raise UsageError(
            f"Flink picks its extractor by the name, and {output.name} does not tell {chosen}.",
            f"End it in {chosen.suffixes[0]}.",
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


def check_contents(contents: ContentFlags, format_: Format | None) -> None:
    """`format_` is None for a lock, which serves any."""
    slim.patterns(contents)
    audit.host_libraries(contents.assume)
    for flag, path, suffix in (("--job", contents.job, ".py"), ("--jar", contents.jar, ".jar")):
        if path and not (path.is_file() and path.suffix == suffix):
            raise UsageError(f"{flag} {path} is not a {suffix} file.", "Check the path.")
    for path in contents.include:
        if not path.exists():
            raise UsageError(f"--include {path} does not exist.", "Check the path.")
    if format_ and format_.holds_the_job and not contents.job:
        raise UsageError("An aws zip holds the job.", "Name its main file with --job.")
    if format_ and not format_.holds_the_job and contents.jar:
        raise UsageError("Only an aws zip holds a jar.", "Give it to `flink run` with -j.")


def check_target(flink: str, python: str, format_: Format) -> None:
    if format_ is Format.AWS:
        aws.require_runtime(flink, python)
    if format_ is Format.TAR_GZ and not release(flink).at_least("1.14"):
        raise UsageError(f"Flink {flink} unpacks only zips.", "Build a zip.")


def _check_parent(path: Path) -> None:
    existing = next(folder for folder in path.parents if folder.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        raise UsageError(f"{existing} is not a folder that you can write to.", "Check the path.")

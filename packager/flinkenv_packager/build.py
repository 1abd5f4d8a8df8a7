"""Builds one artifact: inputs -> lock -> tree -> slim -> audit -> write -> verify."""

import contextlib
import logging
import platform
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.requirements import Requirement

from flinkenv_matrix import cache, needs
from flinkenv_matrix.conda import DEFAULT_GLIBC
from flinkenv_matrix.errors import UsageError
from flinkenv_packager import (
    audit,
    aws,
    exports,
    includes,
    inputs,
    layouts,
    manifest,
    members,
    own_files,
    planning,
    slim,
    write,
)
from flinkenv_packager import lock as locks
from flinkenv_packager.image_context import BuiltImage
from flinkenv_packager.includes import Included
from flinkenv_packager.inputs import Inputs
from flinkenv_packager.layouts import Layout, Material
from flinkenv_packager.lock import Contents, Lock
from flinkenv_packager.manifest import FOLDERS, Format, Manifest
from flinkenv_packager.members import Part
from flinkenv_packager.planning import Plan
from flinkenv_packager.request import Request, check_contents, check_target
from flinkenv_packager.target import FLINK

if TYPE_CHECKING:
    from flinkenv_packager.verify import Verification

log = logging.getLogger("flinkenv")


@dataclass(frozen=True)
class Built:
    artifact: Path
    sha256: str  # Of a folder: over its files' names, modes and contents.
    bytes: int
    sizes: Mapping[str, int]  # Where the bytes go, by package, largest first.
    manifest: Manifest
    lock: Lock
    lock_file: Path
    verification: "Verification | None"
    included: Included
    image: BuiltImage | None = None  # Then `artifact` is its tag, and `sha256` its id.

    @property
    def packages(self) -> dict[str, str]:
        return self.manifest.packages

    @property
    def verified(self) -> bool:
        return self.verification is not None


def build(request: Request) -> Built:
    """Raises a FlinkenvError, and then leaves whatever was at the output's path as it was."""
    if request.image:
        from flinkenv_packager.image import build_image  # Docker's SDK is slow to import.

        return build_image(request, request.image)
    return build_on_linux(request)


def build_on_linux(request: Request) -> Built:
    """Here, or in a container if this machine cannot run the target's interpreter."""
    is_other_cpu = request.machine == "x86_64" and platform.machine() != "x86_64"
    has_glibc = sys.platform == "linux" and platform.libc_ver()[0] == "glibc"
    if request.in_container or is_other_cpu or not has_glibc:
        from flinkenv_packager import container_build

        return container_build.build(request)
    return build_here(request)


def build_here(request: Request) -> Built:
    output, format_, threads = request.output, request.format, request.threads
    plan, included = _plan(request)
    assumed = plan.lock.contents.assume
    material = layouts.fetch(plan, format_, included, threads)
    with cache.scratch() as work, contextlib.ExitStack() as on_success:
        layout = layouts.lay_out(material, format_, work)
        described = _manifest(layout, included, format_)
        head = (members.of_content(manifest.NAME, described.to_json()), *layout.links)
        parts = [Part(layouts.OWN, head), *layout.parts]
        if format_ in FOLDERS:
            parts.append(Part(layouts.OWN, (own_files.listing(parts),)))
        audit.check_names(parts, _shipped_as(request), assumed)
        lock = _with_compressors(layout.lock, parts, format_)

        log.info("Writing %s", output.name)
        # Entered first, so that they are put in place only once the artifact is.
        asides = {p: on_success.enter_context(write.replacing(p)) for p in request.written[1:]}
        aside = on_success.enter_context(write.replacing(output, is_folder=format_ in FOLDERS))
        written = write.artifact(parts, aside, format_, threads)
        audit.check_size(written.bytes, _shipped_as(request), assumed)
        side_files = _side_files(request, material, lock, described, written.sha256)

        verification = _verify(aside, request, plan.lock) if request.verify else None
        for path, text in side_files.items():
            asides[path].write_text(text, encoding="utf-8")
    # Measuring a full cache takes longer than a warm build.
    cache.keep_within_limit(unless_within_seconds=900)
    return Built(output, *written, described, lock, request.lock_file, verification, included)


def _plan(request: Request) -> tuple[Plan, Included]:
    locked = locks.load(request.from_lock) if request.from_lock else None
    contents = request.contents.over(locked.contents if locked else Contents())
    check_contents(contents, request.format)
    wanted = request.inputs or inputs.read(
        request.requirement_files, request.requirements, request.extras
    )
    outputs = [*request.written, *request.not_included]
    own_files.refuse_overwriting(outputs, _read_by_the_build(wanted, contents, locked))
    for note in wanted.notes:
        log.info("%s", note)
    included = includes.select(contents.include, outputs, slim.matcher(slim.patterns(contents)))
    includes.tell(included)
    audit.check_included_size(included.files.values(), _shipped_as(request), contents.assume)
    own_needs = needs.of_files(included.files)

    if locked:
        plan = planning.replan(
            locked,
            wanted,
            flink=request.flink,
            python=request.python,
            glibc=request.glibc,
            machine=request.machine,
        )
        planning.refuse_unmet_needs(plan, own_needs, contents.skip_import)
    else:
        plan = planning.plan(
            wanted,
            flink=request.flink,
            python=request.python,
            glibc=request.glibc or (aws.GLIBC if request.format == "aws" else DEFAULT_GLIBC),
            machine=request.machine,
            allow_undeclared=request.allow_undeclared,
            own_needs=own_needs,
            skip_import=contents.skip_import,
        )
        plan = replace(plan, lock=replace(plan.lock, extras=request.extras))
    check_target(plan.lock.flink, plan.lock.python, _shipped_as(request))
    _tell(plan.lock, contents)
    return replace(plan, lock=replace(plan.lock, contents=contents)), included


def _read_by_the_build(wanted: Inputs, contents: Contents, locked: Lock | None) -> list[Path]:
    read = [*wanted.files, *(local.path for local in wanted.locals), *contents.include]
    read += filter(None, (contents.job, contents.jar))
    return [*read, *locked.dependency_files, *locked.sources.values()] if locked else read


def _tell(lock: Lock, contents: Contents) -> None:
    for repair in lock.repairs:
        log.info("Added %s: %s", repair.requirement, repair.cause)
    for forced in lock.undeclared:
        log.info("Forced %s past the range that another package declares", forced)
    for name in contents.skip_import:
        if name not in lock.versions:
            raise UsageError(f"--skip-import {name} is not installed.", "Give a package's name.")
        log.info("Not checking that %s imports", name)


def _with_compressors(lock: Lock, parts: Sequence[Part], format_: Format) -> Lock:
    used = {} if format_ == "venv" else write.compressors(parts, is_zip=format_ != "tar.gz")
    for name, version in used.items():
        if (locked := lock.compressors.get(name, version)) != version:
            log.warning(
                "The lock's artifact was compressed by %s %s, and this is %s. "
                "The same files may come out with another sha256.",
                *(name, locked, version),
            )
    return replace(lock, compressors={**lock.compressors, **used})


def _shipped_as(request: Request) -> Format:
    """Flink never unpacks an image's environment: it lies there, as a venv does."""
    return "venv" if request.image else request.format


def _manifest(layout: Layout, included: Included, format_: Format) -> Manifest:
    lock = layout.lock
    return Manifest(
        format_,
        lock.flink,
        lock.python,
        lock.glibc,
        lock.machine,
        pins=tuple(replace(pin, direct="") for pin in lock.pins),
        interpreter=lock.interpreter,
        libraries=lock.libraries,
        host_libraries=audit.host_libraries(lock.contents.assume),
        modules=included.modules,
        runtime=layout.runtime,
        shipped=layout.shipped,
        runtime_properties=layout.runtime_properties,
        requested=tuple(sorted({Requirement(line).name for line in lock.requirements} | {FLINK})),
        skip_import=lock.contents.skip_import,
        scripts=tuple(included.scripts),
    )


def _side_files(
    request: Request, material: Material, lock: Lock, described: Manifest, sha256: str
) -> dict[Path, str]:
    texts = {request.lock_file: locks.render(lock, request.lock_file.parent)}
    if request.pylock:
        texts[request.pylock] = exports.pylock(lock, material.plan, request.pylock.parent)
    if request.sbom:
        name = request.output.name
        texts[request.sbom] = exports.sbom(described, material.installed, name, sha256)
    return texts


def _verify(artifact: Path, request: Request, lock: Lock) -> "Verification":
    from flinkenv_packager.verify import DEFAULT_TIMEOUT, verify  # Slow to import.

    log.info("Verifying it on a standalone cluster")
    # The job of an aws zip reads the service's streams and properties, and never ends.
    job = None if request.format == "aws" else lock.contents.job
    return verify(artifact, job=job, timeout=request.timeout or DEFAULT_TIMEOUT)

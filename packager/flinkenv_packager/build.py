"""Builds one artifact: inputs -> lock -> tree -> slim -> audit -> write -> verify."""

import contextlib
import logging
import platform
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from flinkenv_matrix import cache
from flinkenv_matrix.conda import DEFAULT_GLIBC
from flinkenv_packager import audit, exports, inputs, layouts, manifest, members, planning, write
from flinkenv_packager import lock as locks
from flinkenv_packager.image_context import BuiltImage
from flinkenv_packager.layouts import Layout, Material
from flinkenv_packager.lock import Contents, Lock
from flinkenv_packager.manifest import FOLDERS, Format, Manifest
from flinkenv_packager.members import Part
from flinkenv_packager.planning import Plan
from flinkenv_packager.request import Request, check_contents, check_target

if TYPE_CHECKING:
    from flinkenv_packager.verify import Verification

log = logging.getLogger("flinkenv")

AWS_GLIBC = "2.17"  # The service documents none, and its samples use manylinux2014 wheels.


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
    plan = _plan(request)
    assumed = plan.lock.contents.assume
    material = layouts.fetch(plan, format_, [*request.written, *request.not_included], threads)
    with cache.scratch() as work, contextlib.ExitStack() as on_success:
        layout = layouts.lay_out(material, format_, work)
        described = _manifest(layout, format_)
        head = (members.of_content(manifest.NAME, described.to_json()), *layout.links)
        parts = [Part(layouts.OWN, head), *layout.parts]
        audit.check_names(parts, _shipped_as(request), assumed)

        log.info("Writing %s", output.name)
        aside = on_success.enter_context(write.replacing(output, is_folder=format_ in FOLDERS))
        written = write.artifact(parts, aside, format_, threads)
        audit.check_size(written.bytes, _shipped_as(request), assumed)
        side_files = _side_files(request, material, layout.lock, described, written.sha256)

        verification = _verify(aside, request, plan.lock) if request.verify else None
        for path, text in side_files.items():
            on_success.enter_context(write.replacing(path)).write_text(text, encoding="utf-8")
    # Measuring a full cache takes longer than a warm build.
    cache.keep_within_limit(unless_within_seconds=900)
    return Built(output, *written, described, layout.lock, request.lock_file, verification)


def _plan(request: Request) -> Plan:
    locked = locks.load(request.from_lock) if request.from_lock else None
    contents = request.contents.over(locked.contents if locked else Contents())
    check_contents(contents, request.format)
    wanted = request.inputs or inputs.read(
        request.requirement_files, request.requirements, request.extras
    )
    for note in wanted.notes:
        log.info("%s", note)
    target = {name: getattr(request, name) for name in ("flink", "python", "glibc", "machine")}
    if locked:
        plan = planning.replan(locked, wanted, **target)
    else:
        target["glibc"] = request.glibc or (AWS_GLIBC if request.format == "aws" else DEFAULT_GLIBC)
        plan = planning.plan(wanted, **target, allow_undeclared=request.allow_undeclared)
    check_target(plan.lock.flink, plan.lock.python, _shipped_as(request))
    for repair in plan.lock.repairs:
        log.info("Added %s: %s", repair.requirement, repair.cause)
    for forced in plan.lock.undeclared:
        log.info("Forced %s past the range that another package declares", forced)
    return replace(plan, lock=replace(plan.lock, contents=contents))


def _shipped_as(request: Request) -> Format:
    """Flink never unpacks an image's environment: it lies there, as a venv does."""
    return "venv" if request.image else request.format


def _manifest(layout: Layout, format_: Format) -> Manifest:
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
        modules=layout.modules,
        runtime=layout.runtime,
        shipped=layout.shipped,
        runtime_properties=layout.runtime_properties,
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

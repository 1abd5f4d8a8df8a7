"""Builds one artifact: inputs -> lock -> tree -> slim -> audit -> write -> verify."""

import contextlib
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.requirements import Requirement

from flinkenv_core.system import cache
from flinkenv_packager.artifact import manifest
from flinkenv_packager.artifact.image_names import BuiltImage
from flinkenv_packager.artifact.manifest import FOLDERS, Format, Manifest
from flinkenv_packager.assemble import audit
from flinkenv_packager.assemble.exports import pylock, sbom
from flinkenv_packager.assemble.formats import layouts
from flinkenv_packager.assemble.formats.layouts import Layout, Material
from flinkenv_packager.assemble.includes import Included
from flinkenv_packager.assemble.parts import Part, of_content
from flinkenv_packager.assemble.write import output as write
from flinkenv_packager.assemble.write import own_files
from flinkenv_packager.assemble.write.output import compressors, replacing
from flinkenv_packager.build import preparing
from flinkenv_packager.build.request import Request
from flinkenv_packager.locking import lock as locks
from flinkenv_packager.locking.choose import FLINK
from flinkenv_packager.locking.lock import Lock

if TYPE_CHECKING:
    from flinkenv_packager.verify.verify import Verification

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


def build_here(request: Request) -> Built:
    output, format_, threads = request.output, request.format, request.threads
    plan, included = preparing.prepare(request)
    assumed = plan.lock.contents.assume
    material = layouts.fetch(plan, format_, included, threads)
    with cache.scratch() as work, contextlib.ExitStack() as on_success:
        layout = layouts.lay_out(material, format_, work)
        described = _manifest(layout, included, format_)
        head = (of_content(manifest.NAME, described.to_json()), *layout.links)
        parts = [Part(layouts.OWN, head), *layout.parts]
        if format_ in FOLDERS:
            parts.append(Part(layouts.OWN, (own_files.listing(parts),)))
        audit.check_names(parts, request.shipped_as, assumed)
        lock = _with_compressors(layout.lock, parts, format_)

        log.info("Writing %s", output.name)
        # Entered first, so that they are put in place only once the artifact is.
        asides = {p: on_success.enter_context(replacing(p)) for p in request.written[1:]}
        aside = on_success.enter_context(replacing(output, is_folder=format_ in FOLDERS))
        written = write.artifact(parts, aside, format_, threads)
        audit.check_size(written.bytes, request.shipped_as, assumed)
        side_files = _side_files(request, material, replace(layout, lock=lock), written.sha256)

        verification = _verify(aside, request, plan.lock) if request.verify else None
        for path, text in side_files.items():
            asides[path].write_text(text, encoding="utf-8")
    # Measuring a full cache takes longer than a warm build.
    cache.keep_within_limit(unless_within_seconds=900)
    return Built(output, *written, described, lock, request.lock_file, verification, included)


def _with_compressors(lock: Lock, parts: Sequence[Part], format_: Format) -> Lock:
    used = {} if format_ == "venv" else compressors(parts, is_zip=format_ != "tar.gz")
    for name, version in used.items():
        if (locked := lock.compressors.get(name, version)) != version:
            log.warning(
                "The lock's artifact was compressed by %s %s, and this is %s. "
                "The same files may come out with another sha256.",
                *(name, locked, version),
            )
    return replace(lock, compressors={**lock.compressors, **used})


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
    request: Request, material: Material, layout: Layout, sha256: str
) -> dict[Path, str]:
    lock = layout.lock
    texts = {request.lock_file: locks.render(lock, request.lock_file.parent)}
    if request.pylock:
        texts[request.pylock] = pylock.render(lock, material.plan, request.pylock.parent)
    if request.sbom:
        name = request.output.name
        texts[request.sbom] = sbom.render(material, layout, request.format, name, sha256)
    return texts


def _verify(artifact: Path, request: Request, lock: Lock) -> "Verification":
    from flinkenv_packager.verify.verify import (
        DEFAULT_TIMEOUT,  # Slow to import.
        verify,
    )

    log.info("Verifying it on a standalone cluster")
    # The job of an aws zip reads the service's streams and properties, and never ends.
    job = None if request.format == "aws" else lock.contents.job
    return verify(artifact, job=job, timeout=request.timeout or DEFAULT_TIMEOUT)

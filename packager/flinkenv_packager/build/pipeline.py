"""Builds one artifact on this machine. `build_here` shows every stage."""

import contextlib
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.requirements import Requirement

from flinkenv_core.flink.loader_log import BARE_HOST_LIBRARIES, GLIBC_LIBRARIES
from flinkenv_core.system import cache
from flinkenv_core.system.files import write_text
from flinkenv_packager.artifact import manifest
from flinkenv_packager.artifact.formats import Format
from flinkenv_packager.artifact.image_names import BuiltImage
from flinkenv_packager.artifact.manifest import Manifest
from flinkenv_packager.assemble import audit, bytecode, libraries, slim
from flinkenv_packager.assemble.exports import pylock, sbom
from flinkenv_packager.assemble.fetched import Fetched, fetch
from flinkenv_packager.assemble.formats import layouts, selection
from flinkenv_packager.assemble.formats.layouts import Layout
from flinkenv_packager.assemble.includes import Included
from flinkenv_packager.assemble.parts import Part, for_each, of_content
from flinkenv_packager.assemble.write import output, own_files
from flinkenv_packager.build import preparing
from flinkenv_packager.build.request import BuildRequest
from flinkenv_packager.locking import heavy
from flinkenv_packager.locking import lock as locks
from flinkenv_packager.locking.choose import FLINK
from flinkenv_packager.locking.lock import Lock
lazy from flinkenv_packager.verify.verify import DEFAULT_TIMEOUT, verify

if TYPE_CHECKING:  # Not lazy: a dataclass looks up the names in its annotations.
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
    verification: Verification | None
    included: Included
    image: BuiltImage | None = None  # Then `artifact` is its tag, and `sha256` its id.

    @property
    def packages(self) -> dict[str, str]:
        return self.manifest.packages

    @property
    def verified(self) -> bool:
        return self.verification is not None


def build_here(request: BuildRequest) -> Built:
    format_ = request.format
    threads = request.threads
    with cache.scratch() as work, contextlib.ExitStack() as on_success:
        plan, included = preparing.prepare(request)
        fetched = fetch(plan, format_)
        selected = selection.select(fetched, included, format_)
        parts = slim.slim(selected, plan.lock.contents, included.excluded, threads)
        _check_own_code(parts[-1], fetched, threads)

        if format_.has_interpreter:
            vendored = libraries.vendor(parts, fetched.lock)
            audit.check_binaries([*parts, *vendored.parts], fetched.lock, GLIBC_LIBRARIES)
            compiled = bytecode.for_workers(parts, fetched, threads)
            layout = layouts.environment(fetched, parts, vendored, compiled)
        else:
            audit.check_binaries(parts, fetched.lock, BARE_HOST_LIBRARIES)
            if format_ is Format.AWS:
                layout = layouts.aws_zip(fetched, parts)
            else:
                layout = layouts.wheelhouse(fetched, parts, work, threads)

        described = _manifest(fetched, layout, included, format_)
        parts = _with_manifest(layout, described)
        audit.check_names(parts, request.shipped_as, plan.lock.contents.assume)
        lock = _with_compressors(layout.lock, parts, format_)

        log.info("Writing %s", request.output.name)
        # Entered first, so that they are put in place only once the artifact is.
        asides = {p: on_success.enter_context(output.replacing(p)) for p in request.written[1:]}
        aside = on_success.enter_context(
            output.replacing(request.output, is_folder=format_.is_folder)
        )
        written = output.artifact(parts, aside, format_, threads)
        audit.check_size(written.bytes, request.shipped_as, lock.contents.assume)
        side_files = _side_files(request, fetched, replace(layout, lock=lock), written.sha256)

        verification = _verify(aside, request, lock) if request.verify else None
        for path, text in side_files.items():
            asides[path].write_text(text, encoding="utf-8")
    # Measuring a full cache takes longer than a warm build.
    cache.keep_within_limit(unless_within_seconds=900)
    return Built(
        request.output, *written, described, lock, request.lock_file, verification, included
    )


def lock_here(request: BuildRequest) -> Lock:
    """The first stages of a build: packages' files decide some repairs, and the libraries."""
    plan, included = preparing.prepare(request)
    fetched = fetch(plan, Format.ZIP, without=heavy.cuda_torch(plan.lock.versions))
    selected = selection.select(fetched, included, Format.ZIP)
    parts = slim.slim(selected, plan.lock.contents, included.excluded, request.threads)
    lock = replace(fetched.lock, libraries=libraries.vendor(parts, fetched.lock).pins)
    write_text(request.lock_file, locks.render(lock, request.lock_file.parent))
    return lock


def _check_own_code(own: Part, fetched: Fetched, threads: int) -> None:
    """Refuses what the target's Python could not load."""
    python = fetched.plan.python
    audit.check_own_binaries(own, python.minor)
    for_each(lambda piece: bytecode.require_compilable(piece, python), own.pieces(), threads)


def _manifest(fetched: Fetched, layout: Layout, included: Included, format_: Format) -> Manifest:
    lock = layout.lock
    described = Manifest(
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
        runtime_properties=layout.runtime_properties,
        requested=tuple(sorted({Requirement(line).name for line in lock.requirements} | {FLINK})),
        skip_import=lock.contents.skip_import,
        scripts=tuple(included.scripts),
    )
    if format_.has_interpreter:
        return described
    return replace(
        described,
        runtime=tuple(package.pin.name for package in fetched.runtime),
        shipped=tuple(sorted(selection.shipped_names(fetched, format_))),
    )


def _with_manifest(layout: Layout, described: Manifest) -> list[Part]:
    head = (of_content(manifest.NAME, described.to_json()), *layout.links)
    parts = [Part(layouts.OWN, head), *layout.parts]
    if described.format.is_folder:
        parts.append(Part(layouts.OWN, (own_files.listing(parts),)))
    return parts


def _with_compressors(lock: Lock, parts: Sequence[Part], format_: Format) -> Lock:
    if format_ is Format.VENV:
        return lock
    used = output.compressors(parts, is_zip=format_ is not Format.TAR_GZ)
    for name, version in used.items():
        if (locked := lock.compressors.get(name, version)) != version:
            log.warning(
                "The lock's artifact was compressed by %s %s, and this is %s. "
                "The same files may come out with another sha256.",
                name,
                locked,
                version,
            )
    return replace(lock, compressors={**lock.compressors, **used})


def _side_files(
    request: BuildRequest, fetched: Fetched, layout: Layout, sha256: str
) -> dict[Path, str]:
    texts = {request.lock_file: locks.render(layout.lock, request.lock_file.parent)}
    if request.pylock:
        texts[request.pylock] = pylock.render(layout.lock, fetched.plan, request.pylock.parent)
    if request.sbom:
        name = request.output.name
        texts[request.sbom] = sbom.render(fetched, layout, request.format, name, sha256)
    return texts


def _verify(artifact: Path, request: BuildRequest, lock: Lock) -> Verification:
    log.info("Verifying it on a standalone cluster")
    # The job of an aws zip reads the service's streams and properties, and never ends.
    job = None if request.format.holds_the_job else lock.contents.job
    return verify(artifact, job=job, timeout=request.timeout or DEFAULT_TIMEOUT)

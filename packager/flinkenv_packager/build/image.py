"""Puts a finished environment on a Flink image, and tags it once it has run a job."""

import contextlib
import logging
import tempfile
from dataclasses import replace
from pathlib import Path

from docker.utils import parse_repository_tag

from flinkenv_core.errors import FindingError, UsageError
from flinkenv_core.facts.releases import release
from flinkenv_core.facts.versions import numbers
from flinkenv_core.system import process
from flinkenv_packager.artifact import model
from flinkenv_packager.artifact.image_names import BuiltImage, official_image
from flinkenv_packager.assemble.exports import sbom
from flinkenv_packager.assemble.write import output
from flinkenv_packager.build import linux
from flinkenv_packager.build.pipeline import Built, build_here
from flinkenv_packager.build.request import BuildRequest
from flinkenv_packager.docker.base_image import Base, survey
from flinkenv_packager.docker.context import ImageRequest, move, write
from flinkenv_packager.docker.engine import Engine, connect
from flinkenv_packager.verify import verify

log = logging.getLogger("flinkenv")


def build_image(request: BuildRequest, wanted: ImageRequest) -> Built:
    """An image that fails gets no tag: an earlier one keeps it, and keeps its lock."""
    with contextlib.ExitStack() as stack:
        # A context that is not verified is for another builder, and needs no Docker.
        needs_docker = request.verify or not wanted.context
        engine = stack.enter_context(connect()) if needs_docker else None
        work = Path(stack.enter_context(tempfile.TemporaryDirectory())).resolve()
        stack.enter_context(process.removed_if_killed(work))
        as_archive = _as_archive(request, wanted, work, stack)
        built = linux.run(build_here, as_archive)
        flink = release(built.manifest.flink)
        base_name = wanted.base or official_image(flink)
        base = _suitable_base(engine, base_name, built) if engine else None
        write(work / "context", built.artifact, built.manifest, base_name)
        made = BuiltImage(wanted.tag, base_name, wanted.context)
        if engine and base:
            built = _build_and_verify(engine, work / "context", base, built, made, request)
        else:
            built = replace(built, image=made)
        if bill := as_archive.sbom:
            text = sbom.for_image(
                bill.read_text("utf-8"), wanted.tag, built.sha256 if engine else ""
            )
            bill.write_text(text, encoding="utf-8")
        if wanted.context:
            move(work / "context", wanted.context)
        return replace(built, artifact=Path(wanted.tag), lock_file=request.lock_file)


def _as_archive(
    request: BuildRequest, wanted: ImageRequest, work: Path, on_success: contextlib.ExitStack
) -> BuildRequest:
    def aside(path: Path) -> Path:
        return on_success.enter_context(output.replacing(path))

    return replace(
        request,
        output=work / "environment.tar.gz",
        verify=False,
        lock_file=aside(request.lock_file),
        pylock=request.pylock and aside(request.pylock),
        sbom=request.sbom and aside(request.sbom),
        not_included=(*request.written, *filter(None, [wanted.context])),
    )


def _suitable_base(engine: Engine, name: str, built: Built) -> Base:
    described = built.manifest
    base = survey(engine, name, engine.image(name, described.platform))
    if not base.flink:
        raise UsageError(
            f"{name} has no Flink at $FLINK_HOME behind the official entrypoint.",
            "Choose an official Flink image, or one that is derived from it.",
        )
    verify.refuse_mismatch(release(described.flink), base.flink, name)
    if numbers(base.glibc) < numbers(described.glibc):
        raise FindingError(
            f"The environment is for glibc {described.glibc}, but {name} has {base.glibc}.",
            f"Build with --glibc {base.glibc}.",
        )
    return base


def _build_and_verify(
    engine: Engine, context: Path, base: Base, built: Built, made: BuiltImage, request: BuildRequest
) -> Built:
    log.info("Building the image on %s", base.name)
    image = engine.build(context, built.manifest.platform)
    verification = None
    if request.verify:
        found = model.image_described_by(built.manifest, made.tag)
        checks = verify.Checks(
            built.lock.contents.job, timeout=request.timeout or verify.DEFAULT_TIMEOUT
        )
        verification = verify.verify_image(engine, found, survey(engine, made.tag, image), checks)
    image.tag(*parse_repository_tag(made.tag))
    return replace(
        built,
        sha256=str(image.id).removeprefix("sha256:"),
        bytes=image.attrs["Size"],
        verification=verification,
        image=replace(made, added_bytes=image.attrs["Size"] - base.image.attrs["Size"]),
    )

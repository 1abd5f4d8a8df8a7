"""The Linux image in which a build runs when the host cannot run the target's interpreter."""

import logging
import os
import sys
import tempfile
from importlib import metadata
from pathlib import Path

from docker.models.images import Image
from packaging.requirements import Requirement

import flinkenv_core
import flinkenv_matrix
import flinkenv_packager
from flinkenv_core.errors import MachineError
from flinkenv_core.facts.platform import Platform
from flinkenv_core.install import uv
from flinkenv_core.system.files import digest
from flinkenv_core.system.resources import shipped
from flinkenv_packager.artifact.image_names import require_reference
from flinkenv_packager.docker.engine import Engine

log = logging.getLogger("flinkenv")

PYTHON = "3.15"
DEFAULT_BASE = f"python:{PYTHON}-bookworm"
CACHE = "/var/cache/flinkenv"
_REPOSITORY = "flinkenv-builder"
_SOURCE = "/opt/flinkenv/source"


def builder(engine: Engine) -> Image:
    """Made once for each set of dependencies, and kept. PyFlink has wheels for one Linux CPU."""
    linux = Platform()
    base = require_reference(os.environ.get("FLINKENV_BUILDER_BASE") or DEFAULT_BASE)
    dockerfile = (shipped("images") / "builder.Dockerfile").read_text(encoding="utf-8")
    dockerfile = dockerfile.replace(f"={DEFAULT_BASE}\n", f"={base}\n")
    pins = _dependencies()
    tag = digest(dockerfile, pins, engine.image(base, linux).id)
    if found := engine.client.images.list(f"{_REPOSITORY}:{tag}"):
        return found[0]
    log.info("Making the image %s:%s", _REPOSITORY, tag)
    with tempfile.TemporaryDirectory() as folder:
        context = Path(folder)
        (context / "Dockerfile").write_text(dockerfile, encoding="utf-8")
        target = [f"--python-version={PYTHON}", f"--python-platform={linux.for_uv}"]
        options = ["--target=dependencies", "--only-binary=:all:", f"--python={sys.executable}"]
        done = uv.run(["pip", "install", "--no-cache", *target, *options, *pins], cwd=context)
        if not done.ok:
            raise MachineError(
                f"Cannot fetch flinkenv's dependencies for Linux: {done.output[-300:]}",
                "Check the index settings.",
                log=done.output,
            )
        for path in context.rglob("*"):  # Whatever the umask, the build's user must read them.
            path.chmod(0o755)
        built = engine.build(context, linux)
    built.tag(_REPOSITORY, tag)
    return built


def own_code(work: Path) -> dict[str, Path]:
    """The running flinkenv, by its place in the container: a checkout and a wheel alike."""
    version = metadata.version("flinkenv")
    (work / "METADATA").write_text(f"Name: flinkenv\nVersion: {version}\n")
    packages = (flinkenv_core, flinkenv_matrix, flinkenv_packager)
    return {
        **{f"{_SOURCE}/{package.__name__}": Path(package.__path__[0]) for package in packages},
        f"{_SOURCE}/flinkenv_core/shipped/results": shipped("results"),
        f"{_SOURCE}/flinkenv-{version}.dist-info/METADATA": work / "METADATA",
    }


def _dependencies() -> list[str]:
    """At the host's versions, since another compressor could give other bytes."""
    wanted = map(Requirement, metadata.requires("flinkenv") or ())
    return sorted(f"{r.name}=={metadata.version(r.name)}" for r in wanted if not r.marker)

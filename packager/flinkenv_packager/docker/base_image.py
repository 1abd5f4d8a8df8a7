"""What an image has to offer: its C library, Flink, Java, and perhaps an environment of ours."""

import re
from dataclasses import dataclass

from docker.errors import APIError, NotFound
from docker.models.images import Image

from flinkenv_core.errors import UsageError
from flinkenv_packager.artifact import manifest
from flinkenv_packager.artifact.image_names import IMAGE_PREFIX
from flinkenv_packager.artifact.manifest import Manifest
from flinkenv_packager.docker.engine import Engine, connect, finish, read_file

_SURVEY = """
echo "glibc=$(getconf GNU_LIBC_VERSION || ldd --version)"
echo "java=$(type -P "$JAVA_HOME/bin/java" || type -P java)"
echo "flink=$(echo "$FLINK_HOME"/lib/flink-dist*.jar)"
"""
_SURVEY_SECONDS = 120


@dataclass(frozen=True)
class Base:
    name: str
    image: Image
    glibc: str
    has_java: bool
    flink: str  # Its version, if the image has Flink behind the official entrypoint.


def manifest_in(name: str) -> Manifest | None:
    """None if the engine has no such image. It is not pulled: the name may be a mistyped file's."""
    with connect() as engine:
        try:
            container = engine.create(engine.client.images.get(name), ["true"])
        except NotFound:
            return None
        try:
            return Manifest.from_json(read_file(container, f"{IMAGE_PREFIX}/{manifest.NAME}"))
        except NotFound:
            raise UsageError(
                f"The image {name} has no environment of flinkenv's.",
                "Make one with `flinkenv build --format image`, or give this one as --base-image.",
            ) from None


def survey(engine: Engine, name: str, image: Image) -> Base:
    container = engine.create(image, ["-c", _SURVEY], entrypoint=["bash"])
    try:
        container.start()
    except APIError as error:
        if "not found" not in str(error.explanation):
            raise
        raise UsageError(
            f"{name} has no bash, which Flink's scripts need.", "Choose a base that has it."
        ) from None
    output = finish(container, _SURVEY_SECONDS).output

    def fact(pattern: str) -> str:
        found = re.search(pattern, output, re.MULTILINE)
        return found[1] if found else ""

    glibc = fact(r"^glibc=.*(?i:glibc|GNU libc).*?(\d+\.\d+)")
    if not glibc:
        raise UsageError(
            f"{name} does not run here as a Linux with glibc, which PyFlink's wheels need.",
            "Choose a Debian, Ubuntu or Red Hat base for this engine's CPU, not Alpine.",
            log=output,
        )
    entrypoint = " ".join(image.attrs["Config"].get("Entrypoint") or ())
    flink = fact(r"^flink=.*/flink-dist(?:_2\.\d+)?-(\S+)\.jar$")
    return Base(
        name,
        image,
        glibc,
        has_java=bool(fact(r"^java=(\S+)")),
        flink=flink if entrypoint.endswith("docker-entrypoint.sh") else "",
    )

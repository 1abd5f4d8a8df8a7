"""The entry to a build: it chooses between an image and any other format."""

from flinkenv_packager.build import linux
from flinkenv_packager.build.flags import BuildFlags
from flinkenv_packager.build.pipeline import Built, build_here
from flinkenv_packager.build.request import build_request
lazy from flinkenv_packager.build.image import build_image


def build(flags: BuildFlags) -> Built:
    """Raises a FlinkenvError, and then leaves whatever was at the output's path as it was."""
    request = build_request(flags)
    if request.image:
        return build_image(request, request.image)
    return linux.run(build_here, request)

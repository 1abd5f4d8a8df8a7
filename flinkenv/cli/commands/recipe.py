from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from flinkenv.cli import options, output
from flinkenv_packager import recipes
from flinkenv_packager.docker import lookup


def command(
    artifact: Annotated[
        str, Argument(metavar="ARTIFACT", help="An archive, a folder, or an image as NAME:TAG.")
    ],
    target: Annotated[recipes.Destination, Option("--for", help="Where it goes.")] = "standalone",
    job: Annotated[
        Path | None,
        Option("--job", metavar="FILE", help="Your job (default job.py), or a .sql file for sql."),
    ] = None,
    image: Annotated[
        str,
        Option("--image", metavar="TAG", help="The image that holds an archive, on Kubernetes."),
    ] = "",
    json: options.Json = False,
) -> None:
    """Print the command, manifest or snippet that deploys an artifact.

    \b
    Examples:
      flinkenv recipe env.zip --for standalone --job my_job.py
      flinkenv recipe env.zip --for yarn
      flinkenv recipe my-flink-job:1 --for operator | kubectl apply -f -
    """
    found = lookup.find_artifact(artifact)
    text = recipes.recipe(found, target, job, image)
    if json:
        flink = found.release.version
        output.answer_json({"artifact": artifact, "for": target, "flink": flink, "recipe": text})
    else:
        output.answer(text)

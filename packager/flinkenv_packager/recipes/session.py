"""Recipes whose driver runs on the submitting machine."""

import json
import shlex

from flinkenv_core.errors import UsageError
from flinkenv_packager.artifact import flink_options
from flinkenv_packager.artifact.flink_options import ARCHIVES, CLIENT, REQUIREMENTS, WORKER
from flinkenv_packager.artifact.formats import Format
from flinkenv_packager.artifact.model import UNPACKED_FOLDER, Artifact
from flinkenv_packager.recipes.parts import (
    Deployment,
    command_line,
    comment,
    flink_path,
    local_options,
)


def standalone(deployment: Deployment) -> str:
    artifact = deployment.artifact
    before, variables, flags = _client(artifact)
    flags.append(("-py", flink_path(deployment.job.absolute())))
    return "\n".join([*before, command_line("flink run", flags, variables)])


def sql(deployment: Deployment) -> str:
    before, variables, flags = _client(deployment.artifact)
    if deployment.job.name and deployment.artifact.release.at_least("1.13"):
        flags.append(("-f", str(deployment.job.absolute())))
    elif deployment.job.name:
        raise UsageError("The SQL client reads files from Flink 1.13 on.", "Leave --job out.")
    # Older clients have this jar on their own class path, but do not send it to the cluster.
    sends_jar = deployment.artifact.release.at_least("1.16")
    jar = "" if sends_jar else ' -j "${FLINK_HOME:?}"/opt/flink-python*.jar'
    module = next(iter(deployment.artifact.modules), "my_module")
    example = f"CREATE TEMPORARY FUNCTION my_udf AS '{module}.my_udf' LANGUAGE PYTHON;"
    command = command_line(f"sql-client.sh embedded{jar}", flags, variables)
    return "\n".join([*before, command, comment(f"Then, in SQL: {example}")])


def python(deployment: Deployment) -> str:
    artifact = deployment.artifact
    options = local_options(artifact)
    lines = []
    if ARCHIVES in options:
        lines.append(
            f"t_env.add_python_archive({_string(artifact.location)}, {_string(UNPACKED_FOLDER)})"
        )
    if WORKER in options:
        lines.append(f"t_env.get_config().set_python_executable({_string(options[WORKER])})")
    if REQUIREMENTS in options:
        paths = ", ".join(map(_string, options[REQUIREMENTS].split("#")))
        lines.append(f"t_env.set_python_requirements({paths})")
    versions = f"Python {artifact.python} and apache-flink {artifact.release.version}"
    return "\n".join(
        [comment(f"The script itself must run on {versions}."), *_nodes_need(artifact), *lines]
    )


def _client(artifact: Artifact) -> tuple[list[str], dict[str, str], list[tuple[str, str]]]:
    """For a client on this machine: the commands to run first, its variables, and its flags."""
    options = local_options(artifact)
    before = []
    if artifact.format.is_archive and not flink_options.client_unpacks(artifact.release):
        unpacked = f"{artifact.location}.d"
        before = [shlex.join(["unzip", "-qo", artifact.location, "-d", unpacked])]
        options[CLIENT] = f"{unpacked}/{artifact.interpreter}"
    flags, variables = flink_options.as_command_line(options, artifact.release)
    return [*_nodes_need(artifact), *before], variables, flags


def _nodes_need(artifact: Artifact) -> list[str]:
    if artifact.format is not Format.WHEELHOUSE:
        return []
    needs = ", ".join(("pip", *flink_options.wheelhouse_needs(artifact.release)))
    return [comment(f"The nodes' python must be {artifact.python}, with PyFlink, {needs}.")]


def _string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)

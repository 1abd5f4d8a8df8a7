"""Recipes whose driver runs in the cluster."""

import json
import re
import shlex

import yaml

from flinkenv_core.errors import UsageError
from flinkenv_packager.artifact import flink_options
from flinkenv_packager.artifact.aws import require_runtime
from flinkenv_packager.artifact.formats import Format
from flinkenv_packager.artifact.image_names import official_image
from flinkenv_packager.artifact.manifest import AWS_PROPERTY_GROUP
from flinkenv_packager.artifact.model import Artifact
from flinkenv_packager.cluster.jobs import PYTHON_DRIVER, plain_name
from flinkenv_packager.recipes.parts import (
    Deployment,
    command_line,
    comment,
    local_options,
)

_USER_FILES = "/opt/flink/usrlib"
_SHIPPED = "shipfiles"


def yarn(deployment: Deployment) -> str:
    artifact = deployment.artifact
    job = deployment.job
    module = re.sub(r"\W", "_", job.stem, flags=re.ASCII)
    copies = {f"{module}.py": job.absolute()}
    if artifact.format is Format.VENV:
        options = local_options(artifact)
    else:
        copies[plain_name(artifact.path)] = artifact.path
        options = flink_options.stored_options(artifact, f"{_SHIPPED}/{plain_name(artifact.path)}")
    flags, _ = flink_options.as_command_line(options, artifact.release)
    flags += [("-pyfs", f"{_SHIPPED}/{module}.py"), ("-pym", module)]
    start = f'{_application(artifact)} -t yarn-application -Dyarn.ship-files="$PWD/{_SHIPPED}"'
    copy = [shlex.join(["cp", str(path), f"{_SHIPPED}/{n}"]) for n, path in copies.items()]
    return "\n".join([f"mkdir -p {_SHIPPED}", *copy, command_line(start, flags)])


def kubernetes(deployment: Deployment) -> str:
    artifact = deployment.artifact
    notes, options, entry = _in_pod(deployment)
    image_key = "kubernetes.container.image" + (".ref" if artifact.release.at_least("1.17") else "")
    settings = {"kubernetes.cluster-id": deployment.name, image_key: deployment.image, **options}
    flags = [*((f"-D{key}={value}",) for key, value in settings.items()), entry]
    start = f"{_application(artifact)} -t kubernetes-application"
    return "\n".join([*notes, command_line(start, flags)])


def operator(deployment: Deployment) -> str:
    release = deployment.artifact.release
    notes, options, entry = _in_pod(deployment)
    jar = f"flink-python{'' if release.at_least('1.16') else '_2.12'}-{release.version}.jar"
    spec = {
        "image": deployment.image,
        "flinkVersion": "v" + release.line.replace(".", "_"),
        "serviceAccount": "flink",
        "flinkConfiguration": {"taskmanager.numberOfTaskSlots": "1", **options},
        **{r: {"resource": {"memory": "2048m", "cpu": 1}} for r in ("jobManager", "taskManager")},
        "job": {
            "jarURI": f"local:///opt/flink/opt/{jar}",
            "entryClass": PYTHON_DRIVER,
            "args": list(entry),
            "parallelism": 1,
            "upgradeMode": "stateless",
        },
    }
    document = {
        "apiVersion": "flink.apache.org/v1beta1",
        "kind": "FlinkDeployment",
        "metadata": {"name": deployment.name},
        "spec": spec,
    }
    return "\n".join([*notes, yaml.safe_dump(document, sort_keys=False).rstrip()])


def aws(deployment: Deployment) -> str:
    artifact = deployment.artifact
    assert artifact.manifest
    require_runtime(artifact.release.version, artifact.python)
    properties = dict(artifact.manifest.runtime_properties)
    location = {"BucketARN": "arn:aws:s3:::BUCKET", "FileKey": artifact.path.name}
    request = {
        "ApplicationName": plain_name(artifact.path.with_suffix("")).replace("+", "_")[:128],
        "RuntimeEnvironment": "FLINK-" + artifact.release.line.replace(".", "_"),
        "ServiceExecutionRole": "arn:aws:iam::ACCOUNT:role/ROLE",
        "ApplicationConfiguration": {
            "ApplicationCodeConfiguration": {
                "CodeContentType": "ZIPFILE",
                "CodeContent": {"S3ContentLocation": location},
            },
            "EnvironmentProperties": {
                "PropertyGroups": [
                    {"PropertyGroupId": AWS_PROPERTY_GROUP, "PropertyMap": properties}
                ]
            },
        },
    }
    return "\n".join(
        [
            comment("Fill in BUCKET, ACCOUNT and ROLE."),
            shlex.join(["aws", "s3", "cp", artifact.location, "s3://BUCKET/"]),
            "aws kinesisanalyticsv2 create-application --cli-input-json "
            + shlex.quote(json.dumps(request, indent=2)),
        ]
    )


def docker_run(deployment: Deployment) -> str:
    notes, _, entry = _in_pod(deployment)
    name = deployment.name
    image = shlex.quote(deployment.image)
    common = f"--rm --network {name} --env JOB_MANAGER_RPC_ADDRESS={name}-jobmanager"
    return "\n".join(
        [
            *notes,
            f"docker network create {name}",
            f"docker run --detach --name {name}-taskmanager {common} \\\n  {image} taskmanager",
            f"docker run --name {name}-jobmanager {common} \\\n"
            f"  {image} standalone-job --job-classname {PYTHON_DRIVER} {shlex.join(entry)}",
        ]
    )


def _in_pod(deployment: Deployment) -> tuple[list[str], dict[str, str], tuple[str, str]]:
    """What the image must hold, the Python options, and the flag that names the job."""
    artifact = deployment.artifact
    job = deployment.job
    if artifact.format is Format.IMAGE:
        missing = f"The image has no module {job.stem}: build it with --include {job}"
        return [] if job.stem in artifact.modules else [comment(missing)], {}, ("-pym", job.stem)
    archive, script = (f"{_USER_FILES}/{plain_name(path)}" for path in (artifact.path, job))
    notes = [
        f"The driver runs in a pod, so the image {deployment.image} must hold both files:",
        f"  FROM {official_image(artifact.release)}",
        f"  COPY {json.dumps([artifact.path.name, archive])}",
        f"  COPY {json.dumps([job.name, script])}",
        "An image from `flinkenv build --format image` starts sooner, with nothing to unpack.",
    ]
    if not flink_options.client_unpacks(artifact.release):
        raise UsageError(
            f"The driver of Flink {artifact.release.version} cannot run from an archive.",
            "Build with --format image.",
        )
    return (
        list(map(comment, notes)),
        flink_options.stored_options(artifact, archive),
        ("-py", script),
    )


def _application(artifact: Artifact) -> str:
    return "flink run" if artifact.release.at_least("2.0") else "flink run-application"

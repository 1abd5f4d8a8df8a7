from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from flinkenv.cli import options, output
from flinkenv_core.facts import settings
from flinkenv_core.system import cache
from flinkenv_packager.verify.verify import DEFAULT_TIMEOUT, verify


def command(
    artifact: Annotated[
        str, Argument(metavar="ARTIFACT", help="An archive, a folder, or an image as NAME:TAG.")
    ],
    job: Annotated[
        Path | None, Option("--job", metavar="FILE", help="Also run your own job, to its end.")
    ] = None,
    docker: Annotated[
        bool, Option("--docker", help="Run in containers with no Python and no route out.")
    ] = False,
    base_image: Annotated[
        str,
        Option(
            "--base-image",
            metavar="IMAGE",
            help="Any glibc image, for --docker. Default: the official Flink image.",
        ),
    ] = "",
    cluster: Annotated[
        str, Option("--cluster", metavar="HOST:PORT", help="Run on your own session cluster.")
    ] = "",
    imports: Annotated[
        list[str] | None,
        Option("--import", metavar="MODULE", help="Also import this in the worker. Repeatable."),
    ] = None,
    skip_import: options.SkipImport = None,
    java: Annotated[str, Option("--java", metavar="N", help="Java: 8, 11, 17 or 21.")] = "",
    timeout: Annotated[
        int | None,
        Option("--timeout", metavar="SECONDS", help=f"For each job. Default: {DEFAULT_TIMEOUT}."),
    ] = None,
    json: options.Json = False,
) -> None:
    """Run real Flink jobs from a finished artifact.

    The worker proves that its interpreter, standard library and packages are the artifact's own.
    By default the cluster is a JobManager and a TaskManager on this machine's loopback.

    \b
    Examples:
      flinkenv verify env.zip
      flinkenv verify env.zip --job my_job.py
      flinkenv verify env.zip --docker --base-image rockylinux:8
      flinkenv verify env.zip --cluster flink.internal:8081
      flinkenv verify my-flink-job:1
    """
    stored = settings.load()
    result = verify(
        artifact,
        job=job,
        docker=docker,
        base_image=base_image or (stored.base_image if docker and Path(artifact).exists() else ""),
        cluster=cluster,
        imports=imports or (),
        skip_import=skip_import or stored.skip_import,
        java=java,
        timeout=stored.timeout or DEFAULT_TIMEOUT if timeout is None else timeout,
    )
    if result.mode != "docker":
        cache.keep_within_limit()
    if json:
        output.answer_json({"artifact": artifact, "verified": True, **asdict(result)})
        return
    output.answer(f"Verified {artifact} on {result.ran_on} ({result.mode}).")
    output.answer("  worker  " + ", ".join(f"{n} {v}" for n, v in sorted(result.versions.items())))
    output.answer(f"  jobs    {'; '.join(result.jobs)}")
    output.answer(f"  time    {result.seconds} s from submitting the smoke job to its result")
    if result.output:
        output.answer(f"\n{result.output}")

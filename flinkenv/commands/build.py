"""`flinkenv build`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from flinkenv import output
from flinkenv.options import Json, SkipImport
from flinkenv_matrix import settings
from flinkenv_matrix.errors import UsageError
from flinkenv_matrix.settings import Settings

if TYPE_CHECKING:
    from flinkenv_packager.build import Built

_LARGEST = 8


def command(
    out: Annotated[
        str, Option("--output", "-o", metavar="OUT", help="The file, folder or image tag.")
    ],
    requirements: Annotated[
        list[str] | None,
        Argument(metavar="[REQUIREMENT]...", help="As pip takes them; also wheels and folders."),
    ] = None,
    files: Annotated[
        list[Path] | None,
        Option(
            "--requirement",
            "-r",
            metavar="FILE",
            help="requirements.txt, pyproject.toml, environment.yml or pylock.toml.",
        ),
    ] = None,
    extras: Annotated[
        list[str] | None, Option("--extra", metavar="NAME", help="An extra or group of that file.")
    ] = None,
    flink: Annotated[
        str, Option(metavar="V", help="The cluster's Flink; 1.20 is its newest patch.")
    ] = "",
    python: Annotated[str, Option(metavar="V", help="Default: the newest that fits.")] = "",
    format_: Annotated[
        str,
        Option(
            "--format",
            metavar="NAME",
            help="zip, tar.gz, venv, wheelhouse, aws or image. Default: by OUT.",
        ),
    ] = "",
    glibc: Annotated[
        str, Option(metavar="V", help="The nodes' oldest: 2.17 for CentOS 7. Default: 2.28.")
    ] = "",
    machine: Annotated[str, Option(metavar="CPU", help="The nodes' CPU, as `uname -m`.")] = "",
    include: Annotated[
        list[Path] | None, Option(metavar="PATH", help="Your own module, package or src folder.")
    ] = None,
    lock: Annotated[
        Path | None, Option(metavar="FILE", help="Build from this lock; write it if it is new.")
    ] = None,
    allow_undeclared: Annotated[
        bool, Option("--allow-undeclared", help="Let your pins pass other packages' caps.")
    ] = False,
    slim: Annotated[
        list[str] | None,
        Option(metavar="CUT", help="Leave out tests, examples, stubs, sources or arrow-flight."),
    ] = None,
    exclude: Annotated[
        list[str] | None, Option(metavar="GLOB", help="Leave out these paths of site-packages.")
    ] = None,
    assume: Annotated[
        list[str] | None,
        Option(
            metavar="FACT",
            help="A library that every node has, utf8-locale, shared-storage or public-addresses.",
        ),
    ] = None,
    skip_import: SkipImport = None,
    job: Annotated[
        Path | None, Option(metavar="FILE", help="Verify with this job too. For aws: ship it.")
    ] = None,
    jar: Annotated[Path | None, Option(metavar="FILE", help="For aws: the connector jar.")] = None,
    pylock: Annotated[Path | None, Option(metavar="FILE", help="Also write a pylock.toml.")] = None,
    sbom: Annotated[
        Path | None, Option(metavar="FILE", help="Also write a CycloneDX bill of materials.")
    ] = None,
    no_verify: Annotated[bool, Option("--no-verify", help="Run no Flink job from it.")] = False,
    jobs: Annotated[int, Option(metavar="N", min=0, help="Threads. Default: one a core.")] = 0,
    cluster: Annotated[
        str, Option(metavar="HOST:PORT", help="Take the Flink version from this cluster.")
    ] = "",
    base_image: Annotated[
        str, Option(metavar="IMAGE", help="For an image. Default: the official Flink image.")
    ] = "",
    context: Annotated[
        Path | None, Option(metavar="DIR", help="For an image: keep its build context here.")
    ] = None,
    in_container: Annotated[
        bool, Option("--in-container", help="Build in Docker, as on macOS and Windows.")
    ] = False,
    timeout: Annotated[
        int, Option(metavar="SECONDS", min=0, help="For each verifying job. Default: 600.")
    ] = 0,
    as_json: Json = False,
) -> None:
    """Resolve, lock, build, audit and verify one artifact.

    \b
    Examples:
      flinkenv build --flink 1.20 --python 3.11 -r requirements.txt -o env.zip
      flinkenv build --flink 2.3 scikit-learn --include src/orders -o env.tar.gz
      flinkenv build --lock env.zip.lock.json -o env.zip
      flinkenv build --flink 1.20 -r requirements.txt --format aws --job main.py -o app.zip
      flinkenv build --flink 1.20 -r requirements.txt --format image -o my-flink-job:1
    """
    from flinkenv_packager.build import build
    from flinkenv_packager.request import request

    project = settings.load()
    timeout = timeout or project.timeout
    if lock and lock.exists():  # The lock holds what the settings asked for.
        project = Settings(format=project.format, base_image=project.base_image)
    if not (requirements or files):
        requirements = list(project.requirements)
        files = [project.root / name for name in project.requirement_files]
    by_suffix = out.lower().endswith((".zip", ".tar.gz", ".tgz")) and project.format != "aws"
    format_ = format_ or ("" if by_suffix else project.format)
    built = build(
        request(
            out,
            requirements or (),
            requirement_files=files or (),
            extras=extras or (),
            flink=flink or ("" if cluster else _single("flink", project.flink)),
            python=python or _single("python", project.python),
            format=format_,
            glibc=glibc or project.glibc,
            machine=machine,
            allow_undeclared=allow_undeclared or project.allow_undeclared,
            lock=lock,
            include=include or [project.root / name for name in project.include],
            exclude=exclude or project.exclude,
            slim=slim or project.slim,
            assume=assume or project.assume,
            skip_import=skip_import or project.skip_import,
            job=job,
            jar=jar,
            pylock=pylock,
            sbom=sbom,
            verify=not no_verify,
            jobs=jobs,
            cluster=cluster,
            base_image=base_image or (project.base_image if format_ == "image" else ""),
            context=context,
            in_container=in_container,
            timeout=timeout,
        )
    )
    if as_json:
        output.answer_json(_document(built))
    else:
        _show(built)


def _single(name: str, values: tuple[str, ...]) -> str:
    if len(values) > 1:
        raise UsageError(
            f"[tool.flinkenv] lists {name} {', '.join(values)}, and an artifact is for one.",
            f"Choose it with --{name}.",
        )
    return values[0] if values else ""


def _document(built: "Built") -> dict[str, object]:
    described = built.manifest
    return {
        "artifact": built.artifact,
        "format": "image" if built.image else described.format,
        "sha256": built.sha256,
        "bytes": built.bytes,
        "verified": built.verified,
        "lock": built.lock_file,
        "flink": described.flink,
        "python": described.python,
        "glibc": described.glibc,
        "packages": built.packages,
        "modules": described.modules,
        "included": sorted(built.included.files),
        "left_out": built.included.left_out,
        "repairs": [asdict(repair) for repair in built.lock.repairs],
        "undeclared": built.lock.undeclared,
        "runtime_properties": described.runtime_properties,
        "sizes": built.sizes,
        "image": built.image and asdict(built.image),
        "verification": built.verification and asdict(built.verification),
    }


def _show(built: "Built") -> None:
    from flinkenv_packager import recipes

    described, sizes = built.manifest, [item for item in built.sizes.items() if item[1]]
    state = "verified" if built.verified else "not verified"
    if built.image:
        output.answer(recipes.image_usage(built.image, described, state, built.lock_file))
        return
    output.answer(f"{built.artifact}: {built.bytes / 1e6:.1f} MB, {state}")
    output.answer(f"Flink {described.flink}, Python {described.python}, glibc {described.glibc}")
    output.answer(f"sha256 {built.sha256}\nlock   {built.lock_file}\n")
    if rest := sizes[_LARGEST + 1 :] and sizes[_LARGEST:]:
        sizes[_LARGEST:] = [(f"{len(rest)} more", sum(size for _, size in rest))]
    for name, size in sizes:
        version = built.packages.get(name, "")
        output.answer(f"{size / 1e6:8.1f} MB {size / built.bytes:4.0%}  {name} {version}".rstrip())
    if described.modules:
        output.answer(f"\nUDFs can import {', '.join(described.modules)}.")
    job = built.lock.contents.job
    if job and built.verification and built.verification.output:
        output.answer(f"\n{job.name} printed:\n\n{built.verification.output}")
    output.answer(f"\n{recipes.usage(built.artifact, described, job)}")

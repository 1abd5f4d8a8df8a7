"""`flinkenv build`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from flinkenv.cli import input_options as shared
from flinkenv.cli import output
from flinkenv.cli.options import Json, SkipImport
from flinkenv_core.facts import settings
from flinkenv_core.facts.settings import Settings
from flinkenv_packager.build.flags import BuildFlags
lazy from flinkenv_packager import recipes
lazy from flinkenv_packager.build.dispatch import build
lazy from flinkenv_packager.build.pipeline import Built

_LARGEST = 8


def command(
    out: Annotated[
        str, Option("--output", "-o", metavar="OUT", help="The file, folder or image tag.")
    ],
    requirements: shared.Requirements = None,
    requirement_files: shared.Files = None,
    extras: shared.Extras = None,
    replace: shared.Replace = None,
    flink: shared.Flink = "",
    python: shared.Python = "",
    cluster: shared.Cluster = "",
    format: shared.Format = "",
    glibc: shared.Glibc = "",
    machine: shared.Machine = "",
    torch: shared.Torch = "",
    allow_undeclared: shared.AllowUndeclared = False,
    upgrade: shared.Upgrade = False,
    upgrade_package: shared.UpgradePackage = None,
    include: shared.Include = None,
    slim: shared.Slim = None,
    exclude: shared.Exclude = None,
    assume: shared.Assume = None,
    skip_import: SkipImport = None,
    job: shared.Job = None,
    jar: shared.Jar = None,
    jobs: shared.Jobs = 0,
    in_container: shared.InContainer = False,
    lock: Annotated[
        Path | None, Option(metavar="FILE", help="Build from this lock; write it if it is new.")
    ] = None,
    pylock: Annotated[Path | None, Option(metavar="FILE", help="Also write a pylock.toml.")] = None,
    sbom: Annotated[
        Path | None, Option(metavar="FILE", help="Also write a CycloneDX bill of materials.")
    ] = None,
    no_verify: Annotated[bool, Option("--no-verify", help="Run no Flink job from it.")] = False,
    base_image: Annotated[
        str, Option(metavar="IMAGE", help="For an image. Default: the official Flink image.")
    ] = "",
    context: Annotated[
        Path | None, Option(metavar="DIR", help="For an image: keep its build context here.")
    ] = None,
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
    arguments = dict(locals())
    del arguments["out"], arguments["no_verify"], arguments["as_json"]
    project = settings.load()
    arguments["timeout"] = timeout or project.timeout
    by_suffix = out.lower().endswith((".zip", ".tar.gz", ".tgz")) and project.format != "aws"
    arguments["format"] = format or ("" if by_suffix else project.format)
    if arguments["format"] == "image":
        arguments["base_image"] = base_image or project.base_image
    if lock and lock.exists():  # The lock holds what the settings asked for.
        project = Settings()
    flags = shared.over_settings(arguments | {"output": out}, project)
    built = build(BuildFlags(**flags, verify=not no_verify))
    if as_json:
        output.answer_json(_document(built))
    else:
        _show(built)


def _document(built: Built) -> dict[str, object]:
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


def _show(built: Built) -> None:
    described = built.manifest
    sizes = [item for item in built.sizes.items() if item[1]]
    state = "verified" if built.verified else "not verified"
    if built.image:
        output.answer(recipes.image_usage(built.image, described, state, built.lock_file))
        return
    output.answer(f"{built.artifact}: {built.bytes / 1e6:.1f} MB, {state}")
    output.answer(f"Flink {described.flink}, Python {described.python}, glibc {described.glibc}")
    output.answer(f"sha256 {built.sha256}\nlock   {built.lock_file}\n")
    rest = sizes[_LARGEST:]
    if len(rest) > 1:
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

"""`flinkenv lock`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from flinkenv.cli import input_options as shared
from flinkenv.cli import output
from flinkenv.cli.options import Json, SkipImport
from flinkenv_core.facts import settings
from flinkenv_packager.build.flags import LockFlags
lazy from flinkenv_packager.build.lock_only import lock


def command(
    out: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The lock.")],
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
    check: Annotated[
        bool, Option("--check", help="Write nothing; exit with 1 if the lock is stale or missing.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Resolve without building. An existing lock keeps its pins unless they must move.

    \b
    Examples:
      flinkenv lock --flink 1.20 -r . -o env.lock.json
      flinkenv lock --check -o env.lock.json
      flinkenv lock --upgrade-package scikit-learn -o env.lock.json
    """
    arguments = dict(locals())
    del arguments["out"], arguments["as_json"]
    project = settings.load()
    arguments["format"] = format or project.format
    locked = lock(LockFlags(**shared.over_settings(arguments | {"output": out}, project)))
    made = locked.lock
    if as_json:
        output.answer_json(
            {
                "lock": locked.lock_file,
                "flink": made.flink,
                "python": made.python,
                "glibc": made.glibc,
                "packages": locked.packages,
                "repairs": [asdict(repair) for repair in made.repairs],
                "undeclared": made.undeclared,
                "changes": [asdict(change) for change in locked.changes],
            }
        )
        return
    state = " is current" if check else ""
    output.answer(
        f"{out}{state}: {len(made.pins)} packages, Flink {made.flink}, Python {made.python}"
    )
    for change in locked.changes:
        output.answer(f"  {change.name}: {change.before or '(none)'} -> {change.after or '(none)'}")

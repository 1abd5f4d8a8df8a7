"""The options that `build` and `lock` share, and the settings that stand in for them."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from flinkenv_core.errors import UsageError
from flinkenv_core.facts.settings import Settings

Requirements = Annotated[
    list[str] | None,
    Argument(metavar="[REQUIREMENT]...", help="As pip takes them; also wheels and folders."),
]
Files = Annotated[
    list[Path] | None,
    Option(
        "--requirement",
        "-r",
        metavar="PATH",
        help="A project's folder, or its dependency file, lock or Dockerfile.",
    ),
]
Extras = Annotated[
    list[str] | None, Option("--extra", metavar="NAME", help="An extra or group of that project.")
]
Replace = Annotated[
    list[str] | None, Option(metavar="REQUIREMENT", help="Use this, whatever the files ask for.")
]
Flink = Annotated[str, Option(metavar="V", help="The cluster's Flink; 1.20 is its newest patch.")]
Python = Annotated[str, Option(metavar="V", help="Default: the newest that fits.")]
Cluster = Annotated[
    str, Option(metavar="HOST:PORT", help="Take the Flink version from this cluster.")
]
Format = Annotated[str, Option(metavar="NAME", help="zip, tar.gz, venv, wheelhouse, aws or image.")]
Glibc = Annotated[
    str, Option(metavar="V", help="The nodes' oldest: 2.17 for CentOS 7. Default: 2.28.")
]
Machine = Annotated[str, Option(metavar="CPU", help="The nodes' CPU, as `uname -m`.")]
Torch = Annotated[
    str, Option(metavar="BUILD", help="PyTorch's build, from its own index: cpu, or such as cu126.")
]
AllowUndeclared = Annotated[
    bool, Option("--allow-undeclared", help="Let your pins pass other packages' caps.")
]
Upgrade = Annotated[bool, Option("--upgrade", help="Keep no pin of the existing lock.")]
UpgradePackage = Annotated[
    list[str] | None, Option(metavar="NAME", help="Move this package, or python, and no other.")
]
Include = Annotated[
    list[Path] | None, Option(metavar="PATH", help="Your own module, package or src folder.")
]
Slim = Annotated[
    list[str] | None,
    Option(metavar="CUT", help="Leave out tests, examples, stubs, sources or arrow-flight."),
]
Exclude = Annotated[
    list[str] | None, Option(metavar="GLOB", help="Leave out these paths of site-packages.")
]
Assume = Annotated[
    list[str] | None,
    Option(
        metavar="FACT",
        help="A library that every node has, utf8-locale, shared-storage or public-addresses.",
    ),
]
Job = Annotated[
    Path | None, Option(metavar="FILE", help="Verify with this job too. For aws: ship it.")
]
Jar = Annotated[Path | None, Option(metavar="FILE", help="For aws: the connector jar.")]
Jobs = Annotated[int, Option(metavar="N", min=0, help="Threads; 0 is one a core, at most 8.")]
InContainer = Annotated[
    bool, Option("--in-container", help="Work in Docker, as on macOS and Windows.")
]

_FROM_SETTINGS = ("glibc", "torch", "allow_undeclared", "exclude", "slim", "assume", "skip_import")


def over_settings(arguments: dict[str, Any], project: Settings) -> dict[str, Any]:
    """The flags that were given, and `[tool.flinkenv]` for those that were not."""
    given = {name: value for name, value in arguments.items() if value}
    flags: dict[str, Any] = {name: getattr(project, name) for name in _FROM_SETTINGS}
    flags["include"] = [project.root / name for name in project.include]
    if not given.keys() & {"requirements", "requirement_files"}:
        flags["requirements"] = project.requirements
        flags["requirement_files"] = [project.root / name for name in project.requirement_files]
    if not given.keys() & {"flink", "cluster"}:
        flags["flink"] = _single("flink", project.flink)
    if "python" not in given:
        flags["python"] = _single("python", project.python)
    return flags | given | {"output": arguments["output"]}


def _single(name: str, values: tuple[str, ...]) -> str:
    if len(values) > 1:
        raise UsageError(
            f"[tool.flinkenv] lists {name} {', '.join(values)}, and an artifact is for one.",
            f"Choose it with --{name}.",
        )
    return values[0] if values else ""

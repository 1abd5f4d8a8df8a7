"""Runs uv with a project's index settings, and tells the machine's faults from real answers."""

import html
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomli_w
from packaging.requirements import Requirement
from uv import find_uv_bin

from flinkenv_core.errors import UsageError
from flinkenv_core.faults import blame
from flinkenv_core.install.conda import Interpreter
from flinkenv_core.install.index_settings import DEFAULTS, FILES_INDEX, USERS_DEFAULT, IndexSettings
from flinkenv_core.install.markers import name_of
from flinkenv_core.system import process
from flinkenv_core.system.redact import hosts_only
from flinkenv_core.system.resources import read_table

# Building these takes many minutes and a tool chain, and proves nothing about their wheels.
WHEELS_ONLY = ("apache-beam", "apache-flink", "grpcio", "numpy", "pandas", "pemja", "pyarrow")

# Found at import, since the sysconfig module that it asks is not safe to start from threads.
_UV = find_uv_bin()
# These would swap packages behind a cell's back.
_IGNORED_UV_SETTINGS = ("UV_CONSTRAINT", "UV_OVERRIDE", "UV_EXCLUDE", "UV_COMPILE_BYTECODE")


def run(
    arguments: process.Command,
    *,
    cwd: Path,
    settings: IndexSettings = DEFAULTS,
    env: Mapping[str, str] | None = None,
) -> process.Finished:
    """A failure that is returned is uv's answer; the network's or the disk's is raised."""
    settings.refuse_unreadable_addresses()
    variables = process.clean_environment(**settings.environment() | dict(env or {}))
    for name in _IGNORED_UV_SETTINGS:
        variables.pop(name, None)
    options = ["--no-progress", "--color=never", "--no-python-downloads"]
    done = run_installer([_UV, *options, *arguments], env=variables | {"UV_NO_WRAP": "1"}, cwd=cwd)
    if not done.ok and "Failed to parse: `uv.toml`" in done.output:
        reason = done.output.strip().rpartition("\n")[2].strip()
        raise UsageError(f"uv refuses one of the project's settings: {reason}", "Correct it.")
    return done


def run_installer(
    command: process.Command, *, env: Mapping[str, str] | None = None, cwd: Path | None = None
) -> process.Finished:
    """Runs uv or pip. Of the addresses in its output, only the hosts are kept."""
    done = process.run(command, env=env, cwd=cwd)
    done = replace(done, output=hosts_only(done.output))
    if not done.ok:
        blame.cause_of(done, {}, is_installer=True)
    return done


def write_settings(work: Path, settings: IndexSettings, **more: list[Any]) -> dict[str, Any]:
    """For a run in `work`. Each of `more` adds to a list of uv's settings."""
    table = dict(settings.table)
    own = read_table(Path(__file__).with_name("uv-settings.toml"))
    for key, items in [*own.items(), *more.items()]:
        key = key.replace("_", "-")
        table[key] = [*table.get(key, ()), *items]
    indexes = [
        {**index, "url": default_index(work)} if index["url"] == USERS_DEFAULT else index
        for index in settings.indexes
    ]
    if settings.files:
        links = "".join(f'<a href="{html.escape(url)}">file</a>\n' for url in settings.files)
        (work / "files.html").write_text(links, encoding="utf-8")
        page = {"name": FILES_INDEX, "url": (work / "files.html").as_uri(), "format": "flat"}
        indexes.append(page | {"explicit": True})
    table["index"] = indexes
    (work / "uv.toml").write_text(tomli_w.dumps(table), encoding="utf-8")
    return table


def write_request(
    work: Path, lines: Sequence[str], settings: IndexSettings, **more: list[Any]
) -> list[str]:
    """The files to give `uv pip compile`. Only a pyproject.toml can bind a package to an index."""
    indexes = write_settings(work, settings, **more)["index"]

    def is_bound(line: object) -> bool:
        if not (settings.bound and isinstance(line, str)) or line.startswith("-"):
            return False
        wanted = Requirement(line)
        return not wanted.url and name_of(wanted) in settings.bound

    # Outside `uv lock`, an override takes its package off its index, and onto the public one.
    if overridden := list(filter(is_bound, settings.table.get("override-dependencies", ()))):
        raise UsageError(
            f"The override {overridden[0]} is of a package that is bound to an index.",
            "Remove the override, or remove the source and let the index serve every package.",
        )
    free = "".join(f"{line}\n" for line in lines if not is_bound(line))
    (work / "requirements.in").write_text(free, encoding="utf-8")
    if not (bound := list(filter(is_bound, lines))):
        return ["requirements.in"]
    sources = {name: source for name, source in settings.bound.items() if "*" not in name}
    project = {
        "project": {"name": "the-project", "version": "0", "dependencies": bound},
        "tool": {"uv": {"sources": sources, "index": indexes}},
    }
    (work / "pyproject.toml").write_text(tomli_w.dumps(project), encoding="utf-8")
    return ["requirements.in", "pyproject.toml"]


def default_index(work: Path, *, built_in: bool = False) -> str:
    """The address that uv asks when a project names none: the user's, or else its own."""
    (work / "nothing.in").write_text("")
    answer = work / "default-index.txt"
    arguments = ["pip", "compile", "nothing.in", "--emit-index-url", "--no-header", "--no-cache"]
    arguments += ["--quiet", f"--python={sys.executable}", f"--output-file={answer}"]
    if built_in:
        process.run([_UV, "--no-config", *arguments], env={}, cwd=work)
    else:
        run(arguments, cwd=work)
    return answer.read_text(encoding="utf-8").split()[1]


def target_options(python: Interpreter) -> list[str]:
    wheels_only = [f"--only-binary={name}" for name in WHEELS_ONLY]
    return [
        f"--python={python.executable}",
        f"--python-platform={python.platform.for_uv}",
        *wheels_only,
    ]

"""Assembles a virtual environment from cached distributions, in a fraction of a second."""

import contextlib
import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from flinkenv_core.install import distributions
from flinkenv_core.install.conda import Interpreter
from flinkenv_core.install.distributions import SCRIPT_HEADER, SITE, Distribution
from flinkenv_core.system.files import link_or_copy, walk_files


@dataclass(frozen=True)
class Environment:
    path: Path
    interpreter: Interpreter
    distributions: Sequence[Distribution]
    owners: Mapping[str, Distribution]

    @property
    def python(self) -> Path:
        return self.path / "bin" / "python"

    @property
    def site_packages(self) -> Path:
        return self.path / f"lib/python{self.interpreter.minor}/site-packages"


def assemble(
    path: Path,
    interpreter: Interpreter,
    members: Sequence[Distribution],
    place: Callable[[str, str], object] = link_or_copy,
) -> Environment:
    """Files are hard links into the cache, unless `place` copies them."""
    environment = Environment(path, interpreter, members, distributions.merge(members))
    _create_venv(environment)
    site = f"{environment.site_packages}/"
    made: set[str] = set()

    def put(source: str, target: str) -> None:
        folder = target.rpartition("/")[0]
        if folder not in made:
            os.makedirs(folder, exist_ok=True)
            made.add(folder)
        place(source, target)

    roots = {member.pin.name: str(member.root) for member in members}
    for name, owner in environment.owners.items():
        source = f"{roots[owner.pin.name]}/{name}"
        if name.startswith(SITE):
            put(source, site + name[len(SITE) :])
        elif not (name.startswith("bin/") and _write_script(environment, source, name)):
            put(source, f"{path}/{name}")
    for member in members:
        bytecode = _bytecode_folder(member, interpreter)
        for name in walk_files(bytecode):
            with contextlib.suppress(FileExistsError):
                put(f"{bytecode}/{name}", site + name)
    return environment


def keep_bytecode(environment: Environment) -> None:
    """Hands what Python compiled here to the cache: compiling is most of a first import."""
    for folder, _, names in os.walk(environment.site_packages):
        if not folder.endswith("/__pycache__"):
            continue
        inside = os.path.relpath(folder, environment.site_packages)
        for name in names:
            source = os.path.join(os.path.dirname(inside), name.partition(".")[0] + ".py")
            owner = environment.owners.get(SITE + source)
            if owner and name.endswith(".pyc") and os.stat(f"{folder}/{name}").st_nlink == 1:
                kept = _bytecode_folder(owner, environment.interpreter) / inside
                kept.mkdir(parents=True, exist_ok=True)
                os.replace(f"{folder}/{name}", kept / name)


def _bytecode_folder(member: Distribution, interpreter: Interpreter) -> Path:
    return member.entry.path / f"bytecode-{interpreter.minor}"


def _create_venv(environment: Environment) -> None:
    base = environment.interpreter
    environment.site_packages.mkdir(parents=True)
    environment.python.parent.mkdir()
    environment.python.symlink_to(base.executable)
    for alias in ("python3", f"python{base.minor}"):
        environment.python.with_name(alias).symlink_to("python")
    (environment.path / "pyvenv.cfg").write_text(
        f"home = {base.executable.parent}\ninclude-system-site-packages = false\n"
        f"version = {base.version}\n",
        encoding="utf-8",
    )


def _write_script(environment: Environment, source: str, name: str) -> bool:
    with open(source, "rb") as script:
        if script.readline(len(SCRIPT_HEADER)) != SCRIPT_HEADER:
            return False
        # Read by sh and by Python alike; a plain #! line cannot hold a space.
        launcher = (
            f"#!/bin/sh\n'''exec' {shlex.quote(str(environment.python))} \"$0\" \"$@\"\n' '''\n"
        )
        (environment.path / name).write_bytes(os.fsencode(launcher) + script.read())
    (environment.path / name).chmod(0o755)
    return True

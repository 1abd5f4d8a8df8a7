"""Hash-based bytecode, which stays valid although Flink's extractor resets every file's time."""

import json
import posixpath
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from flinkenv_core.errors import FindingError, MachineError
from flinkenv_core.facts.versions import numbers
from flinkenv_core.flink import worker_checks
from flinkenv_core.install import venv
from flinkenv_core.install.conda import Interpreter
from flinkenv_core.install.distributions import Distribution
from flinkenv_core.install.resolver import JARS
from flinkenv_core.system import cache, process
from flinkenv_packager.assemble import includes, parts
from flinkenv_packager.assemble.derived import derive
from flinkenv_packager.assemble.fetched import Fetched, names_of
from flinkenv_packager.assemble.parts import Member, Part, for_each
from flinkenv_packager.assemble.tree import INTERPRETER, SCRIPTS

_TEST = re.compile(r"/(tests?|examples)/|_test\.py$")
_TIME_LIMIT = 1800


def for_workers(parts: Sequence[Part], fetched: Fetched, threads: int) -> list[Part]:
    """Of Flink's own packages, what a worker imports. Of the user's, any module may be."""
    python = fetched.plan.python
    if numbers(python.minor) < (3, 7):  # Its bytecode cannot be checked by hash.
        return []
    runtime = [package for package in fetched.runtime if package.pin.name != JARS]
    imported = _imported_by_workers(python, runtime)
    traced = {INTERPRETER, *names_of(runtime)}

    def compile_part(part: Part) -> Part:
        return _compiled(part, python, imported if part.name in traced else None)

    return for_each(compile_part, includes.in_pieces(parts), threads)


def _imported_by_workers(python: Interpreter, runtime: Sequence[Distribution]) -> set[str]:
    """Paths under a prefix, found by importing PyFlink with its own dependencies alone."""

    def trace(_: Path) -> list[str]:
        with cache.scratch() as work:
            plain = venv.assemble(work / "env", python, runtime)
            _run(plain.python, "trace_imports.py", work, work / "files.json")
            files = json.loads((work / "files.json").read_bytes())
        marker = f"lib/python{python.minor}/"
        return sorted({marker + file.rpartition(marker)[2] for file in files if marker in file})

    script = (SCRIPTS / "trace_imports.py").read_text(encoding="utf-8")
    key = (script, python.pins, sorted(member.entry.path.name for member in runtime))
    return set(derive("imports", key, trace)[1])


def _compiled(part: Part, python: Interpreter, only: Collection[str] | None) -> Part:
    """Bytecode for the modules in `only`, or for all of the part's but its tests.

    A package's file that does not compile is a template, or code for another Python.
    """

    def is_wanted(member: Member) -> bool:
        return not _TEST.search(member.path) if only is None else member.path in only

    # All of the user's own are compiled, in the run that `require_compilable` has made already.
    sources = [m for m in _sources(part) if part.name == includes.NAME or is_wanted(m)]
    if not sources:
        return Part(part.name, ())
    entry, files, _ = _compile(sources, python)
    made = [
        Member(_cache_path(sources[int(n)].path, python), size, sha256, source=f"{entry.path}/{n}")
        for n, size, sha256 in files
        if is_wanted(sources[int(n)])
    ]
    shipped = {member.path for member in part.members}
    return Part(part.name, tuple(m for m in made if m.path not in shipped), leases=(entry,))


def require_compilable(own: Part, python: Interpreter) -> None:
    errors = _compile(sources, python)[2] if (sources := _sources(own)) else {}
    if errors:
        path, error = next(iter(errors.items()))
        cause, fix = worker_checks.uncompilable(path.rpartition("site-packages/")[2], error)
        raise FindingError(cause, fix, id="syntax-error")


def _sources(part: Part) -> list[Member]:
    return [m for m in part.members if m.path.endswith(".py") and isinstance(m.source, str)]


def _compile(
    sources: Sequence[Member], python: Interpreter
) -> tuple[cache.Entry, list[tuple[str, int, str]], dict[str, str]]:
    """The entry with the bytecode; each file's number, size and hash; and the errors by path."""

    def compile_all(folder: Path) -> object:
        with cache.scratch() as work:
            (work / "modules.json").write_text(json.dumps([(m.source, m.path) for m in sources]))
            _run(python.executable, "compile_modules.py", work, work / "modules.json", folder)
        numbered = sorted(folder.glob("[0-9]*"), key=lambda file: int(file.name))
        errors = json.loads((folder / "errors.json").read_bytes())
        return [parts.of_file(file.name, file)[:3] for file in numbered], errors

    key = (python.pins, Part("", tuple(sources)).key)
    entry, (files, errors) = derive("bytecode", key, compile_all)
    return entry, files, errors


def _cache_path(source: str, python: Interpreter) -> str:
    folder, name = posixpath.split(source.removesuffix(".py"))
    return posixpath.join(folder, f"__pycache__/{name}.cpython-{python.minor.replace('.', '')}.pyc")


def _run(python: Path, script: str, work: Path, *arguments: Path) -> None:
    # None of the user's variables, which could change what is imported or how it is compiled.
    env = {"PYTHONHASHSEED": "0", "LC_ALL": "C.UTF-8", "HOME": str(work), "PATH": "/usr/bin:/bin"}
    env["PYTHONNODEBUGRANGES"] = "1"  # Column numbers are a sixth of the bytecode.
    command: process.Command = [python, "-s", "-B", "-Wignore", SCRIPTS / script, *arguments]
    done = process.run(command, env=env, cwd=work, timeout=_TIME_LIMIT)
    if not done.ok:
        raise MachineError(
            f"The target's Python stopped in {script} with code {done.returncode}: "
            f"{done.output.strip()[-300:]}",
            "Check the disk and the memory, then build again.",
            log=done.output,
        )

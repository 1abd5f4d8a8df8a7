"""A set that passed, as a constraints file and as the commands that install it."""

import re
import shlex
from collections.abc import Iterable

from flinkenv_core.errors import UsageError
from flinkenv_core.facts import pickles
from flinkenv_matrix.model.result import AXIS_PACKAGES, Result

_PIN = re.compile(r"[A-Za-z0-9][\w.-]*==\d[\w.!+]*", re.ASCII)


def file_name(result: Result) -> str:
    return f"flink-{result.flink}-py{result.python_minor}.txt"


def constraints(result: Result) -> str:
    """It holds no date, so that it changes only when a pin does."""
    lines = _pins(result, result.packages)
    place = f"Flink {result.flink} with Python {result.python_minor}"
    header = [
        f"These pins passed flinkenv's smoke job on {place}.",
        *([] if result.declared else ["They go past a declared range, so pip must not resolve:"]),
        install_from(result, "THIS_FILE"),
    ]
    return "".join(f"{line}\n" for line in [*(f"# {line}" for line in header), *lines])


def install_from(result: Result, file: str) -> str:
    """The command that installs exactly this set, given its constraints file."""
    if not result.declared:
        return _pip_install(result, "--no-deps", "-r", file)
    # A constraint bounds a package, and cannot add one.
    wanted = [f"apache-flink=={result.flink}", *_added(result)]
    return _pip_install(result, *wanted, "-c", file)


def install_main_pins(result: Result) -> str:
    """For a declared set, a command that needs no file. It leaves the lesser packages to pip."""
    names = ["apache-flink", *AXIS_PACKAGES, *_added(result)]
    return _pip_install(result, *_pins(result, names))


def install_steps(result: Result, *options: str) -> list[str]:
    """The commands that write this set's constraints file and install from it."""
    export = ["flinkenv", "constraints", *_selecting(result), *options]
    return [f"{shlex.join(export)} > pins.txt", install_from(result, "pins.txt")]


def build_command(result: Result, *extra: str) -> str:
    past = [] if result.declared else ["--allow-undeclared"]
    return shlex.join(["flinkenv", "build", *_selecting(result), *extra, *past, "-o", "env.zip"])


def _pip_install(result: Result, *arguments: str) -> str:
    if not pickles.runs_code_from_data(result.packages):
        return shlex.join(["pip", "install", *arguments])
    install = shlex.join(["pip", "install", *arguments, pickles.HOTFIX])
    return f"{install} && {pickles.ACTIVATE_HOTFIX}"


def _selecting(result: Result) -> list[str]:
    target = ["--flink", result.flink, "--python", result.python_minor]
    return [*target, *_pins(result, AXIS_PACKAGES)]


def _added(result: Result) -> list[str]:
    """The packages that only a repair brought in."""
    names = (re.split(r"[^\w.-]", repair)[0] for repair in result.repairs)
    return sorted({name for name in names if name in result.others})


def _pins(result: Result, names: Iterable[str]) -> list[str]:
    packages = result.packages
    pins = [f"{name}=={packages[name]}" for name in names if name in packages]
    # pip would obey anything else, such as an index option.
    for pin in pins:
        if not _PIN.fullmatch(pin):
            raise UsageError(
                f"A result for Flink {result.flink} holds {pin[:80]!r}, which is not a pin.",
                "Restore its file, or delete it and run its cells again.",
            )
    return pins

"""The user's package indexes: how uv is told of them, and which files they offer for a pin."""

import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from packaging.utils import parse_wheel_filename

from flinkenv_matrix import cache, process, uv
from flinkenv_matrix.conda import Interpreter
from flinkenv_matrix.errors import ConflictError, MachineError
from flinkenv_matrix.releases import numbers
from flinkenv_matrix.resolver import JARS, Pin
from flinkenv_packager.inputs.model import Index, with_variables

Package = Mapping[str, Any]  # An entry of pylock.toml's `packages`.

_VARIABLES = {
    "extra-index-url": ("UV_EXTRA_INDEX_URL", " "),
    "find-links": ("UV_FIND_LINKS", ","),
    "trusted-host": ("UV_INSECURE_HOST", " "),
}
_LEGACY_TAGS = {"manylinux1": "2_5", "manylinux2010": "2_12", "manylinux2014": "2_17"}


def variables(
    indexes: Iterable[Index], expand: Callable[[str], str] = with_variables
) -> dict[str, str]:
    """Credentials travel in the environment, where `ps` does not show them."""
    found: dict[str, str] = {}
    for option, value in sorted(dict.fromkeys(indexes), key=lambda i: i.option == "no-index"):
        value = expand(value)
        if option == "no-index":
            found |= {"UV_DEFAULT_INDEX": "file:///dev/null", "UV_EXTRA_INDEX_URL": ""}
        elif option == "index-url":
            found["UV_DEFAULT_INDEX"] = value
        else:
            name, separator = _VARIABLES[option]
            if option == "find-links" and "://" not in value:
                value = Path(value).absolute().as_uri()
            found[name] = f"{found[name]}{separator}{value}" if name in found else value
    return found


def run_uv(arguments: process.Command, cwd: Path, env: Mapping[str, str]) -> process.Finished:
    """From uv's cache alone if that is enough, which saves every round trip."""
    index = cache.entry("index", "uv", lambda _: None)
    arguments = [*arguments, f"--cache-dir={index.path}"]
    try:
        if (done := uv.run([*arguments, "--offline"], cwd=cwd, env=env)).ok:
            return done
    except MachineError:
        pass
    return uv.run(arguments, cwd=cwd, env=env)


def offered(pins: Sequence[Pin], python: Interpreter, env: Mapping[str, str]) -> list[Package]:
    """Each pin's files for all platforms, with addresses and hashes."""
    with cache.scratch() as work:
        lines = [Pin(pin.name, pin.version, direct=pin.direct).requirement for pin in pins]
        (work / "pins.in").write_text("\n".join(lines), encoding="utf-8")
        (work / "uv.toml").write_text(
            "".join(
                f'[[dependency-metadata]]\nname = "{pin.name}"\nversion = "{pin.version}"\n'
                for pin in pins
                if not pin.direct  # So that uv builds no source package to learn its metadata.
            )
        )
        arguments = ["pip", "compile", "pins.in", "--no-deps", "--universal", "--quiet"]
        arguments += ["--output-file=pylock.toml", f"--python={python.executable}"]
        done = run_uv([*arguments, f"--python-version={python.version}"], work, env)
        if not done.ok:
            raise ConflictError(
                f"The index lacks a pinned package: {' '.join(done.output.split())[-300:]}",
                "Check the index settings.",
                log=done.output,
            )
        packages: list[Package] = tomllib.loads((work / "pylock.toml").read_text("utf-8"))[
            "packages"
        ]
        return packages


def lacking_wheels(packages: Iterable[Package], minor: str, glibc: str, machine: str) -> list[str]:
    """The packages with compiled wheels, none of which suits the target."""
    return [
        package["name"]
        for package in packages
        if package.get("wheels")
        and package["name"] != JARS
        and not any(suits(wheel, minor, glibc, machine) for wheel in package["wheels"])
    ]


def suits(wheel: Mapping[str, Any], minor: str, glibc: str, machine: str) -> bool:
    name = wheel.get("name") or unquote(wheel.get("url") or wheel["path"]).rpartition("/")[2]
    for tag in parse_wheel_filename(name.partition("?")[0])[3]:
        family = tag.platform.removesuffix(f"_{machine}")
        needs = numbers(_LEGACY_TAGS.get(family, family))
        is_linux = family != tag.platform and family.startswith(("manylinux", "linux"))
        built_for, ours = numbers(f"3.{tag.interpreter[3:]}"), numbers(minor)
        later_too = tag.abi == "abi3" or tag.interpreter.startswith("py")
        if (tag.platform == "any" or (is_linux and needs <= numbers(glibc))) and (
            tag.interpreter.startswith(("cp3", "py3"))
            and (built_for == ours or (later_too and built_for < ours))
        ):
            return True
    return False

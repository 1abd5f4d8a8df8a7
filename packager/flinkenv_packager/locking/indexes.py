"""The user's package indexes: how uv is told of them, and which files they offer for a pin."""

import contextlib
import fnmatch
import functools
import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from packaging import tags
from packaging.utils import parse_wheel_filename

from flinkenv_core.errors import ConflictError, MachineError, UsageError
from flinkenv_core.facts.platform import Platform
from flinkenv_core.facts.versions import numbers
from flinkenv_core.install import uv
from flinkenv_core.install.conda import Interpreter
from flinkenv_core.install.index_settings import NO_INDEX, SEPARATORS, IndexSettings
from flinkenv_core.install.markers import holds
from flinkenv_core.install.resolver import JARS, Pin
from flinkenv_core.system import cache, process
from flinkenv_packager.inputs.model import Index, Inputs, with_variables

Package = Mapping[str, Any]  # An entry of pylock.toml's `packages`.

_VARIABLES = {
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "find-links": "UV_FIND_LINKS",
    "trusted-host": "UV_INSECURE_HOST",
}


def settings_of(
    inputs: Inputs, expand: Callable[[str], str] = with_variables, torch: str = ""
) -> IndexSettings:
    """`expand` fills in the variables of an address."""
    table: dict[str, Any] = {}
    for key, value in (item for part in inputs.uv_settings for item in part.items()):
        if isinstance(value, list):
            table[key] = [*table.get(key, ()), *(v for v in value if v not in table.get(key, ()))]
        elif isinstance(value, dict):
            table[key] = {**table.get(key, {}), **value}
        elif table.setdefault(key, value) != value:
            raise UsageError(f"The files disagree on uv's {key}.", "Make them agree.")
    if "index" in table:
        table["index"] = [index | {"url": expand(index["url"])} for index in table["index"]]
    named = {name: expand(value) for name, value in inputs.variables}
    named |= {"UV_TORCH_BACKEND": torch} if torch else {}
    return IndexSettings(
        named | variables(inputs.indexes, expand), table, dict(inputs.bound), inputs.listed_files
    )


def for_python(settings: IndexSettings, python: str) -> IndexSettings:
    """Of a package's sources, the one whose marker holds for a worker."""
    bound = {}
    for name, sources in settings.bound.items():
        for source in sources if isinstance(sources, list) else [sources]:
            if holds(source.get("marker", ""), python):
                bound[name] = {"index": source["index"]}
    return replace(settings, bound=bound)


def with_patterns_bound(settings: IndexSettings, names: Iterable[str]) -> IndexSettings:
    """PDM binds packages to an index by patterns such as corp-*, and uv only by their names."""
    bound = dict(settings.bound)
    names = list(names)
    for pattern, source in settings.bound.items():
        if "*" in pattern:
            bound = dict.fromkeys(fnmatch.filter(names, pattern), source) | bound
    return replace(settings, bound=bound)


def variables(
    indexes: Iterable[Index], expand: Callable[[str], str] = with_variables
) -> dict[str, str]:
    """Credentials travel in the environment, where `ps` does not show them."""
    found: dict[str, str] = {}
    for option, value in sorted(dict.fromkeys(indexes), key=lambda i: i.option == "no-index"):
        value = expand(value)
        if option == "no-index":
            found |= NO_INDEX
        elif option == "index-url":
            found["UV_DEFAULT_INDEX"] = value
        else:
            name = _VARIABLES[option]
            if option == "find-links" and "://" not in value:
                value = Path(value).absolute().as_uri()
            found[name] = f"{found[name]}{SEPARATORS[name]}{value}" if name in found else value
    return found


def run_uv(
    arguments: process.Command,
    cwd: Path,
    settings: IndexSettings,
    env: Mapping[str, str] | None = None,
) -> process.Finished:
    """From uv's cache alone if that is enough, which saves every round trip."""
    index = cache.folder("index", "uv")
    arguments = [*arguments, f"--cache-dir={index.path}"]
    with contextlib.suppress(MachineError):
        if (done := uv.run([*arguments, "--offline"], cwd=cwd, settings=settings, env=env)).ok:
            return done
    return uv.run(arguments, cwd=cwd, settings=settings, env=env)


def offered(pins: Sequence[Pin], python: Interpreter, settings: IndexSettings) -> list[Package]:
    """Each pin's files for all platforms, with addresses and hashes."""
    lines = [Pin(pin.name, pin.version, direct=pin.direct).requirement for pin in pins]
    # So that uv builds no source package to learn its metadata.
    known = [{"name": pin.name, "version": pin.version} for pin in pins if not pin.direct]
    with cache.scratch() as work:
        files = uv.write_request(work, lines, settings.for_pins(), dependency_metadata=known)
        arguments = ["pip", "compile", *files, "--no-deps", "--universal", "--quiet"]
        arguments += ["--output-file=pylock.toml", f"--python={python.executable}"]
        done = run_uv([*arguments, f"--python-version={python.version}"], work, settings)
        if not done.ok:
            raise ConflictError(
                f"The index lacks a pinned package: {' '.join(done.output.split())[-300:]}",
                "Check the index settings.",
                log=done.output,
            )
        return list(tomllib.loads((work / "pylock.toml").read_text("utf-8"))["packages"])


def lacking_wheels(packages: Iterable[Package], minor: str, target: Platform) -> list[str]:
    """The packages with compiled wheels, none of which suits the target."""
    return [
        package["name"]
        for package in packages
        if package.get("wheels")
        and package["name"] != JARS
        and not any(suits(wheel, minor, target) for wheel in package["wheels"])
    ]


def wheel_size(package: Package, minor: str, target: Platform) -> int:
    """Zero where the index does not tell."""
    wheels = [w for w in package.get("wheels", ()) if suits(w, minor, target)]
    return int(wheels[0].get("size", 0)) if wheels else 0


def source_hash(package: Package) -> str:
    if not (sha256 := package.get("sdist", {}).get("hashes", {}).get("sha256")):
        raise ConflictError(
            f"{package['name']} is to be compiled, and the index has no source of it with a hash.",
            "Remove --no-binary or no-binary-package for it.",
        )
    return f"sha256:{sha256}"


def file_name(file: Mapping[str, Any]) -> str:
    address = file.get("name") or file.get("url") or file["path"]
    return unquote(urlsplit(address).path).rpartition("/")[2]


def suits(wheel: Mapping[str, Any], minor: str, target: Platform) -> bool:
    return not _supported_tags(minor, target).isdisjoint(parse_wheel_filename(file_name(wheel))[3])


@functools.cache
def _supported_tags(minor: str, target: Platform) -> frozenset[tags.Tag]:
    version = numbers(minor)
    name = f"cp{minor.replace('.', '')}"
    abi = name if version >= (3, 8) else f"{name}m"
    compiled = tags.cpython_tags(version, [abi], target.wheel_tags)
    return frozenset([*compiled, *tags.compatible_tags(version, name, target.wheel_tags)])

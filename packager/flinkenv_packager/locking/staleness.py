"""Whether a lock was made from what is asked for now, and what moved. Nothing is resolved."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from urllib.parse import urlsplit

from packaging.requirements import Requirement

from flinkenv_core.errors import ConflictError
from flinkenv_core.facts.versions import is_version_of, numbers
from flinkenv_core.install.markers import applies, holds, name_of
from flinkenv_core.system.files import digest
from flinkenv_core.system.redact import host_of, without_credentials
from flinkenv_packager.inputs.model import Inputs, ProjectPin, asked_for
from flinkenv_packager.locking.lock import ContentFlags, Lock

SETTINGS = "(indexes and settings)"  # No package can have this name.
_SHOWN = 10


def origins(inputs: Inputs, python: str, installed: Iterable[str]) -> dict[str, str]:
    """What decides a package beyond its range: its address, its hashes, the project's own lock."""
    facts: dict[str, list[str]] = {}
    for wanted in (*inputs.requirements, *inputs.constraints):
        if wanted.url and applies(wanted, python):
            facts.setdefault(name_of(wanted), []).append(_address(wanted.url))
    hashes: dict[str, set[str]] = {}
    for wanted, value in inputs.hashes:
        hashes.setdefault(name_of(wanted), set()).add(value)
    for name, values in hashes.items():
        first = min(values).rpartition(":")[2][:8]
        facts.setdefault(name, []).append(f"hash {first} ({digest(sorted(values))[:6]})")
    for name, pin in locked_for(inputs.locked, python).items():
        place = f" {_address(pin.url)}" if pin.url else ""
        facts.setdefault(name, []).append(f"{pin.version}{place} in {pin.file}")
    names = set(installed)
    found = {name: ", ".join(dict.fromkeys(facts[name])) for name in sorted(facts) if name in names}
    return found | {SETTINGS: _settings(inputs)}


def locked_for(locked: Iterable[ProjectPin], python: str) -> dict[str, ProjectPin]:
    """Of several versions of a package, the newest whose marker holds."""

    def rank(pin: ProjectPin) -> tuple[bool, tuple[int, ...]]:
        return holds(pin.marker, python), numbers(pin.version)

    by_name: dict[str, list[ProjectPin]] = {}
    for pin in locked:
        if pin.version or pin.url:
            by_name.setdefault(pin.name, []).append(pin)
    return {name: max(pins, key=rank) if pins[1:] else pins[0] for name, pins in by_name.items()}


def of_target(lock: Lock, **flags: str) -> list[str]:
    return [
        f"--{flag}: {getattr(lock, flag)} -> {wanted}"
        for flag, wanted in flags.items()
        if wanted and not is_version_of(getattr(lock, flag), wanted)
    ]


def of_inputs(lock: Lock, inputs: Inputs) -> list[str]:
    wanted = [r for r in inputs.requirements if applies(r, lock.python)]
    local = set(lock.sources)
    locked = [line for line in lock.requirements if name_of(Requirement(line)) not in local]
    asked = [line for line in asked_for(wanted) if name_of(Requirement(line)) not in local]
    changes = _of_ranges(locked, asked)
    constraints = _of_ranges(lock.constraints, asked_for(inputs.constraints))
    changes += [f"the constraint on {change}" for change in constraints]
    before = {path.resolve() for path in lock.sources.values()}
    now = {item.path.resolve() for item in inputs.locals if holds(item.marker, lock.python)}
    changes += [f"{os.path.relpath(path)}: installed -> (none)" for path in sorted(before - now)]
    changes += [f"{os.path.relpath(path)}: (none) -> installed" for path in sorted(now - before)]
    if lock.origins:  # An earlier flinkenv did not record them.
        changes += _differences(lock.origins, origins(inputs, lock.python, lock.versions))
    if unfit := [str(allowed) for allowed in inputs.python if lock.python not in allowed]:
        changes.append(f"Python: {lock.python} -> {unfit[0]}")
    return changes


def of_contents(locked: ContentFlags, given: ContentFlags) -> list[str]:
    def shown(value: object) -> str:
        items = value if isinstance(value, tuple) else filter(None, [value])
        return (
            " ".join(os.path.relpath(i) if isinstance(i, Path) else str(i) for i in items)
            or "(none)"
        )

    return [
        f"--{name.replace('_', '-')}: {shown(getattr(locked, name))} -> {shown(value)}"
        for name, value in vars(given).items()
        if value != getattr(locked, name)
    ]


def names_flink(inputs: Inputs) -> bool:
    bounds = [
        r for r in (*inputs.requirements, *inputs.constraints) if name_of(r) == "apache-flink"
    ]
    return any(spec.operator in ("==", "~=") for r in bounds for spec in r.specifier) or any(
        pin.name == "apache-flink" for pin in inputs.locked
    )


def error(changes: list[str], fix: str) -> ConflictError:
    more = [f"and {len(changes) - _SHOWN} more"] if len(changes) > _SHOWN else []
    told = "\n  ".join(["The lock is stale:", *changes[:_SHOWN], *more])
    return ConflictError(told, fix, id="stale-lock")


def _of_ranges(before: Iterable[str], now: Iterable[str]) -> list[str]:
    """`<2` and `<2.0` are the same range."""
    spelled = {Requirement(line): line for line in before}
    respelled = sorted({spelled.get(Requirement(line), line) for line in now})
    return list(_differences(_by_name(sorted(spelled.values())), _by_name(respelled)))


def _by_name(lines: Iterable[str]) -> dict[str, str]:
    grouped: dict[str, list[str]] = {}
    for line in lines:
        grouped.setdefault(name_of(Requirement(line)), []).append(line)
    return {name: " and ".join(found) for name, found in grouped.items()}


def _differences(before: Mapping[str, str], now: Mapping[str, str]) -> Iterator[str]:
    for name in sorted({*before, *now}):
        if before.get(name) != now.get(name):
            yield f"{name}: {before.get(name, '(none)')} -> {now.get(name, '(none)')}"


def _address(url: str) -> str:
    """The host, and the file's name or the revision. A digest stands for the rest."""
    parts = urlsplit(url)
    name = re.search(r"[^/]+\.(whl|tar\.gz|zip)$|@.+", parts.path)
    # A login, a signature or a token in a variable may change while the package does not.
    rest = digest(without_credentials(f"http://host{parts.path}"), parts.fragment)[:6]
    return f"{host_of(url) or parts.scheme}/.../{name[0] if name else ''} ({rest})"


def _settings(inputs: Inputs) -> str:
    """Folders count by their names alone, so that a project may move."""
    indexes = [index for part in inputs.uv_settings for index in part.get("index", ())]
    links = [link for part in inputs.uv_settings for link in part.get("find-links", ())]
    places = [*(index.value for index in inputs.indexes), *(i["url"] for i in indexes), *links]
    hosts = sorted({host_of(place) or Path(place).name or "default" for place in places})
    rules = [
        {key: value for key, value in part.items() if key not in ("index", "find-links")}
        for part in inputs.uv_settings
    ]
    roles = [{key: value for key, value in index.items() if key != "url"} for index in indexes]
    paths = [urlsplit(place).path for place in places if host_of(place)]
    others = (inputs.options, inputs.source_only, dict(inputs.bound), inputs.python_hints)
    if not (places or any(rules) or any(others)):
        return "none"
    return f"{' '.join(hosts)} ({digest([*filter(None, rules)], roles, paths, others)[:6]})".strip()

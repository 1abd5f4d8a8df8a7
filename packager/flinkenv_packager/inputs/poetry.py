"""A Poetry project. Poetry's own library reads its ranges and markers."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from packaging.utils import canonicalize_name
from poetry.core.constraints.version import VersionUnion, parse_constraint
from poetry.core.factory import Factory

from flinkenv_core.install.index_settings import USERS_DEFAULT
from flinkenv_core.install.markers import name_of
from flinkenv_packager.inputs import model
from flinkenv_packager.inputs.declared import Declared
from flinkenv_packager.inputs.model import Document, Inputs, ProjectPin

Table = Mapping[str, Any]

_PLACES = ("git", "rev", "tag", "branch", "subdirectory", "path", "url", "file", "develop")
_RULE_KEYS = (
    *("version", "python", "platform", "markers", "extras", "optional", "source"),
    *("allow-prereleases", *_PLACES),
)
_AFTER_THE_PRIMARY = ("supplemental", "secondary")


def declared(document: Document, standard: Declared) -> Declared:
    """Where `[project]` lists the dependencies, Poetry's table only adds their sources."""
    table = _table(document)
    choices: set[str] = set()

    def lines(rules: Table) -> list[str]:
        return [_line(name, rule, choices, document) for name, rule in _each_rule(rules)]

    rules = dict(table.get("dependencies", {}))
    python = [standard.python, _python(rules.pop("python", "*"), document)]
    optional = {name for name, rule in _each_rule(rules) if rule.get("optional")}
    extras = dict(standard.extras)
    for extra, members in table.get("extras", {}).items():
        names = set(map(canonicalize_name, members))
        extras[extra] = lines({n: r for n, r in rules.items() if canonicalize_name(n) in names})
    main = standard.main or lines({n: rule for n, rule in rules.items() if n not in optional})
    groups = dict(standard.groups)
    for name, group_rules in _groups(table).items():
        groups[name] = [*groups.get(name, ()), *lines(group_rules)]
    is_dynamic = standard.is_dynamic and "dependencies" not in table
    return Declared(main, extras, groups, model.merged(python), is_dynamic, frozenset(choices))


def completed(document: Document, wanted: Inputs, found: Declared) -> Inputs:
    """`wanted` with its sources and its lock."""
    table = _table(document)
    lock = document.folder / "poetry.lock"
    required = set(map(name_of, wanted.requirements))
    if not lock.is_file() and (choices := sorted(required & found.with_choices)):
        why = "has a choice of ranges, which only Poetry can resolve"
        document.refuse(choices[0], why, "Run `poetry lock`, or keep one range.")
    tables = [table.get("dependencies", {}), *_groups(table).values()]
    rules = [(canonicalize_name(n), r) for part in tables for n, r in _each_rule(part)]
    rules = [(name, rule) for name, rule in rules if name in required]
    bound: dict[str, list[Table]] = {}
    for name, rule in rules:
        if "source" in rule:
            marker = str(_dependency(name, rule).marker)
            source = {"index": rule["source"].lower()} | ({"marker": marker} if marker else {})
            bound[name] = [*(s for s in bound.get(name, ()) if s != source), source]
    early = {name: "allow" for name, rule in rules if rule.get("allow-prereleases")}
    settings = {"prerelease-package": early} if early else {}
    own = Inputs(bound=tuple(bound.items()), uv_settings=(settings,))
    places = [_placed(name, rule, document) for name, rule in rules if model.location_of(rule)]
    parts = [wanted, own, _sources(document, table.get("source", []), lock.is_file())]
    if document.data.get("project", {}).get("dependencies"):
        parts += places
    return model.merged([*parts, _locked(Document.read(lock)) if lock.is_file() else Inputs()])


def _table(document: Document) -> Table:
    table: Table = document.data.get("tool", {}).get("poetry", {})
    return table


def _groups(table: Table) -> dict[str, Table]:
    groups = {name: group.get("dependencies", {}) for name, group in table.get("group", {}).items()}
    return {"dev": table["dev-dependencies"], **groups} if "dev-dependencies" in table else groups


def _each_rule(rules: Table) -> Iterator[tuple[str, Table]]:
    for name, value in rules.items():
        for rule in value if isinstance(value, list) else [value]:
            yield name, {"version": rule} if isinstance(rule, str) else rule


def _dependency(name: str, rule: Table) -> Any:
    of_version = {key: value for key, value in rule.items() if key not in _PLACES}
    return Factory.create_dependency(name, {"version": "*", **of_version})


def _line(name: str, rule: Table, choices: set[str], document: Document) -> str:
    document.refuse_unknown(rule, _RULE_KEYS)
    try:
        dependency = _dependency(name, rule)
    except ValueError as error:
        document.refuse(name, f"cannot be read: {error}", "Correct it.")
    allowed = dependency.constraint
    if location := model.location_of(rule):
        wanted = f" @ {location}"
    elif "||" in str(allowed):
        wanted = ""
        choices.add(canonicalize_name(name))
    elif re.fullmatch(r"~=[ \d.]+", rule.get("version", "")):
        wanted = rule["version"]
    else:
        wanted = "" if allowed.is_any() else dependency.base_pep_508_name.partition("(")[2][:-1]
    return model.line_of(name, rule.get("extras", ()), wanted, str(dependency.marker))


def _placed(name: str, rule: Table, document: Document) -> Inputs:
    line = _line(name, rule, set(), document)
    return model.requirement(line, document.where(name), document.folder)


def _python(text: str, document: Document) -> Inputs:
    allowed = parse_constraint(text)
    if allowed.is_any():
        return Inputs()
    if not isinstance(allowed, VersionUnion):
        bounds = str(allowed)
        return model.python_range(
            bounds if bounds[0] in "<>=!" else f"=={bounds}.*", document.where("python")
        )
    others = [n for n in range(30) if not allowed.allows_any(parse_constraint(f"3.{n}.*"))]
    return model.python_range(",".join(f"!=3.{minor}.*" for minor in others), str(document.path))


def _sources(document: Document, sources: list[Table], has_lock: bool) -> Inputs:
    """Poetry takes the best version of its primary sources, and only then asks the others."""
    primary: list[dict[str, Any]] = []
    later: list[dict[str, Any]] = []
    explicit = []
    logins = []
    for source in sources:
        document.refuse_unknown(source, ("name", "url", "priority", "default", "secondary"))
        index = {"name": source["name"].lower(), "url": source.get("url", USERS_DEFAULT)}
        priority = "secondary" if source.get("secondary") else source.get("priority", "primary")
        if priority == "explicit":
            explicit.append(index | {"explicit": True})
        else:
            (later if priority in _AFTER_THE_PRIMARY else primary).append(index)
        logins += _login(source["name"])
    if not sources:
        return Inputs()
    names = [index["name"] for index in (*primary, *later, *explicit)]
    if not primary and "pypi" not in names:
        primary.append({"name": "pypi", "url": USERS_DEFAULT})
    if len(primary) > 1 and later and not has_lock:
        why = "follows several primary sources, an order that only Poetry can resolve"
        document.refuse(later[0]["name"], why, "Run `poetry lock`.")
    *first, last = [*primary, *later] or [{"url": "file:///dev/null"}]
    # uv asks its default index last, and the public one only if there is no other default.
    settings = {
        "index": [*first, *explicit, last | {"default": True}],
        "index-strategy": "unsafe-first-match" if later else "unsafe-best-match",
    }
    return Inputs(uv_settings=(settings,), variables=tuple(logins))


def _login(source: str) -> list[tuple[str, str]]:
    name = re.sub(r"\W", "_", source).upper()
    names = {
        f"UV_INDEX_{name}_{p}": f"POETRY_HTTP_BASIC_{name}_{p}" for p in ("USERNAME", "PASSWORD")
    }
    return [(ours, f"${{{theirs}}}") for ours, theirs in names.items() if theirs in os.environ]


def _locked(lock: Document) -> Inputs:
    earlier_files = lock.data.get("metadata", {}).get("files", {})  # Before Poetry 1.3.
    counts = Counter(package["name"] for package in lock.data.get("package", []))
    pins = []
    for package in lock.data.get("package", []):
        source = package.get("source", {})
        name = package["name"]
        places = {
            "git": {**source, "git": source.get("url"), "rev": source.get("resolved_reference")},
            "url": source,
        }
        markers = package.get("markers", "")
        if isinstance(markers, Mapping):  # By group.
            markers = markers.get("main", "")
        if not markers and counts[name] > 1:
            markers = str(_dependency(name, {"python": package.get("python-versions", "*")}).marker)
        hashes = [file["hash"] for file in package.get("files") or earlier_files.get(name, ())]
        pins.append(
            ProjectPin(
                canonicalize_name(name),
                package["version"],
                lock.path.name,
                marker=markers,
                hashes=tuple(value for value in hashes if value.startswith("sha256:")),
                url=model.location_of(places.get(source.get("type"), {})),
            )
        )
    return replace(model.was_read(lock.path), locked=tuple(pins))

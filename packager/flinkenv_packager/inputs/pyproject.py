"""pyproject.toml: PEP 621 projects, dependency groups, uv's sources and Poetry's tables."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from flinkenv_matrix.errors import UsageError
from flinkenv_matrix.markers import name_of
from flinkenv_packager.inputs import model
from flinkenv_packager.inputs.model import Index, Inputs, Local

Table = Mapping[str, Any]


def parse(document: Table, path: Path, extras: Collection[str]) -> Inputs:
    """The project's dependencies, not the project. With no `extras`, the one that has Flink."""
    project, tool = document.get("project", {}), document.get("tool", {})
    poetry, uv = tool.get("poetry", {}), tool.get("uv", {})
    if not (project or poetry or "dependency-groups" in document):
        raise UsageError(
            f"{path} has neither a [project] nor a [tool.poetry] table.",
            "For a setup.py project, pass its folder as a requirement.",
        )
    if "dependencies" in project.get("dynamic", ()) and "dependencies" not in poetry:
        chosen = f"[{','.join(extras)}]" if extras else ""
        note = f"{path} computes its dependencies, so the project itself is built and shipped."
        return Inputs(locals=(Local(path.parent.absolute(), chosen),), notes=(note,))
    sources = {canonicalize_name(n): source for n, source in uv.get("sources", {}).items()}

    def listed(lines: object) -> Inputs:
        if not isinstance(lines, list):
            raise TypeError(f"{lines!r:.60} is not a list")
        found = [model.requirement(t, str(path), path.parent) for t in lines if isinstance(t, str)]
        return model.merged(_from_source(one, sources, path) for one in found)

    declared = dict(poetry.get("dependencies", {}))
    pythons = [_poetry_range(declared.pop("python", "*")), project.get("requires-python", "")]
    main = model.merged(
        [
            listed(project.get("dependencies", [])),
            _poetry({n: v for n, v in declared.items() if not _is_optional(v)}, path),
            *(model.python_range(text, str(path)) for text in pythons if text),
            Inputs(constraints=listed(uv.get("constraint-dependencies", [])).requirements),
            Inputs(indexes=tuple(_indexes(uv, poetry))),
        ]
    )
    optional = {n: listed(lines) for n, lines in project.get("optional-dependencies", {}).items()}
    for name, members in poetry.get("extras", {}).items():
        wanted = set(map(canonicalize_name, members))
        chosen_ones = {n: v for n, v in declared.items() if canonicalize_name(n) in wanted}
        optional[name] = _poetry(chosen_ones, path)
    groups = {n: listed(lines) for n, lines in document.get("dependency-groups", {}).items()}
    tables = {n: group.get("dependencies", {}) for n, group in poetry.get("group", {}).items()}
    groups |= {name: _poetry(table, path) for name, table in tables.items()}
    own_name = canonicalize_name(project.get("name", ""))
    return _with_extras(main, optional, groups, extras, own_name, path)


def _with_extras(
    main: Inputs,
    optional: Mapping[str, Inputs],
    groups: Mapping[str, Inputs],
    extras: Collection[str],
    own_name: str,
    path: Path,
) -> Inputs:
    offered = {canonicalize_name(name): part for name, part in {**groups, **optional}.items()}
    parts, queue = [main], [canonicalize_name(name) for name in extras]
    holders = {name: flink for name, part in offered.items() if (flink := _flink_in(part))}
    if not queue and holders and not _flink_in(main):
        if len(set(holders.values())) > 1:
            raise UsageError(
                f"{path} has different Flinks in {', '.join(holders)}.", "Choose one with --extra."
            )
        name = min(holders, key=lambda name: len(offered[name].requirements))
        if name in map(canonicalize_name, optional) and name not in ("dev", "test", "tests"):
            queue.append(name)
            parts.append(Inputs(notes=(f"Using the extra {name!r} of {path}, which has Flink.",)))
        else:
            parts.append(model.merged(model.requirement(r, str(path)) for r in holders[name]))
    for name in queue:  # It grows while it is read: one extra may ask for another.
        if name not in offered:
            raise UsageError(
                f"{path} has no extra or group {name!r}.", f"It has {', '.join(offered) or 'none'}."
            )
        own = [r for r in offered[name].requirements if name_of(r) == own_name]
        queue += sorted({canonicalize_name(e) for r in own for e in r.extras} - set(queue))
        others = tuple(r for r in offered[name].requirements if r not in own)
        parts.append(replace(offered[name], requirements=others))
    return model.merged(parts)


def _flink_in(inputs: Inputs) -> tuple[str, ...]:
    return tuple(str(r) for r in inputs.requirements if name_of(r) == "apache-flink")


def _from_source(inputs: Inputs, sources: Mapping[Any, Any], path: Path) -> Inputs:
    """Ignoring a source would ship whatever the public index has under that name."""
    for wanted in inputs.requirements:
        source = sources.get(name_of(wanted), {})
        if isinstance(source, list) or source.get("workspace"):
            raise UsageError(
                f"{path}: the source of {wanted.name} is one that only uv can follow.",
                "Run `uv export --no-dev -o requirements.txt`, and pass that file.",
            )
        if location := _location(source):
            extras = f"[{','.join(sorted(wanted.extras))}]" if wanted.extras else ""
            marker = f" ; {wanted.marker}" if wanted.marker else ""
            text = f"{wanted.name}{extras} @ {location}{marker}"
            return model.requirement(text, str(path), path.parent)
    return inputs


def _location(source: Table) -> str:
    if "git" not in source:
        return os.path.join(".", source["path"]) if "path" in source else str(source.get("url", ""))
    revision = source.get("rev") or source.get("tag") or source.get("branch")
    url = re.sub(r"^(\w+@[\w.-]+):", r"ssh://\1/", source["git"].removeprefix("git+"))
    inside = f"#subdirectory={source['subdirectory']}" if "subdirectory" in source else ""
    return f"git+{url}{f'@{revision}' if revision else ''}{inside}"


def _indexes(uv: Table, poetry: Table) -> Iterator[Index]:
    for index in uv.get("index", []):
        yield Index("index-url" if index.get("default") else "extra-index-url", index["url"])
    if "index-url" in uv:
        yield Index("index-url", uv["index-url"])
    yield from (Index("extra-index-url", url) for url in uv.get("extra-index-url", []))
    yield from (Index("extra-index-url", s["url"]) for s in poetry.get("source", []) if "url" in s)


def _is_optional(value: object) -> bool:
    rules = value if isinstance(value, list) else [value]
    return any(isinstance(rule, Mapping) and rule.get("optional") for rule in rules)


def _poetry(table: Table, path: Path) -> Inputs:
    return model.merged(
        model.requirement(_poetry_requirement(name, rule), str(path), path.parent)
        for name, value in table.items()
        for rule in (value if isinstance(value, list) else [value])
    )


def _poetry_requirement(name: str, rule: str | Table) -> str:
    table = {"version": rule} if isinstance(rule, str) else rule
    extras = f"[{','.join(table['extras'])}]" if table.get("extras") else ""
    location = _location(table)
    versions = f" @ {location}" if location else _poetry_range(table.get("version", "*"))
    markers = [f"({table['markers']})"] if "markers" in table else []
    markers += [f"sys_platform == '{table['platform']}'"] if "platform" in table else []
    for operator, version in re.findall(r"([<>=!~]+)([^,]+)", _poetry_range(table.get("python"))):
        key = "python_full_version" if version.count(".") > 1 else "python_version"
        markers.append(f"{key} {operator} '{version}'")
    return f"{name}{extras}{versions}" + (f" ; {' and '.join(markers)}" if markers else "")


def _poetry_range(text: str | None) -> str:
    if text and "|" in text:
        raise ValueError(f"{text!r} is a choice of ranges, which pip's syntax cannot say")
    bounds = []
    for operator, version in re.findall(r"([<>=!~^]*)\s*([^\s,<>=!~^]+)", text or ""):
        if operator in ("^", "~"):
            parts = [int(part) for part in re.findall(r"\d+", re.split("[^0-9.]", version)[0])]
            last = len(parts) - 1
            nonzero = next((at for at, part in enumerate(parts) if part), last)
            at = nonzero if operator == "^" else min(1, last)
            bounds += [f">={version}", "<" + ".".join(map(str, [*parts[:at], parts[at] + 1]))]
        elif version != "*":
            bounds.append(("==" if operator in ("", "=") else operator) + version)
    return ",".join(bounds)

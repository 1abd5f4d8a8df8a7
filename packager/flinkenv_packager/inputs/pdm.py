"""A PDM project: its sources, its rules for resolving, and its lock."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from packaging.utils import canonicalize_name

from flinkenv_core.install.index_settings import USERS_DEFAULT
from flinkenv_packager.inputs import model
from flinkenv_packager.inputs.declared import Declared
from flinkenv_packager.inputs.model import Document, Index, Inputs, ProjectPin

Table = Mapping[str, Any]

_SOURCE_KEYS = (
    *("name", "url", "type", "verify_ssl", "username", "password"),
    *("include_packages", "exclude_packages"),
)
_RESOLUTION_KEYS = (
    *("allow-prereleases", "respect-source-order", "overrides", "excludes", "prefer-binary"),
    "exclude-newer",
)


def declared(document: Document, standard: Declared) -> Declared:
    def placed(lines: list[str]) -> list[str]:
        root = document.folder.as_uri()
        return [re.sub(r"file:///\$\{PROJECT_ROOT\}", root, x).removeprefix("-e ") for x in lines]

    groups = {**standard.groups, **_table(document).get("dev-dependencies", {})}
    return replace(
        standard,
        main=placed(standard.main),
        extras={name: placed(lines) for name, lines in standard.extras.items()},
        groups={name: placed(lines) for name, lines in groups.items()},
    )


def completed(document: Document, wanted: Inputs) -> Inputs:
    rules = _table(document).get("resolution", {})
    lock = document.folder / "pdm.lock"
    document.refuse_unknown(rules, _RESOLUTION_KEYS)
    overrides = [_override(*pair) for pair in rules.get("overrides", {}).items()]
    settings = {
        "prerelease": "allow" if rules.get("allow-prereleases") else None,
        "override-dependencies": overrides,
        "exclude-dependencies": rules.get("excludes"),
        "exclude-newer": rules.get("exclude-newer"),
    }
    own = Inputs(uv_settings=({key: value for key, value in settings.items() if value},))
    sources = _sources(document, in_order=rules.get("respect-source-order", False))
    locked = _locked(Document.read(lock)) if lock.is_file() else Inputs()
    return model.merged([wanted, own, sources, locked])


def _table(document: Document) -> Table:
    table: Table = document.data.get("tool", {}).get("pdm", {})
    return table


def _override(name: str, wanted: str) -> str:
    if "://" in wanted:
        return f"{name} @ {wanted}"
    return f"{name}=={wanted}" if wanted[:1].isdigit() else name + wanted


def _sources(document: Document, in_order: bool) -> Inputs:
    """PDM takes the best version of all its sources, of which the public index is the first."""
    sources = _table(document).get("source", [])
    if not sources:
        return Inputs()
    if "pypi" not in (source["name"] for source in sources):
        sources = [{"name": "pypi", "url": USERS_DEFAULT}, *sources]
    general = []
    explicit = []
    parts = []
    for source in sources:
        document.refuse_unknown(source, _SOURCE_KEYS)
        url = source["url"].replace("file:///${PROJECT_ROOT}", document.folder.as_uri())
        index = {"name": source["name"], "url": url}
        index |= {"format": "flat"} if source.get("type") == "find_links" else {}
        if source.get("exclude_packages") == ["*"]:
            explicit.append(index | {"explicit": True})
        elif source.get("exclude_packages"):
            fix = 'Use include_packages on the other source, or exclude ["*"].'
            document.refuse("exclude_packages", "names packages, which uv cannot do", fix)
        else:
            general.append(index)
        patterns = [
            pattern.lower().replace("_", "-") for pattern in source.get("include_packages", ())
        ]
        variable = "UV_INDEX_" + re.sub(r"\W", "_", source["name"]).upper()
        login = [
            (f"{variable}_{k.upper()}", source[k]) for k in ("username", "password") if k in source
        ]
        is_unchecked = source.get("verify_ssl") is False
        parts.append(
            Inputs(
                bound=tuple((pattern, {"index": source["name"]}) for pattern in patterns),
                variables=tuple(login),
                indexes=(Index("trusted-host", model.host_in(url)),) if is_unchecked else (),
            )
        )
    *first, last = general
    settings = {
        "index": [*first, *explicit, last | {"default": True}],
        "index-strategy": "unsafe-first-match" if in_order else "unsafe-best-match",
    }
    return model.merged([Inputs(uv_settings=(settings,)), *parts])


def _locked(lock: Document) -> Inputs:
    pins = [
        ProjectPin(
            canonicalize_name(package["name"]),
            package.get("version", ""),
            lock.path.name,
            marker=package.get("marker", ""),
            hashes=tuple(file["hash"] for file in package.get("files", ()) if "hash" in file),
            url="" if "path" in package else model.location_of(package),
        )
        for package in lock.data.get("package", [])
    ]
    return replace(model.was_read(lock.path), locked=tuple(pins))

"""The folders of JSON files that hold results, and which result wins when they are merged."""

import functools
import json
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from flinkenv_core.errors import UsageError
from flinkenv_core.facts.versions import numbers
from flinkenv_core.system import files, stored
from flinkenv_core.system.resources import shipped
from flinkenv_matrix.model.result import AXIS_PACKAGES, Key, Result, today
lazy from flinkenv_core.system import cache

SCHEMA = 1
_AFTER_ANY_DATE = "~"
_VERSIONS = re.compile(r"[\w.+]*", re.ASCII)


def document(results: Iterable[Result]) -> dict[str, Any]:
    """What `test --json` and `table --json` print."""
    return {"schema": SCHEMA, "cells": [result.to_json() for result in results]}


def published(lines: Collection[str] = (), own: Path | None = None) -> list[Result]:
    """With the results in the folder `own` over them."""
    found = load(shipped("results"), lines)
    return merge([*found, *load(own, lines)]) if own else found


def load(folder: Path, lines: Collection[str] = ()) -> list[Result]:
    """With Flink lines such as 1.20, it reads only their files."""
    if not folder.is_dir():
        raise UsageError(
            f"{folder} is not a folder of results.",
            "Name the folder that `flinkenv test --results` wrote.",
        )
    patterns = [f"flink-{line}.*.json" for line in lines] or ["flink-*.json"]
    paths = sorted(path for pattern in patterns for path in folder.glob(pattern))
    return merge(result for path in paths for result in _read(path))


def merge(results: Iterable[Result], just_run: Sequence[Result] = ()) -> list[Result]:
    """One result a key, in table order. Later dates win, then later entries; errors never do.

    What was `just_run` is the latest, whatever the clock said then or before.
    """
    now = today()
    dated = [(result, _credible_date(result, now)) for result in results]
    dated += [(result, _AFTER_ANY_DATE) for result in just_run]
    kept: dict[Key, Result] = {}
    dates: dict[Key, str] = {}
    for result, date in dated:
        key = result.key
        if result.outcome == "error":
            continue
        if key not in kept or _replaces(result, kept[key], is_later=date >= dates[key]):
            kept[key] = result
            dates[key] = date
    for key in _since_installed(kept, dates):
        del kept[key]
    return [kept[key] for key in sorted(kept, key=_table_order)]


def save(folder: Path, results: Iterable[Result], *, just_run: bool = False) -> None:
    """Adds results to a folder. Several processes may do so at once, and any may be killed."""
    by_flink: dict[str, list[Result]] = {}
    for result in merge(results):
        by_flink.setdefault(result.flink, []).append(result)
    folder.mkdir(parents=True, exist_ok=True)
    # On the folder itself, which is all that the writers are sure to share.
    with cache.FileLock(folder):
        for flink, new in by_flink.items():
            path = folder / f"flink-{flink}.json"
            earlier = _read(path) if path.exists() else []
            merged = merge(earlier, new) if just_run else merge([*earlier, *new])
            files.write_text(path, _render(merged))


def _table_order(key: Key) -> tuple[object, ...]:
    versions = (key.flink, key.python, key.pandas, key.pyarrow, key.numpy, key.java)
    return [*map(numbers, versions)], key


def _credible_date(result: Result, now: str) -> str:
    """A date in the future came from a wrong clock, and ranks before any other."""
    date = result.evidence.date
    return date if date <= now else f"!{date}"


def _replaces(new: Result, old: Result, is_later: bool) -> bool:
    same_set = new.evidence.lock == old.evidence.lock and new.outcome == old.outcome
    if same_set and new.suite != old.suite:
        return new.suite == "full"  # It says all that a smoke run says, and more.
    return is_later


def _since_installed(kept: Mapping[Key, Result], dates: Mapping[Key, str]) -> list[Key]:
    """The uninstallable cells that a later run did install.

    Such a cell has only the versions that it was asked for, such as pandas 2.2 and no numpy, so
    the later run has another key. Keys are compared when cut to the same precision.
    """
    refused_by_precision: dict[tuple[int, ...], list[Key]] = {}
    installed = []
    for key, result in kept.items():
        if result.outcome == "uninstallable":
            asked = (key.pandas, key.pyarrow, key.numpy)
            precision = tuple(len(version.split(".")) if version else 0 for version in asked)
            refused_by_precision.setdefault(precision, []).append(key)
        else:
            installed.append(key)
    outdated = []
    for precision, refused in refused_by_precision.items():
        flinks = {key.flink for key in refused}
        latest: dict[Key, str] = {}
        for key in installed:
            if key.flink in flinks:
                rough = _cut_to(key, precision)
                latest[rough] = max(dates[key], latest.get(rough, ""))
        outdated += [key for key in refused if key in latest and latest[key] >= dates[key]]
    return outdated


def _cut_to(key: Key, precision: Sequence[int]) -> Key:
    pandas, pyarrow, numpy = map(
        _first_parts, (key.pandas, key.pyarrow, key.numpy), precision, strict=True
    )
    return key._replace(pandas=pandas, pyarrow=pyarrow, numpy=numpy)


@functools.cache
def _first_parts(version: str, count: int) -> str:
    return version if version == "plain" else ".".join(version.split(".")[:count])


def _render(results: list[Result]) -> str:
    """A line a cell, so that a diff shows cells. Cells share their lists of other pins."""
    pin_sets = {files.digest(r.others)[:8]: dict(sorted(r.others.items())) for r in results}
    cells = []
    for result in results:
        cell = result.to_json() | {"others": files.digest(result.others)[:8]}
        always = ("declared", *AXIS_PACKAGES)
        cells.append(_compact({k: v for k, v in cell.items() if v or k in always}))
    sets = [f'"{name}":{_compact(pins)}' for name, pins in sorted(pin_sets.items())]
    lines = ",\n".join
    return f'{{"schema":{SCHEMA},"cells":[\n{lines(cells)}\n],"pin_sets":{{\n{lines(sets)}\n}}}}\n'


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def _read(path: Path) -> list[Result]:
    fix = "Restore it, or delete it and run its cells again."
    kind = "a result file"
    return stored.read(path.read_bytes(), _from_json, schema=SCHEMA, name=path, kind=kind, fix=fix)


def _from_json(document: dict[str, Any]) -> list[Result]:
    pin_sets = stored.typed(document["pin_sets"], dict[str, dict[str, str]])
    names = [cell.pop("others") for cell in document["cells"]]
    results = stored.typed(document["cells"], list[Result])
    for result, name in zip(results, names, strict=True):
        # Set after the check of types, so that cells share these and each is checked once.
        object.__setattr__(result, "others", pin_sets[name])
        # Versions end up in commands and file names.
        versions = result.flink + result.python + result.java
        if not _VERSIONS.fullmatch(versions + result.pandas + result.pyarrow + result.numpy):
            raise ValueError(f"a cell of Flink {result.flink!r:.50} has a malformed version")
    return results

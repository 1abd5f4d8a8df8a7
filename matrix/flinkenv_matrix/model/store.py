"""The folders of JSON files that hold results, and which result wins when they are merged."""

import functools
import json
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

from flinkenv_core.errors import UsageError
from flinkenv_core.facts.versions import numbers
from flinkenv_core.system import files
from flinkenv_core.system.resources import shipped
from flinkenv_matrix.model.result import AXIS_PACKAGES, Evidence, Key, Outcome, Result, today

SCHEMA = 1
_PACKAGES = slice(2, 5)  # Where a key has the axis packages.
_AFTER_ANY_DATE = "~"
_OUTCOMES = get_args(Outcome)
_VERSIONS = re.compile(r"(?:[\w.+]*/){6}", re.ASCII)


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
    return [kept[key] for key in sorted(kept, key=lambda key: ([*map(numbers, key[:-1])], key))]


def save(folder: Path, results: Iterable[Result], *, just_run: bool = False) -> None:
    """Adds results to a folder. Several processes may do so at once, and any may be killed."""
    from flinkenv_core.system import cache  # Reading results must stay quick, and needs no cache.

    by_flink: dict[str, list[Result]] = {}
    for result in merge(results):
        by_flink.setdefault(result.flink, []).append(result)
    folder.mkdir(parents=True, exist_ok=True)
    # On the folder itself, which is all that the writers are sure to share.
    with cache.Lock(folder):
        for flink, new in by_flink.items():
            path = folder / f"flink-{flink}.json"
            stored = _read(path) if path.exists() else []
            merged = merge(stored, new) if just_run else merge([*stored, *new])
            files.write_text(path, _render(merged))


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
            precision = tuple(len(asked.split(".")) if asked else 0 for asked in key[_PACKAGES])
            refused_by_precision.setdefault(precision, []).append(key)
        else:
            installed.append(key)
    outdated = []
    for precision, refused in refused_by_precision.items():
        flinks = {key[0] for key in refused}
        latest: dict[Key, str] = {}
        for key in installed:
            if key[0] in flinks:
                rough = _cut_to(key, precision)
                latest[rough] = max(dates[key], latest.get(rough, ""))
        outdated += [key for key in refused if key in latest and latest[key] >= dates[key]]
    return outdated


def _cut_to(key: Key, precision: Sequence[int]) -> Key:
    rough = list(key)
    rough[_PACKAGES] = map(_first_parts, key[_PACKAGES], precision)
    return tuple(rough)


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
    try:
        stored = json.loads(path.read_bytes())
        if stored["schema"] != SCHEMA:
            raise UsageError(
                f"{path} has results of schema {stored['schema']}; this flinkenv reads {SCHEMA}.",
                "Upgrade flinkenv.",
            )
        for pins in stored["pin_sets"].values():
            "".join(pins.values())  # Raises unless every version is text.
        return [_from_json(cell, stored["pin_sets"]) for cell in stored["cells"]]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise UsageError(
            f"{path} is not a file of flinkenv results ({type(error).__name__}: {error}).",
            "Restore it, or delete it and run its cells again.",
        ) from None


def _from_json(cell: dict[str, Any], pin_sets: dict[str, dict[str, str]]) -> Result:
    parts: dict[str, Any] = {
        "evidence": Evidence(**cell["evidence"]),
        "others": pin_sets[cell["others"]],
        "repairs": tuple(cell.get("repairs", ())),
    }
    return _checked(Result(**cell | parts))


def _checked(result: Result) -> Result:
    """Versions end up in commands and file names, and the rest in pages. `join` takes only text."""
    versions = result.flink, result.python, result.pandas, result.pyarrow, result.numpy, result.java
    if not _VERSIONS.fullmatch("/".join(versions) + "/"):
        raise ValueError(f"{versions!r:.200} are not versions")
    if result.outcome not in _OUTCOMES or {type(result.declared), type(result.plain)} != {bool}:
        raise ValueError("a cell has no verdict")
    texts = result.cause, result.fix, result.suite, result.project, *result.repairs
    "".join([*texts, *vars(result.evidence).values()])
    "".join([*result.probes.values(), *result.observed.values()])
    return result

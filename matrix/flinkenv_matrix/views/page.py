"""A table as one HTML page that needs no other file and no network."""

import base64
import hashlib
import html
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from string import Template
from typing import Any

from flinkenv_core.facts.releases import newest_patches
from flinkenv_core.facts.versions import numbers
from flinkenv_matrix.advice import caps
from flinkenv_matrix.advice.selection import Table
from flinkenv_matrix.model import catalogue
from flinkenv_matrix.model.cell import cell_of
from flinkenv_matrix.model.ranking import best_first, series
from flinkenv_matrix.model.result import Result
from flinkenv_matrix.model.status import LEGEND, MIXED_LABEL, MIXED_SIGN, status_of
from flinkenv_matrix.views import pins
from flinkenv_matrix.views.grid import Grid, grids

_FILES = Path(__file__).with_name("page_files")
_SCRIPTS = ("parts.js", "detail.js", "versions.js", "summaries.js", "main.js")
_DOWNLOADS = '<a href="table.json">JSON</a> <a href="table.csv">CSV</a>'


def as_html(table: Table, *, beside_files: bool = False) -> str:
    """With `beside_files`, it links to the site's JSON, CSV and constraints files."""
    style = _read("page.css")
    script = "\n".join(map(_read, _SCRIPTS))
    data = json.dumps(_model(table, beside_files), separators=(",", ":"))
    without_script = [
        f"Python {result.python_minor}: {pins.install_main_pins(result)}"
        for result in reversed(table.recommended)
    ]
    return Template(_read("page.html")).substitute(
        policy=f"default-src 'none'; img-src data:; base-uri 'none'; form-action 'none'; "
        f"style-src '{_hash(style)}'; script-src '{_hash(script)}'",
        style=style,
        script=script,
        data=data.replace("<", "\\u003c"),  # Nothing in it can then close its element.
        without_script=html.escape("\n".join(without_script)),
        downloads=_DOWNLOADS if beside_files else "",
    )


def _model(table: Table, beside_files: bool) -> dict[str, Any]:
    """All that the script shows. It draws and navigates; what things mean is decided here."""
    cells = {result.key: result for result in (*table.results, *table.recommended)}
    positions = {key: position for position, key in enumerate(cells)}
    recommended = {(result.flink, result.python_minor): result for result in table.recommended}
    found = grids(cells.values())

    def refer(results: Iterable[Result]) -> list[int]:
        return [positions[result.key] for result in results]

    return {
        "besideFiles": beside_files,
        "newestPatches": [item.version for item in newest_patches()],
        "statuses": [vars(status) for status in LEGEND],
        "mixed": {"sign": MIXED_SIGN, "label": MIXED_LABEL},
        "probes": [vars(probe) for probe in catalogue.probes().values()],
        "hazards": [vars(h) | {"workaroundProbe": h.workaround_probe} for h in catalogue.hazards()],
        "cells": [_cell(result) for result in cells.values()],
        "targets": [
            _target(grid, recommended.get((grid.flink, grid.python)), refer) | _axes(grid, found)
            for grid in found
        ],
    }


def _cell(result: Result) -> Mapping[str, object]:
    # `constraints` would answer for these with the ordinary cell of the same versions.
    installable = result.outcome == "pass" and not (result.plain or result.project)
    cell = {
        "id": "-".join(filter(None, [cell_of(result).id, result.project])),
        "flink": result.flink,
        "python": result.python_minor,
        "java": result.java_major,
        "versions": {
            "Python": result.python,
            "pandas": result.pandas,
            "pyarrow": result.pyarrow,
            "numpy": result.numpy,
            "Beam": result.others.get("apache-beam", ""),
            "Java": result.java,
        },
        "status": status_of(result).id,
        "cause": result.cause,
        "fix": result.fix,
        "caps": not result.declared and caps.exceeded(result),
        "repairs": result.repairs,
        "plain": result.plain,
        "project": result.project,
        "full": result.suite == "full",
        "probes": result.probes,
        "observed": result.observed,
        "evidence": result.to_json()["evidence"],
        "rerun": cell_of(result).command + (" --suite full" if result.suite == "full" else ""),
        "install": installable and "\n".join(pins.install_steps(result)),
    }
    if result.pandas and result.pyarrow:
        cell["pair"] = [series("pandas", result.pandas), series("pyarrow", result.pyarrow)]
    return {name: value for name, value in cell.items() if value}


def _target(
    grid: Grid, recommended: Result | None, refer: Callable[[Iterable[Result]], list[int]]
) -> dict[str, Any]:
    ordered = best_first(grid.results)
    javas = {result.java_major: result for result in reversed(ordered)}
    return {
        "flink": grid.flink,
        "python": grid.python,
        "cells": refer(ordered),
        "squares": [
            {"pair": pair, "cells": refer(square.results), "mixed": square.mixed}
            for pair, square in grid.squares.items()
        ],
        "bestOnJava": refer(javas.values()),
        "recommended": recommended
        and {
            "cell": refer([recommended])[0],
            "install": pins.install_main_pins(recommended),
            "installAll": pins.install_from(recommended, pins.file_name(recommended)),
            "build": pins.build_command(recommended),
            "file": pins.file_name(recommended),
            "text": pins.constraints(recommended),
            "packages": len(recommended.packages),
        },
    }


def _axes(grid: Grid, found: Sequence[Grid]) -> dict[str, Any]:
    """Also the series tested with this Flink and with this Python apart, so that gaps show."""

    def of(axis: str) -> list[str]:
        with_flink = {v for g in found if g.flink == grid.flink for v in getattr(g, axis)}
        with_python = {v for g in found if g.python == grid.python for v in getattr(g, axis)}
        return sorted(with_flink & with_python, key=numbers)

    return {"pandas": of("pandas"), "pyarrow": of("pyarrow")}


def _read(name: str) -> str:
    return (_FILES / name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()

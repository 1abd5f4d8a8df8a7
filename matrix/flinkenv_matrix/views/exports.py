"""A table for other programs: JSON and CSV."""

import csv
import io
import json
from typing import Any

from flinkenv_matrix.advice.recommend import Neighbour
from flinkenv_matrix.advice.selection import Table, Untested
from flinkenv_matrix.model.cell import AXES
from flinkenv_matrix.model.store import SCHEMA

_COLUMNS = (*AXES, "outcome", "declared", "recommended", "plain", "cause", "fix", "suite", "date")
_FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")


def as_json(table: Table) -> str:
    """A line a cell: easy to grep and diff, and many times quicker to write than indented."""
    cells = ",\n".join(json.dumps(result.to_json()) for result in table.results)
    untested = json.dumps([untested_json(entry) for entry in table.untested])
    return f'{{"schema": {SCHEMA}, "cells": [\n{cells}\n], "untested": {untested}}}\n'


def untested_json(entry: Untested) -> dict[str, Any]:
    nearest = [neighbour_json(neighbour) for neighbour in entry.nearest]
    return {**entry.axes, "command": entry.command, "note": entry.note, "nearest": nearest}


def neighbour_json(neighbour: Neighbour) -> dict[str, Any]:
    return {"cell": neighbour.result.to_json(), "unmet": neighbour.unmet}


def as_csv(table: Table) -> str:
    recommended = {result.key for result in table.recommended}
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_COLUMNS)
    for result in table.results:
        row = result.to_json() | {
            "recommended": result.key in recommended,
            "date": result.evidence.date,
        }
        writer.writerow([_field(row[column]) for column in _COLUMNS])
    return text.getvalue()


def _field(value: object) -> str:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(value, bool):
        return "true" if value else "false"
    text = " ".join(str(value).split())
    return "'" + text if text.startswith(_FORMULA_STARTS) else text

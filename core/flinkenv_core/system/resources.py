"""Where the files that ship with the tool lie, in a wheel and in a checkout."""

import tomllib
from pathlib import Path
from typing import Any, Literal

_PACKAGE = Path(__file__).resolve().parents[1]
PROBES = _PACKAGE / "probes"
SMOKE_JOB = PROBES / "smoke.py"


def shipped(folder: Literal["results", "constraints", "images"]) -> Path:
    in_wheel = _PACKAGE / "shipped" / folder
    return in_wheel if in_wheel.is_dir() else _PACKAGE.parents[1] / folder


def read_table(path: Path) -> dict[str, Any]:
    return tomllib.loads(path.read_text(encoding="utf-8"))

"""The tables in data/: which cells to run, the axes' versions, caps and probes."""

import functools
from pathlib import Path
from typing import Any

from flinkenv_core.system.resources import read_table

DATA = Path(__file__).with_name("data")


@functools.cache
def table(name: str) -> dict[str, Any]:
    return read_table(DATA / f"{name}.toml")

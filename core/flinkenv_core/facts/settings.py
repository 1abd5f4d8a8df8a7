"""`[tool.flinkenv]` of a pyproject.toml. Flags win over it."""

import difflib
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from flinkenv_core.errors import UsageError


@dataclass(frozen=True)
class Settings:
    """A key is its field's name with dashes. A list of one may be written as that one string."""

    root: Path = Path()  # The file's folder, which its paths are relative to.
    flink: tuple[str, ...] = ()
    python: tuple[str, ...] = ()
    pandas: tuple[str, ...] = ()
    pyarrow: tuple[str, ...] = ()
    numpy: tuple[str, ...] = ()
    java: tuple[str, ...] = ()
    requirements: tuple[str, ...] = ()
    job: str = ""
    pytest: tuple[str, ...] = ()
    suite: str = "smoke"
    jobs: int = 0
    timeout: int = 0
    results: str = ""
    requirement_files: tuple[str, ...] = ()
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    slim: tuple[str, ...] = ()
    assume: tuple[str, ...] = ()
    skip_import: tuple[str, ...] = ()
    format: str = ""
    glibc: str = ""
    torch: str = ""
    base_image: str = ""
    allow_undeclared: bool = False

    @property
    def results_folder(self) -> Path | None:
        return self.root / self.results if self.results else None


def load(start: Path | None = None) -> Settings:
    """The settings of the nearest pyproject.toml at or above `start`, if it has any."""
    start = (start or Path.cwd()).resolve()
    for folder in (start, *start.parents):
        path = folder / "pyproject.toml"
        if path.is_file():
            tool = _read_toml(path).get("tool", {})
            return _parse(tool.get("flinkenv", {}) if isinstance(tool, dict) else {}, path)
    return Settings(root=start)


def parse_toml(text: str, path: Path) -> dict[str, Any]:
    try:
        # Text copied from a web page has no-break spaces.
        return tomllib.loads(text.replace("\u00a0", " "))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}", "Correct that line.") from None


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return parse_toml(path.read_text(encoding="utf-8-sig"), path)
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8, as TOML must be.", "Save it as UTF-8.") from None


def _parse(table: object, path: Path) -> Settings:
    if not isinstance(table, Mapping):
        raise UsageError(
            f"tool.flinkenv in {path} is not a table.", "Start it with [tool.flinkenv]."
        )
    defaults = {f.name.replace("_", "-"): f.default for f in fields(Settings) if f.name != "root"}
    values: dict[str, Any] = {}
    for key, value in table.items():
        if key not in defaults:
            nearest = difflib.get_close_matches(key.lower(), defaults, n=1, cutoff=0.5)
            raise UsageError(
                f"[tool.flinkenv] in {path} has no setting {key!r}.",
                f"Did you mean {nearest[0]!r}?" if nearest else f"Use {', '.join(defaults)}.",
            )
        values[key.replace("-", "_")] = _convert(key, value, type(defaults[key]), path)
    return Settings(root=path.parent, **values)


def _convert(key: str, value: object, kind: type, path: Path) -> object:
    if kind is tuple:
        items = value if isinstance(value, list) else [value]
        # A whole number is exact, but TOML reads 3.10 as 3.1.
        return tuple(_convert(key, str(i) if type(i) is int else i, str, path) for i in items)
    if type(value) is kind:
        return value.strip() if isinstance(value, str) else value
    wanted = {str: "a string", int: "a whole number", bool: "true or false"}[kind]
    hint = "Put versions in quotes: TOML reads 3.10 as 3.1." if isinstance(value, float) else ""
    raise UsageError(
        f"{key} in [tool.flinkenv] of {path} holds {value!r}, which is not {wanted}.",
        hint or f"Write it as {wanted}.",
    )

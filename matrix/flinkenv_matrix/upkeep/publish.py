"""Writes everything that is derived from results/: a checkout's generated files, and the site."""

import re
from collections.abc import Mapping
from pathlib import Path

from flinkenv_core.errors import UsageError
from flinkenv_core.system import files
from flinkenv_matrix.advice.selection import Table, select
from flinkenv_matrix.model import store
from flinkenv_matrix.views import exports, markdown, page, pins

_CONSTRAINTS = "constraints/flink-*-py*.txt"
_README_TABLE = re.compile(r"(?<=<!-- recommended -->).*?(?=<!-- /recommended -->)", re.DOTALL)


def update_checkout(root: Path) -> list[Path]:
    """Rewrites constraints/, docs/table.md and the README's table. Returns the paths changed."""
    return _write(root, _generated(root))


def drifted(root: Path) -> list[Path]:
    """The files that `update_checkout` would change. CI fails on any."""
    return _stale(root, _generated(root))


def write_site(folder: Path, results_folder: Path | None = None) -> list[Path]:
    """The page with its JSON, CSV and constraints files, for any static host."""
    table = select(store.load(results_folder) if results_folder else store.published())
    site = {
        "index.html": page.as_html(table, beside_files=True),
        "table.json": exports.as_json(table),
        "table.csv": exports.as_csv(table),
        ".nojekyll": "",
    }
    return _write(folder, site | _constraints(table))


def _generated(root: Path) -> dict[str, str]:
    table = select(store.load(root / "results"))
    readme, found = _README_TABLE.subn(
        lambda _: f"\n{markdown.short_table(table)}\n",
        (root / "README.md").read_text(encoding="utf-8"),
    )
    if not found:
        raise UsageError(
            f"{root / 'README.md'} has no place for the recommended pins.",
            "Add the lines <!-- recommended --> and <!-- /recommended -->.",
        )
    return {"README.md": readme, "docs/table.md": markdown.manual_page(table)} | _constraints(table)


def _constraints(table: Table) -> dict[str, str]:
    return {f"constraints/{pins.file_name(r)}": pins.constraints(r) for r in table.recommended}


def _stale(root: Path, wanted: Mapping[str, str]) -> list[Path]:
    """A constraints file whose cell no longer passes is stale too."""
    differing = {
        path
        for name, text in wanted.items()
        if not (path := root / name).is_file() or path.read_bytes() != text.encode()
    }
    return sorted(differing | set(root.glob(_CONSTRAINTS)) - {root / name for name in wanted})


def _write(root: Path, wanted: Mapping[str, str]) -> list[Path]:
    stale = _stale(root, wanted)
    for path in stale:
        name = path.relative_to(root).as_posix()
        if name in wanted:
            files.write_text(path, wanted[name])
        else:
            path.unlink()
    return stale

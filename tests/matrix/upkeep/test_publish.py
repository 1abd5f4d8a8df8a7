import csv
import json
from dataclasses import replace
from pathlib import Path

import pytest

from flinkenv_core.errors import UsageError
from flinkenv_matrix.model import store
from flinkenv_matrix.upkeep import publish
from samples import made_up
from samples.made_up import FLINK, NEWER_FLINK
from support import ROOT

README = "Before.\n<!-- recommended -->\n<!-- /recommended -->\nAfter.\n"
NEWEST = made_up.result(flink="1.20.5")


def test_the_generated_files_match_the_results():
    assert publish.drifted(ROOT) == [], "Run `./noxw -s publish`, and commit what it changes."


@pytest.fixture
def checkout(tmp_path):
    store.save(tmp_path / "results", [*made_up.table(), NEWEST])
    (tmp_path / "README.md").write_text(README)
    publish.update_checkout(tmp_path)
    return tmp_path


def test_publishing_writes_constraints_the_table_and_the_readmes_pins(checkout):
    assert sorted(path.name for path in (checkout / "constraints").iterdir()) == [
        f"flink-{FLINK}-py3.10.txt",
        f"flink-{FLINK}-py3.11.txt",
        "flink-1.20.5-py3.11.txt",
        f"flink-{NEWER_FLINK}-py3.12.txt",
    ]
    readme = (checkout / "README.md").read_text()
    assert readme.startswith("Before.\n")
    assert readme.endswith("<!-- /recommended -->\nAfter.\n")
    assert "| 1.20.5 | 3.11 | 2.2.3 | 11.0.0 | 1.24.4 | 17 |" in readme
    assert "| 1.5 | ! | ✓ | + | · |" in (checkout / "docs/table.md").read_text(encoding="utf-8")
    assert publish.update_checkout(checkout) == []


def test_an_edited_file_has_drifted(checkout):
    edited = checkout / "constraints/flink-1.20.5-py3.11.txt"
    edited.write_text(edited.read_text().replace("11.0.0", "12.0.0"))
    assert publish.drifted(checkout) == [edited]


def test_constraints_go_when_their_cell_no_longer_passes(checkout):
    store.save(checkout / "results", [replace(NEWEST, outcome="fail")])
    changed = [str(path.relative_to(checkout)) for path in publish.update_checkout(checkout)]
    assert changed == ["README.md", "constraints/flink-1.20.5-py3.11.txt", "docs/table.md"]
    assert not (checkout / changed[1]).exists()


def test_a_readme_with_no_place_for_the_table_is_refused(checkout):
    (checkout / "README.md").write_text("Nothing.")
    with pytest.raises(UsageError, match="no place"):
        publish.update_checkout(checkout)


def test_the_sites_json_and_csv_hold_every_cell(folder):
    publish.write_site(Path("site"), folder)
    cells = json.loads(Path("site/table.json").read_text())["cells"]
    rows = list(csv.DictReader(Path("site/table.csv").read_text().splitlines()))
    expected = [(cell.pyarrow, cell.outcome) for cell in made_up.table()]
    assert [(cell["pyarrow"], cell["outcome"]) for cell in cells] == expected
    assert [(row["pyarrow"], row["outcome"]) for row in rows] == expected

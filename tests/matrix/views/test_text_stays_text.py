"""Results may come from anyone's folder, and their causes from any log."""

import csv
import io
import json
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from flinkenv_core.errors import UsageError
from flinkenv_matrix.advice.selection import select
from flinkenv_matrix.model import store
from flinkenv_matrix.views import exports, markdown, pins
from samples import made_up
from samples.made_up import FLINK, HOSTILE
from support import flinkenv

TEXT = st.text(
    st.sampled_from("=+-@#|\\`*_~[]()<>&!;:/\"', \t\r\naw.é李")
    | st.characters(codec="utf-8", min_codepoint=32)
)


def table_with(cause):
    return select([made_up.result(outcome="fail", cause=cause)])


@given(TEXT)
@example(HOSTILE)
def test_a_csv_field_is_never_a_formula_or_another_field(cause):
    [row] = csv.DictReader(io.StringIO(exports.as_csv(table_with(cause))))
    assert not row["cause"].startswith(tuple("=+-@\t\r "))
    assert " ".join(cause.split()) in (row["cause"], row["cause"].removeprefix("'"))
    assert row["fix"] == "Use another pandas."


@given(TEXT)
@example(HOSTILE)
@example("a\\|b &amp; ![x](y) <b>")
def test_a_markdown_cell_renders_as_its_text(cause):
    parser = MarkdownIt().enable(["table", "strikethrough"])
    tokens = parser.parse(markdown.as_markdown(table_with(cause)))
    *_, rendered, fix = [token.children for token in tokens if token.type == "inline"]
    assert {part.type for part in rendered} <= {"text"}
    assert "".join(part.content for part in rendered) == " ".join(cause.split())
    assert fix[0].content == "Use another pandas."


@pytest.mark.parametrize("form", ["text", "markdown", "csv", "json", "html"])
def test_no_format_steers_the_terminal(form):
    store.save(Path("own"), [made_up.hostile()])
    text = flinkenv("table", "--flink", FLINK, "--format", form, "--results", "own").stdout
    assert "calc" in text
    assert not set(text) & set("\x1b\x07\u202e")
    assert "\nsecond" not in text


def test_a_pin_cannot_carry_an_option_to_pip():
    with pytest.raises(UsageError, match="not a pin"):
        pins.constraints(made_up.result(others={"six": "1\n--index-url x"}))


@pytest.mark.parametrize(
    "damage",
    [
        {"pandas": "2.2; touch x"},
        {"python": "../3.11"},
        {"java": 17},
        {"outcome": "great"},
        {"declared": "no"},
        {"cause": ["a"]},
        {"probes": ["smoke"]},
    ],
)
def test_a_results_file_with_the_wrong_kind_of_value_is_refused(damage):
    store.save(Path("own"), [made_up.result()])
    [path] = Path("own").iterdir()
    stored = json.loads(path.read_text())
    stored["cells"][0] |= damage
    path.write_text(json.dumps(stored))
    with pytest.raises(UsageError, match="is damaged, or is not a result file"):
        store.load(Path("own"))

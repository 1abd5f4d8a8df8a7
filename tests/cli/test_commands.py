"""table, recommend, constraints and diff, as a user runs them."""

import csv
import io
import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from flinkenv_core.install.resolver import Pin
from flinkenv_matrix.model import ranking, store
from flinkenv_packager.artifact import manifest
from samples import made_up
from samples.made_up import FLINK, NEWER_FLINK
from support import flinkenv, flinkenv_json


def words(text):
    return [line.split() for line in text.splitlines()]


def test_a_bare_table_has_a_row_for_each_flink_and_python():
    rows = [row[:2] for row in words(flinkenv("table").stdout)]
    assert all([cell.flink, cell.python_minor] in rows for cell in store.published())


def test_the_terminal_gets_the_grid_with_causes(folder):
    text = flinkenv("table", "--flink", FLINK, "--python", "3.11", "--results", folder).stdout
    grid = words(text.split(f"Flink {FLINK}, Python 3.11\n")[1].split("\n\n")[0])
    assert [[word for word in row if word[0] != "["] for row in grid] == [
        ["pandas", "1.5", "2.2", "3.0"],
        ["pyarrow", "20", ".", "pass+", "fail"],
        ["pyarrow", "14", "pass+", "pass+*", "fail"],
        ["pyarrow", "11", "pass", "pass*", "fail"],
        ["pyarrow", "10", "BROKEN", "pass", "n/a"],
    ]
    for hidden_by_its_square in ("numpy is at fault.", "Java is at fault.", "No setuptools."):
        assert hidden_by_its_square in text


def test_a_hazard_stands_beside_its_cell_with_a_workaround_only_if_that_passed(folder):
    text = flinkenv("table", "--flink", NEWER_FLINK, "--results", folder).stdout
    assert "wrong: timestamp-unit" in text
    assert "wrong: nan-to-null" in text
    assert text.count("Workaround: ") == 1


def test_table_json_has_the_selected_cells_and_what_is_untested(folder):
    axes = ["--pandas", "1.5", "--pyarrow", "14", "--pyarrow", "20"]
    table = flinkenv_json("table", "--flink", FLINK, *axes, "--results", folder)
    assert table["schema"] == 1
    assert table["cells"] == json.loads(json.dumps([made_up.result("1.5.3", "14.0.2").to_json()]))
    [untested] = table["untested"]
    assert untested["command"] == (
        f"flinkenv test --flink {FLINK} --python 3.11 --pandas 1.5 --pyarrow 20 --java 17"
    )
    assert len(untested["nearest"][0]["unmet"]) == 1


def test_a_python_that_flink_lacks_is_explained_and_is_no_error():
    assert "no wheels for Python 3.6" in flinkenv("table", "--flink=2.3", "--python=3.6").stdout


def test_a_filter_does_not_make_another_cell_the_recommended_one(folder):
    done = flinkenv("table", "--flink", FLINK, "--pandas=1.5", "--format=csv", "--results", folder)
    rows = list(csv.DictReader(io.StringIO(done.stdout)))
    assert [(row["pyarrow"], row["outcome"], row["recommended"]) for row in rows] == [
        ("10.0.1", "fail", "false"),
        ("11.0.0", "pass", "false"),
        ("14.0.2", "pass", "false"),
    ]


def test_documents_are_utf_8_whatever_the_terminal_is(folder):
    arguments = ["table", "--flink", FLINK, "--format=markdown", "--results", folder]
    text = flinkenv(*arguments, env={"PYTHONIOENCODING": "ascii"}, encoding="utf-8").stdout
    assert "| 1.5 | ! | ✓ | + | · |" in text


def test_settings_stand_in_for_flags(folder):
    Path("pyproject.toml").write_text(
        f"[tool.flinkenv]\nflink = '{FLINK}'\npython = '3.10'\nresults = '{folder}'\n",
        encoding="utf-8",
    )
    assert len(flinkenv_json("table")["cells"]) == 2
    assert flinkenv_json("recommend")["python"] == "3.10"
    assert flinkenv_json("recommend", "--python", "3.11")["python"] == "3.11"


def test_pyarrow_14_on_flink_1_20_gets_a_tested_set_and_the_way_past_beams_cap():
    advice = flinkenv_json("recommend", "--flink", "1.20", "pyarrow>=14")
    assert (advice["cell"]["outcome"], advice["cell"]["pyarrow"]) == ("pass", "14.0.2")
    assert "apache-beam" in advice["caps"][0]
    assert advice["install"][1] == "pip install --no-deps -r pins.txt"
    assert "--allow-undeclared" in advice["build"]


def test_the_printed_export_command_gives_the_recommended_set(folder):
    text = flinkenv("recommend", "--flink", FLINK, "pandas<2", "--results", folder).stdout
    assert f"pip install apache-flink=={FLINK} setuptools -c pins.txt" in text
    export = next(line for line in text.splitlines() if "flinkenv constraints" in line)
    lines = flinkenv(*shlex.split(export)[1:-2]).stdout.splitlines()
    pins = dict(line.split("==") for line in lines if not line.startswith("#"))
    assert pins == made_up.result("1.5.3").packages


def test_recommend_exits_1_with_what_stands_in_the_way(folder):
    ask = ["recommend", "--flink", FLINK, "--results", folder]
    assert "pandas 3.0.1 is at fault." in flinkenv(*ask, "pandas>=3", expect=1).stdout
    untested = flinkenv(*ask, "pyarrow==17.*", expect=1).stdout
    assert untested.startswith("Untested:")
    assert "has pyarrow 14.0.2" in untested
    assert "flinkenv test --flink" in untested


def test_constraints_prints_nothing_for_a_set_that_never_passed():
    done = flinkenv("constraints", "--flink", FLINK, "--python", "3.11", expect=1)
    assert done.stdout == ""
    assert "Untested" in done.stderr


@pytest.mark.parametrize(
    "line",
    [
        "table --flink 9.9",
        "table --pandas 2,2",
        "table --results absent",
        "table --format csv --json",
        "recommend",
        "constraints --flink 1.20 --python 3.6",
        "diff 1.20 pandas=2",
        "diff 1.20 absent.zip",
    ],
)
def test_bad_usage_exits_2(line):
    assert flinkenv(*line.split(), expect=2).stderr.startswith("error: ")


def test_diff_lists_versions_and_behaviour_but_not_the_wording_of_errors(folder):
    diff = flinkenv_json("diff", FLINK, NEWER_FLINK, "--results", folder)
    assert [tuple(change.values()) for change in diff["versions"]] == [
        ("apache-flink", FLINK, NEWER_FLINK),
        ("python", "3.11.9", "3.12.3"),
        ("pyarrow", "11.0.0", "16.1.0"),
    ]
    assert {c["probe"]: (c["before"], c["after"]) for c in diff["behaviour"]} == {
        "timestamp-unit": ("right", "silently wrong"),
        "type-timestamp": ("works: datetime64[ns]", "works: datetime64[ms]"),
        "nan-to-null-workaround": ("works", "fails"),
    }


def test_the_published_diff_shows_the_timestamp_unit():
    text = flinkenv("diff", "1.20", "2.3").stdout
    assert "A: works: datetime64[ns]" in text
    assert "B: works: datetime64[ms]" in text


def test_diff_does_not_guess_behaviour_that_was_not_probed(folder):
    diff = flinkenv_json("diff", FLINK, f"flink{FLINK}-py3.11-pyarrow14", "--results", folder)
    assert diff["behaviour"] is None
    assert diff["b"]["command"].endswith("--pyarrow 14.0.2 --numpy 1.24.4 --java 17 --suite full")
    done = flinkenv("diff", FLINK, f"{FLINK},pyarrow=17", "--results", folder, expect=1)
    assert "is untested" in done.stderr


def test_diff_takes_an_artifact(folder):
    packages = made_up.result().packages | {"boto3": "1.0"}
    pins = tuple(Pin(*pin) for pin in packages.items())
    described = manifest.Manifest("venv", FLINK, "3.11.9", "2.28", "x86_64", pins)
    Path("env").mkdir()
    Path("env", manifest.NAME).write_text(described.to_json())
    diff = flinkenv_json("diff", "env", FLINK, "--results", folder)
    assert diff["versions"] == [{"name": "boto3", "before": "1.0", "after": ""}]
    assert diff["behaviour"] == []


def test_diff_matches_an_artifact_by_what_it_has_installed():
    repaired = ranking.recommended(store.published(), "1.20.1", "3.11")
    Path("env").mkdir()
    for left_out, outcome in [("", "pass"), ("setuptools", "fail")]:
        pins = tuple(Pin(*pin) for pin in repaired.packages.items() if pin[0] != left_out)
        described = manifest.Manifest("venv", "1.20.1", repaired.python, "2.28", "x86_64", pins)
        Path("env", manifest.NAME).write_text(described.to_json())
        assert flinkenv_json("diff", "env", "2.3")["a"]["cell"]["outcome"] == outcome


def test_look_ups_import_nothing_heavy():
    script = (
        "import atexit, sys; from flinkenv.cli.main import main;"
        "atexit.register(lambda: print(*sys.modules, file=sys.stderr)); main()"
    )
    for line in ("table", "recommend --flink 1.20 pyarrow>=14", "constraints --flink 1.20"):
        done = subprocess.run([sys.executable, "-c", script, *line.split()], capture_output=True)
        assert done.returncode == 0
        loaded = set(done.stderr.decode().split())
        assert not loaded & {"rich", "jinja2", "asyncio", "rattler", "docker", "flinkenv_packager"}

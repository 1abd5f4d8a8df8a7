import inspect
import subprocess
import sys
from pathlib import Path

import pytest

import flinkenv
from samples.packages import CASES


def test_the_command_line_does_not_load_the_api():
    code = "import sys, flinkenv.cli; assert 'flinkenv_packager' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_every_name_is_there_and_documented():
    manual = (Path(__file__).parents[1] / "docs/api.md").read_text()
    assert [name for name in flinkenv.__all__ if f"`{name}" not in manual] == []
    assert all(getattr(flinkenv, name) for name in flinkenv.__all__)
    assert "requirement_files" in inspect.signature(flinkenv.build).parameters
    assert not hasattr(flinkenv, "biuld")


def test_recommend_answers_from_the_table():
    best = flinkenv.recommend("1.20", "pyarrow>=14", python="3.11").best
    assert (best.outcome, best.declared) == ("pass", False)
    assert best in flinkenv.table()


def test_errors_carry_a_cause_a_fix_and_an_id():
    with pytest.raises(flinkenv.ConflictError) as raised:
        flinkenv.build("env.zip", requirement_files=CASES / "wrong-name.txt")
    assert (raised.value.id, raised.value.exit_code) == ("wrong-package-name", 1)
    assert not flinkenv.doctor(CASES / "wrong-name.txt").ok
    with pytest.raises(flinkenv.UsageError, match="no axis 'arrow'"):
        flinkenv.run_cells("1.20", arrow="14")


@pytest.mark.parametrize(
    ("call", "told"),
    [
        (lambda: flinkenv.verify("env.zip", job="job.py"), "job.py is not a .py file"),
        (lambda: flinkenv.run_cells("1.20", python="3.11.4"), "cannot be held to 3.11.4"),
        (lambda: flinkenv.run_cells("1.20", python=3.1), "3.1 is not a Python version"),
        (lambda: flinkenv.recommend(1.20), "is not text"),
    ],
)
def test_an_argument_that_cannot_be_honoured_is_a_usage_error(call, told):
    with pytest.raises(flinkenv.UsageError, match=told):
        call()


def test_explain_names_a_cause():
    Path("log").write_text("ModuleNotFoundError: No module named 'pkg_resources'\n")
    assert "setuptools" in flinkenv.explain("log").causes[0].fix


@pytest.mark.flink
def test_build_and_recipe():
    built = flinkenv.build("env.zip", "tenacity", flink="1.20", verify=False)
    assert (built.verified, built.bytes) == (False, Path("env.zip").stat().st_size)
    assert "tenacity" in built.packages
    assert "-pyarch" in flinkenv.recipe("env.zip", "standalone")


@pytest.mark.flink
@pytest.mark.extended
def test_run_cells():
    (cell,) = flinkenv.run_cells("1.20", python="3.11", results_folder="results")
    assert cell.outcome == "pass"

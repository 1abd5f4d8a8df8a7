"""The install commands that flinkenv prints, run as printed in a plain venv with real pip."""

import shlex
import sys
from pathlib import Path

import pytest

from flinkenv_core.facts.releases import release
from flinkenv_core.flink import loopback, smoke_report
from flinkenv_core.install import conda
from flinkenv_core.system import process
from flinkenv_core.system.resources import SMOKE_JOB
from flinkenv_matrix.advice.recommend import advise
from flinkenv_matrix.model import ranking, result, store
from flinkenv_matrix.views import pins
from samples.packages import READ_PICKLED_TYPE, WRITE_PICKLED_TYPE
from support import flinkenv, flinkenv_json

pytestmark = pytest.mark.flink


def versions_in_a_worker_after(script, flink, python):
    venv, jdk = Path("venv").resolve(), conda.jdk(release(flink).default_java)
    variables = process.clean_environment(
        JAVA_HOME=jdk.home,
        JAVA_TOOL_OPTIONS=f"{loopback.java_tool_options(jdk)} -XX:TieredStopAtLevel=1",
        PIP_COMPILE="false",  # Compiling every module would double the test's time.
    )
    variables["PATH"] += f":{Path(sys.executable).parent}"
    lines = [
        shlex.join([str(conda.interpreter(python).executable), "-m", "venv", str(venv)]),
        "source venv/bin/activate",
        *script,
        shlex.join(["python", "-c", WRITE_PICKLED_TYPE + READ_PICKLED_TYPE]),
        shlex.join(["python", str(SMOKE_JOB)]),
    ]
    done = process.run(["bash", "-ec", "\n".join(lines)], env=variables, timeout=1800)
    assert done.ok, done.output[-3000:]
    report = smoke_report.find(done.output)
    assert report.problem == ""
    assert not Path("ran").exists()
    assert report.workers[0]["prefix"] == str(venv)
    return [report.workers[0]["versions"][name] for name in result.AXIS_PACKAGES]


def axes(cell):
    return [getattr(cell, name) for name in result.AXIS_PACKAGES]


@pytest.mark.extended
@pytest.mark.parametrize(("flink", "python"), [("1.20.5", "3.11"), ("1.11.0", "3.7")])
def test_pip_with_a_constraints_file_gives_an_environment_that_passes(flink, python):
    Path("pins.txt").write_text(
        flinkenv("constraints", "--flink", flink, "--python", python).stdout
    )
    header = Path("pins.txt").read_text().splitlines()[1].removeprefix("# ")
    seen = versions_in_a_worker_after([header.replace("THIS_FILE", "pins.txt")], flink, python)
    assert seen == axes(ranking.recommended(store.published(), flink, python))


@pytest.mark.extended
def test_the_way_past_beams_cap_works():
    advice = flinkenv_json("recommend", "--flink", "1.20", "pyarrow>=14")
    seen = versions_in_a_worker_after(advice["install"], advice["flink"], advice["python"])
    assert seen == [advice["cell"][name] for name in result.AXIS_PACKAGES]


@pytest.mark.extended
@pytest.mark.parametrize(
    "commands",
    [pins.install_steps, lambda cell: [pins.install_main_pins(cell)]],
    ids=["all", "main"],
)
def test_the_commands_add_setuptools_to_a_venv_that_lacks_it(commands):
    cell = advise(store.published(), "1.18.1", "3.10").best
    script = ["pip uninstall --yes setuptools", *commands(cell)]
    assert versions_in_a_worker_after(script, cell.flink, cell.python_minor) == axes(cell)

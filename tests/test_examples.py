"""Each example's README is followed to the letter, and must give the output that it shows."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT

pytestmark = pytest.mark.flink


@pytest.mark.parametrize(
    "name",
    [
        "order-features",
        pytest.param("log-cleaning", marks=pytest.mark.extended),
        pytest.param("model-scoring", marks=pytest.mark.extended),
    ],
)
def test_an_example_prints_what_its_readme_shows(name, tmp_path):
    folder = shutil.copytree(ROOT / "examples" / name, tmp_path / name)
    blocks = dict(re.findall(r"(?s)```(\w+)\n(.*?)```", (folder / "README.md").read_text()))
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}

    done = subprocess.run(
        ["bash", "-ec", blocks["sh"]], cwd=folder, env=env, capture_output=True, text=True
    )

    assert done.returncode == 0, done.stderr
    assert f"job.py printed:\n\n{blocks['text']}" in done.stdout
    assert f"-py {folder}/job.py" in done.stdout
    shutil.rmtree(folder)

"""The tutorial is followed to the letter, and must give the output that it shows."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from flinkenv_core.facts.releases import release
from flinkenv_packager.cluster.standalone import standalone
from support import ROOT

TUTORIAL = (ROOT / "docs/tutorial.md").read_text()
FILE = re.compile(r"(?m)^`([\w.]+)`[^\n]*:\n\n```\w+\n((?s:.*?))```")
BLOCK = re.compile(r"(?s)```(\w+)\n(.*?)```")


@pytest.mark.flink
@pytest.mark.extended
def test_the_tutorial_prints_what_it_shows():
    for name, text in FILE.findall(TUTORIAL):
        Path(name).write_text(text)
    steps = BLOCK.findall(FILE.sub("", TUTORIAL))
    assert steps

    with standalone(release("1.20.1"), python="3.11") as cluster:
        for kind, text in steps:
            if kind == "sh":
                printed = run(text, cluster)
            else:
                shown = ".*".join(re.escape(part.strip()) for part in text.split("..."))
                assert re.search(shown, printed, re.DOTALL), printed


def run(command, cluster):
    """What the command prints, or writes into the file that it names."""
    needs_cluster = not command.startswith("flinkenv")
    done = subprocess.run(
        ["bash", "-ec", f'PATH="{Path(sys.executable).parent}:$PATH"; {command}'],
        env=cluster.variables() if needs_cluster else None,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0, done.stdout
    _, _, written = command.partition(" > ")
    return Path(written.strip()).read_text() if written else done.stdout

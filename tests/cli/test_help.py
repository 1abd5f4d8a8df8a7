import os
import pkgutil
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from flinkenv.cli import commands
from support import flinkenv

COMMANDS = [module.name for module in pkgutil.iter_modules(commands.__path__)]


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_examples(name):
    assert f"flinkenv {name}" in flinkenv(name, "--help").stdout.partition("Examples:")[2]


def test_bash_completes_commands_flags_and_versions(tmp_path):
    tab = """
        tab() {
            COMP_WORDS=(flinkenv "$@") COMP_CWORD=$#
            $(complete -p flinkenv | sed 's/.*-F \\([^ ]*\\).*/\\1/') flinkenv
            echo "${COMPREPLY[@]}"
        }
    """
    typed = ["rec", "table --fo", "table --format h", "recommend --flink 2.3", "table --pyarrow 14"]
    script = ["flinkenv --install-completion >&2", "source ~/.bashrc", tab]
    script += [f"tab {shlex.join(line.split())}" for line in typed]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"HOME": str(tmp_path), "PATH": path}
    done = subprocess.run(
        ["bash", "-c", "\n".join(script)], env=env, capture_output=True, text=True
    )
    offered = [line.split() for line in done.stdout.splitlines()]
    assert len(offered) == len(typed), done.stderr
    expected = ["recommend", "--format", "html", "2.3.0", "14.0.2"]
    assert [
        word for word, words in zip(expected, offered, strict=True) if word in words
    ] == expected

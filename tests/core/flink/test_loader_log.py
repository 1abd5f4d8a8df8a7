import os
import subprocess
import sys

import pytest

from flinkenv_core.flink.loader_log import LibraryWatch


@pytest.mark.skipif(sys.platform != "linux", reason="It needs glibc's loader.")
def test_a_hidden_library_is_kept_from_python_and_not_from_system_programs(tmp_path):
    watch = LibraryWatch(tmp_path / "watch")
    env = os.environ | watch.variables()
    python = [sys.executable, "-c", "import ctypes; ctypes.CDLL('libacl.so.1')"]
    subprocess.run(python, env=env, check=True)
    watch.hide(item.path for item in watch.take() if item.path.name == "libacl.so.1")

    subprocess.run(["tar", "--version"], env=env, check=True)  # tar links to libacl.
    if not os.path.realpath(sys.executable).startswith("/usr/bin/"):
        assert b"too short" in subprocess.run(python, env=env, capture_output=True).stderr

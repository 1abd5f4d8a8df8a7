"""The variables under which flinkenv starts Flink and its jobs."""

import os
from collections.abc import Sequence
from pathlib import Path

from flinkenv_core.flink import loopback
from flinkenv_core.install.conda import Jdk
from flinkenv_core.system import process


def for_flink(
    java_home: Path, programs: Sequence[Path], work: Path, **more: str | Path
) -> dict[str, str]:
    """For any process of Flink's. `programs` are folders that go first on the PATH."""
    for name in ("tmp", "log"):
        (work / name).mkdir(exist_ok=True)
    folders = [*programs, os.environ.get("PATH", os.defpath)]
    return process.clean_environment(
        PATH=os.pathsep.join(map(str, folders)),
        JAVA_HOME=java_home,
        TMPDIR=work / "tmp",
        FLINK_LOG_DIR=work / "log",
        **more,
    )


def for_script(
    python: Path, jdk: Jdk, work: Path, java_options: str = "", **more: str | Path
) -> dict[str, str]:
    """For `python job.py`, where PyFlink starts a JVM of its own."""
    options = [loopback.java_tool_options(jdk), java_options, f"-Djava.io.tmpdir={work / 'tmp'}"]
    return for_flink(
        jdk.home,
        [python.parent, jdk.home / "bin"],
        work,
        JAVA_TOOL_OPTIONS=" ".join(filter(None, options)),
        PYTHONNOUSERSITE="1",
        # Otherwise PyFlink runs UDFs in the client, and opens a port on every interface.
        _python_worker_execution_mode="process",
        **more,
    )

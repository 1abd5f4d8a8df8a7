"""Keeps a JVM's listeners on loopback.

Beam's gRPC servers bind every interface, and no setting changes that. Nor does a local job read
Flink's own bind settings. A small Java agent covers both, and leaves Flink's code as it is.
"""

import functools
import zipfile
from pathlib import Path

from flinkenv_core.errors import MachineError
from flinkenv_core.install.conda import Jdk
from flinkenv_core.system import cache, process
from flinkenv_core.system.files import digest

_SOURCE = Path(__file__).with_name("LoopbackAgent.java")


def java_tool_options(jdk: Jdk) -> str:
    """For the JAVA_TOOL_OPTIONS variable, which every way of starting Flink passes on."""
    return f'"-javaagent:{_agent(jdk).path / "agent.jar"}" -Djava.net.preferIPv4Stack=true'


@functools.cache
def _agent(jdk: Jdk) -> cache.Entry:
    def build(folder: Path) -> None:
        done = process.run([jdk.home / "bin" / "javac", "-d", folder, _SOURCE])
        if not done.ok:
            raise MachineError(
                f"Java {jdk.version} does not work here: {done.output[-300:]}",
                "Check the disk, and that the cache's file system allows programs to run.",
            )
        with zipfile.ZipFile(folder / "agent.jar", "w") as jar:
            jar.writestr("META-INF/MANIFEST.MF", "Premain-Class: LoopbackAgent\n")
            jar.write(folder / "LoopbackAgent.class", "LoopbackAgent.class")

    key = digest(jdk.version, _SOURCE.read_text(encoding="utf-8"))
    return cache.entry("agents", key, build)

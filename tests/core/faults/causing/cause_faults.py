"""Makes ../logs by causing each fault in a real job: cause_faults.py [LOG_NAME]...

A log is named for the fault that `explain` must find in it, then a dot and where it came from.
"""

import contextlib
import functools
import os
import re
import shutil
import socket
import sys
import zipfile
from pathlib import Path

from uv import find_uv_bin

from flinkenv_core.facts.releases import release
from flinkenv_core.flink import job_env
from flinkenv_core.install import conda, distributions, resolver
from flinkenv_core.install.venv import assemble
from flinkenv_core.system import cache, process
from flinkenv_core.system.resources import SMOKE_JOB
from flinkenv_matrix.model.cell import Cell
from flinkenv_matrix.run import choose_pins
from flinkenv_matrix.run.jvm import CellClient, SharedJvm
from flinkenv_packager.cluster.jobs import Submission
from flinkenv_packager.cluster.standalone import standalone

JOB = Path(__file__).with_name("faulty_job.py")
LOGS = Path(__file__).parents[1] / "logs"
TIMEOUT = 600
RESOURCES = contextlib.ExitStack()


@functools.cache
def work():
    return RESOURCES.enter_context(cache.scratch())


def folder():
    path = work() / str(len(os.listdir(work())))
    path.mkdir()
    return path


def environment(flink="1.20.5", python="3.11", name="venv", without="", swap="", **pins):
    interpreter = conda.interpreter(python)
    chosen = choose_pins.choose(Cell(flink, python, "17", **pins), interpreter).pins
    swapped = resolver.resolve(resolver.ResolveRequest(interpreter, (swap,))).pins if swap else ()
    by_name = {pin.name: pin for pin in (*chosen, *swapped) if pin.name != without}
    members = distributions.fetch_all(by_name.values(), interpreter)
    return assemble(folder() / name, interpreter, members)


@functools.cache
def healthy():
    shared = RESOURCES.enter_context(contextlib.closing(SharedJvm()))
    return CellClient(environment(), conda.jdk("17"), folder(), shared)


def job(*arguments):
    return healthy().run_shared([JOB, *(arguments or ["none"])], TIMEOUT).output


def alone(env, java="17", arguments=(JOB, "none"), **variables):
    client = CellClient(env, conda.jdk(java), folder(), None)
    return client.run_alone(arguments, TIMEOUT, **variables).output


def worker(python):
    return job("none", f"python.executable={python}")


def rewritten(pattern, change, mode=0o755):
    """A worker with one file changed. Installed files are hard links, so it is replaced."""
    env = environment()
    path = next(env.site_packages.glob(pattern))
    content = change(path.read_bytes())
    path.unlink()
    if content is not None:
        path.write_bytes(content)
        path.chmod(mode)
    return worker(env.python)


def needing(old, new):
    return rewritten("pandas/_libs/window/aggregations*.so", lambda data: data.replace(old, new))


def wrapped(line):
    script = folder() / "python"
    script.write_text(f'#!/bin/sh\n{line}\nexec {healthy().environment.python} "$@"\n')
    script.chmod(0o755)
    return worker(script)


def archived(members, executable="env/bin/python", cut=False):
    path = folder() / "env.zip"
    with zipfile.ZipFile(path, "w") as archive:
        for name, (content, mode) in members.items():
            info = zipfile.ZipInfo(name)
            info.external_attr = (0o100000 | mode) << 16
            archive.writestr(info, content)
    if cut:
        os.truncate(path, path.stat().st_size // 2)
    return job("none", f"python.archives={path}#env", f"python.executable={executable}")


def interpreter(old=b"", new=b""):
    return conda.interpreter("3.11").executable.read_bytes().replace(old, new, 1)


def pyflink_zip():
    root = healthy().environment.site_packages
    with zipfile.ZipFile(folder() / "pyflink.zip", "w") as archive:
        for path in [*root.glob("pyflink/**/*.py"), *root.glob("pyflink/bin/*.sh")]:
            archive.write(path, path.relative_to(root))
    return wrapped(f"export PYTHONPATH={archive.filename}")


def other_jars(flink, python, jars):
    home = environment(jars, release(jars).default_python).site_packages / "pyflink"
    return alone(environment(flink, python), "11", [SMOKE_JOB], FLINK_HOME=str(home))


def without_python_jar():
    env = environment()
    next(env.site_packages.glob("pyflink/opt/flink-python*.jar")).unlink()
    command = [env.site_packages / "pyflink/bin/flink", "run", "-py", JOB, "none"]
    return process.run(
        command, env=job_env.for_script(env.python, conda.jdk("17"), folder())
    ).output


def with_c_locale():
    with zipfile.ZipFile(folder() / "data.zip", "w") as archive:
        archive.writestr("汇率.csv", "1")
    arguments = [JOB, "none", f"python.archives={archive.filename}"]
    return alone(environment(), arguments=arguments, LC_ALL="C")


def with_port_taken():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return job(
            "none", "rest.bind-address=127.0.0.1", f"rest.bind-port={taken.getsockname()[1]}"
        )


@functools.cache
def cluster(off_heap="128m"):
    settings = {
        "restart-strategy.type": "none",
        "taskmanager.memory.framework.off-heap.size": off_heap,
    }
    return RESOURCES.enter_context(standalone(release("1.20.5"), settings=settings))


def flink_run(*arguments, log="client", python=None, on=None):
    python, on = python or healthy().environment.python, on or cluster()
    daemon_log = on.work / f"{log}.log"
    earlier = daemon_log.stat().st_size if log != "client" else 0
    options = ["-pyclientexec", python, "-pyexec", python, *arguments]
    on.submit(Submission([str(option) for option in options]), TIMEOUT)
    return daemon_log.read_bytes()[earlier:].decode()


def relative_job():
    shutil.copy(JOB, cluster().work / "job.py")
    with zipfile.ZipFile(folder() / "data.zip", "w") as archive:
        archive.writestr("rates.csv", "1")
    return flink_run("-pyarch", archive.filename, "-py", "job.py", "none")


def over_2_gib():
    with open(folder() / "env.zip", "wb") as archive:
        archive.truncate(2**31)
    return flink_run("-py", JOB, "none", f"python.archives={archive.name}")


def pip(*arguments, python="3.11", **variables):
    venv = folder()
    process.run([conda.interpreter(python).executable, "-m", "venv", venv])
    command = [venv / "bin/python", "-m", "pip", "install", "--progress-bar=off", *arguments]
    return process.run(command, env=process.clean_environment(**variables), timeout=TIMEOUT).output


def without_index(installer):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        index = f"http://127.0.0.1:{closed.getsockname()[1]}/simple/"
        if installer == "uv":
            command = [find_uv_bin(), "pip", "install", "--dry-run", f"--default-index={index}"]
            return process.run([*command, f"--python={sys.executable}", "apache-flink"]).output
        return pip("--isolated", "--retries=1", f"--index-url={index}", "apache-flink==1.20.5")


def with_requirements():
    (requirements := folder() / "requirements.txt").write_text("six\n")
    return job("none", f"python.requirements={requirements}#{folder()}")


RUNNER = "pyflink/bin/pyflink-udf-runner.sh"
X86_64, AARCH64 = b"\x03\x00\x3e\x00", b"\x03\x00\xb7\x00"
FAULTS = {
    "healthy.client": job,
    "pandas-result-length.client": lambda: job("short_result"),
    "pandas-result-not-series.client": lambda: job("list_result"),
    "pandas-result-type.client": lambda: job("text_result"),
    "pandas-literal-arguments.client": lambda: job("literal_argument"),
    "timestamp-out-of-range.client": lambda: job("year_9999"),
    "udf-raised.client": lambda: job("divides_by_zero"),
    "udf-not-picklable.client": lambda: job("captures_lock"),
    "module-missing.client": lambda: job("imports_absent_module"),
    "job-code-runs-in-worker.client": lambda: job("starts_flink"),
    "worker-out-of-memory.client": lambda: job("exhausts_memory"),
    "worker-killed.client": lambda: job("is_killed"),
    "disk-full.client": lambda: job("fills_disk"),
    "too-many-open-files.client": lambda: job("leaks_files"),
    "no-time-zones.client": lambda: job("lacks_time_zones"),
    "no-ca-certificates.client": lambda: job("lacks_certificates"),
    "connector-jar-missing.client": lambda: job("absent_connector"),
    # Little room, as after several Python jobs. The client sees whichever allocation fails.
    "jvm-direct-memory.flink-run": lambda: flink_run("-py", SMOKE_JOB, on=cluster("76m")),
    "jvm-direct-memory.shuffle": lambda: flink_run("-py", SMOKE_JOB, on=cluster("66m")),
    "jvm-error-on-reply.flink-run": lambda: flink_run("-py", SMOKE_JOB, on=cluster("72m")),
    "jvm-out-of-memory.client": lambda: job("huge_rows"),
    "port-in-use.client": with_port_taken,
    "glibc-too-old.client": lambda: needing(b"GLIBC_2.14\0", b"GLIBC_2.38\0"),
    "libstdcxx-too-old.client": lambda: needing(b"CXXABI_1.3\0", b"CXXABI_1.4\0"),
    "shared-library-missing.client": lambda: needing(b"libgcc_s.so.1", b"libsasl9.so.2"),
    "libpython-missing.client": lambda: archived(
        {"bin/python": (interpreter(b"libpthread.so.0", b"libpython3.so.1"), 0o755)}
    ),
    "no-standard-library.client": lambda: wrapped("export PYTHONHOME=/opt/python"),
    "wrong-platform.client": lambda: archived(
        {"bin/python": (interpreter(X86_64, AARCH64), 0o755)}
    ),
    "interpreter-not-executable.client": lambda: archived({"bin/python": (interpreter(), 0o644)}),
    "interpreter-not-found.client": lambda: archived({"venv/bin/python": (b"", 0o755)}),
    "archive-unreadable.client": lambda: archived({"bin/python": (bytes(999), 0o755)}, cut=True),
    "runner-not-executable.client": lambda: rewritten(RUNNER, bytes, 0o644),
    "runner-missing.client": lambda: rewritten(RUNNER, lambda _: None),
    "pyflink-from-zip.client": pyflink_zip,
    "interpreter-prints-at-start.client": lambda: wrapped("echo Activated orders"),
    "space-in-interpreter-path.client": lambda: worker(environment(name="my env").python),
    "worker-has-no-pyflink.client": lambda: worker(conda.interpreter("3.11").executable),
    "no-python-on-path.client": lambda: worker("python3.99"),
    "python-minor-differs.client": lambda: worker(environment(python="3.10").python),
    "worker-cannot-start.client": lambda: rewritten("grpc/_channel.py", lambda data: data[:20000]),
    "worker-has-no-pip.client": with_requirements,
    "pkg-resources-missing.client": lambda: worker(environment(without="setuptools").python),
    "pandas-built-for-numpy-1.client": lambda: worker(
        environment("2.2.1", pandas="2.0.3", numpy="2.1.3").python
    ),
    "beam-hides-import-error.client": lambda: worker(
        environment(pandas="2.0.3", pyarrow="20.0.0", numpy="2.1.3").python
    ),
    "pyarrow-built-for-numpy-1.client": lambda: worker(environment(numpy="2.1.3").python),
    "pyarrow-before-numpy-1-20.client": lambda: alone(
        environment("1.11.0", "3.7", numpy="1.21.6"), "11", [SMOKE_JOB]
    ),
    "pandas-map-column.client": lambda: alone(
        environment("2.3.0", "3.12"), "17", [JOB, "map_column"]
    ),
    "java-module-closed.client": lambda: alone(environment("1.16.3", "3.9")),
    "arrow-direct-buffer.client": lambda: alone(environment("1.18.1", "3.10"), "21"),
    "java-too-old.client": lambda: alone(environment("2.3.0", "3.12"), "8"),
    "java-missing.client": lambda: alone(environment(), JAVA_HOME="/opt/jdk"),
    "jvm-cannot-allocate.client": lambda: alone(environment(), JVM_ARGS="-Xmx900000g"),
    "archive-name-outside-locale.client": with_c_locale,
    "cloudpickle-differs.client": lambda: worker(environment(swap="cloudpickle==2.0.0").python),
    "import-failed.client": lambda: alone(
        environment(), arguments=["-c", "from pyflink.table import BatchTableEnvironment"]
    ),
    "jvm-metaspace.client": lambda: alone(environment(), JVM_ARGS="-XX:MaxMetaspaceSize=20m"),
    "flink-versions-differ.client": lambda: other_jars("1.11.4", "3.7", jars="1.16.3"),
    "flink-versions-differ.newer-client": lambda: other_jars("1.20.5", "3.11", jars="1.12.5"),
    "flink-jars-missing.client": lambda: alone(environment(without="apache-flink-libraries")),
    "flink-python-jar-missing.client": without_python_jar,
    "client-has-no-pyflink.flink-run": lambda: flink_run(
        "-py", JOB, python=conda.interpreter("3.11").executable
    ),
    "healthy.taskmanager": lambda: flink_run("-py", JOB, "none", log="taskmanager"),
    "udf-raised.taskmanager": lambda: flink_run(
        "-py", JOB, "imports_absent_name", log="taskmanager"
    ),
    "worker-killed.taskmanager": lambda: flink_run("-py", JOB, "is_killed", log="taskmanager"),
    "pandas-result-length.jobmanager": lambda: flink_run(
        "-py", JOB, "short_result", log="jobmanager"
    ),
    "relative-job-path.flink-run": relative_job,
    "job-file-missing.flink-run": lambda: flink_run("-py", "/opt/jobs/orders.py"),
    "archive-over-2-gib.flink-run": over_2_gib,
    "wrong-package-name.pip": lambda: pip(
        "--dry-run", "--only-binary=:all:", "--no-deps", "pyflink"
    ),
    "pemja-needs-jdk.pip": lambda: pip("--no-binary=pemja", "pemja==0.4.1", JAVA_HOME=folder()),
    "no-wheel-for-python.pip": lambda: pip("--dry-run", "apache-flink==1.18.0"),
    "pyarrow-capped-by-beam.pip": lambda: pip(
        "--dry-run", "apache-beam==2.48.0", "pyarrow>=14.0.1"
    ),
    "requirements-conflict.pip": lambda: pip("--dry-run", "requests==2.31.0", "idna==2.0"),
    "no-such-release.pip": lambda: pip("apache-flink==1.20.99"),
    "compiler-missing.pip": lambda: pip(
        "--no-binary=:all:", "netifaces==0.11.0", CC="/opt/bin/gcc"
    ),
    "index-unreachable.pip": lambda: without_index("pip"),
    "index-unreachable.uv": lambda: without_index("uv"),
    "beam-hides-pyarrow-error.client": lambda: worker(
        environment(pandas="2.1.4", pyarrow="26.0.1", numpy="1.26.4").python
    ),
    "pandas-3-string-columns.client": lambda: alone(
        environment(pandas="3.0.6", pyarrow="10.0.1"), arguments=[SMOKE_JOB]
    ),
    "pyarrow-before-stream-format.client": lambda: alone(
        environment("1.11.4", "3.7", pandas="0.25.3", pyarrow="0.14.1"), "11", [SMOKE_JOB]
    ),
}


def portable(log):
    """Without this machine's paths, name and index, and with three frames of each Java stack."""
    log = re.sub(r"(?m)^(?:Picked up JAVA_TOOL_OPTIONS| *Looking in ).*\n", "", log)
    log = re.sub(r"https?://(?!127\.0\.0\.1|localhost)[^/\s]+", "https://example.org", log)
    log = re.sub(rf"{re.escape(str(work()))}(/\d+)?", "/opt/job", log)
    log = re.sub(rf"{re.escape(str(cache.cache_dir()))}(/[\w.-]+){{2}}", "/opt/flinkenv", log)
    for script in (JOB, SMOKE_JOB):
        log = log.replace(str(script.parent), "/opt/job")
    log = log.replace(sys.prefix, "/opt/venv").replace(str(Path.home()), "/home/flink")
    log = re.sub(rf"\b{re.escape(socket.gethostname())}\b", "node", log)
    # A TaskManager logs every environment variable of the worker.
    log = re.sub(r"(?m)^payload: .*$", 'payload: "..."', log)
    return re.sub(r"(?m)((?:^\s+at .*\n){3})(?:^\s+at .*\n)+", r"\1", log)


if __name__ == "__main__":
    with RESOURCES:
        for name in sys.argv[1:] or FAULTS:
            print(name, flush=True)
            (LOGS / f"{name}.log").write_text(portable(FAULTS[name]()), encoding="utf-8")

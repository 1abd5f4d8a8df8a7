"""Jobs, and archives with one thing wrong with them."""

import subprocess
import zipfile
from pathlib import Path

from flinkenv_core.install.resolver import Pin
from flinkenv_packager.artifact.formats import Format
from flinkenv_packager.artifact.manifest import NAME, Manifest

FLINK = "1.20.5"
SITE = "lib/python3.11/site-packages"

HELPERS = """
import sys
from pyflink.table.udf import udf
from pyflink.table import DataTypes

def label(n):
    return "order-%d" % n

@udf(input_types=[DataTypes.INT()], result_type=DataTypes.STRING())
def where(n):
    return "%s in %s" % (label(n), sys.executable.rpartition("/python-archives/")[2])
"""
_JOB = """
from pyflink.table import DataTypes, EnvironmentSettings, TableEnvironment
from pyflink.table.udf import udf

t_env = TableEnvironment.create(EnvironmentSettings.new_instance().in_streaming_mode().build())
{setup}

@udf(result_type=DataTypes.STRING())
def describe(n):
    import sys, helpers
    {body}

t_env.create_temporary_system_function("describe_order", describe)
t_env.execute_sql("CREATE TABLE orders (n INT) WITH ('connector' = 'datagen'{bounds})")
t_env.execute_sql("CREATE TABLE nowhere (line STRING) WITH ('connector' = 'blackhole')")
{end}
"""
_ONE_ROW = ", 'fields.n.kind' = 'sequence', 'fields.n.start' = '7', 'fields.n.end' = '7'"
PRINTS = 'print(*t_env.execute_sql("SELECT describe_order(n) FROM orders").collect())'
DETACHES = 't_env.execute_sql("INSERT INTO nowhere SELECT describe_order(n) FROM orders")'
FROM_THE_ARCHIVE = "order-7 in env/bin/python"
_WHERE = 'return helpers.label(n) + " in " + sys.executable.rpartition("/python-archives/")[2]'


def job(path, *, setup="", body=_WHERE, end=PRINTS, endless=False):
    bounds = ", 'rows-per-second' = '1'" if endless else _ONE_ROW
    Path(path).write_text(_JOB.format(setup=setup, body=body, bounds=bounds, end=end))
    return Path(path).absolute()


def manifest(format_="zip", flink=FLINK, **fields):
    pins = (Pin("apache-flink", flink), Pin("pandas", "2.2.3"))
    return Manifest(Format(format_), flink, "3.11.9", "2.28", "x86_64", pins, **fields)


def hollow(path, format_="zip", flink=FLINK, **fields):
    """An archive that holds its manifest and nothing else."""
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(NAME, manifest(format_, flink, **fields).to_json())
    return Path(path).absolute()


def altered(source, target, *, without=lambda name: False, extra=None):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for info in old.infolist():
            if not without(info.filename):
                content = old.read(info)
                new.writestr(info, content, zipfile.ZIP_STORED)
        for name, content in (extra or {}).items():
            new.writestr(name, content)
    return Path(target).absolute()


def compiled(path, source, *options):
    command = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", path, *options]
    subprocess.run(command, input=source, text=True, check=True)
    return Path(path).read_bytes()


def native_package(library):
    """The files of an installed package that loads this library when it is imported."""
    files = {
        "fastmath/__init__.py": "import ctypes\nctypes.CDLL(__path__[0] + '/_core.so')\n",
        "fastmath/_core.so": library,
    }
    files["fastmath-1.0.dist-info/RECORD"] = "".join(f"{name},,\n" for name in files)
    return {f"{SITE}/{name}": content for name, content in files.items()}


def needs_a_library_of_this_machine(folder):
    compiled(folder / "libhostonly.so", "int host_only(void) { return 1; }")
    source = "int host_only(void); int answer(void) { return host_only(); }"
    options = [f"-L{folder}", f"-Wl,-rpath,{folder}", "-lhostonly"]
    return native_package(compiled(folder / "core.so", source, *options))


def needs_glibc_2_34(folder):
    """As any threaded library does that was compiled on Debian 12 or Ubuntu 22.04."""
    source = (
        "#include <pthread.h>\nint answer(pthread_t thread) { return pthread_join(thread, 0); }"
    )
    return native_package(compiled(folder / "core.so", source))

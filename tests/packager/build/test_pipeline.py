"""Whole builds, through the CLI, of a project with private, local and compiled dependencies."""

import contextlib
import importlib.metadata
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
from packaging.utils import canonicalize_name

from flinkenv_core.facts.releases import newest_patches
from flinkenv_core.install import conda, distributions
from flinkenv_core.install.resolver import JARS
from flinkenv_core.system import cache
from flinkenv_core.system.files import sha256_of, walk_files
from flinkenv_packager import inputs
from flinkenv_packager.locking import lock, replanning
from samples.packages import (
    CASES,
    READ_PICKLED_TYPE,
    SITE,
    TARGET,
    WRITE_PICKLED_TYPE,
    library,
    private_index,
    wheel,
    write,
)
from support import flinkenv, flinkenv_json

pytestmark = pytest.mark.flink

PASSWORD = "hunter2-hunter2"
OWN_FILES = {
    "orders/__init__.py": "import flinkenv_private, speedup\nRATE = speedup.answer()\n",
    "speedup/setup.py": "from setuptools import Extension, setup\n"
    "setup(name='speedup', version='1', ext_modules=[Extension('speedup', ['speedup.c'])])\n",
    "speedup/speedup.c": """#include <Python.h>
static PyObject *answer(PyObject *self, PyObject *none) { return PyLong_FromLong(42); }
static PyMethodDef methods[] = {{"answer", answer, METH_NOARGS}, {0}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "speedup", __FILE__, -1, methods};
PyMODINIT_FUNC PyInit_speedup(void) { return PyModule_Create(&module); }
""",
}
WORKER = "--provision_endpoint=localhost:1"
GARBAGE_JOB = """
from pyflink.table import EnvironmentSettings, TableEnvironment
from pyflink.table.udf import udf

@udf(result_type="STRING", deterministic=False)
def collector():
    import gc, weakref
    class Cycle: pass
    cycle = Cycle()
    cycle.itself, alive = cycle, weakref.ref(cycle)
    del cycle
    churn = [[] for _ in range(100_000)]
    return f"frozen={gc.get_freeze_count() > 100_000} collected={alive() is None}"

env = TableEnvironment.create(EnvironmentSettings.in_batch_mode())
env.create_temporary_system_function("collector", collector)
print(*env.execute_sql("SELECT collector()").collect())
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root = write(tmp_path_factory.mktemp("build") / "订单 jobs", OWN_FILES)
    served = tmp_path_factory.mktemp("index")
    wheel(served / "flinkenv-private", "flinkenv_private", {"flinkenv_private.py": ""})
    with private_index(served, f"me:{PASSWORD}") as address:
        lines = f"--extra-index-url http://me:{PASSWORD}@{address}\nflinkenv-private\n./speedup\n"
        write(root, {"requirements.txt": lines})
        done = flinkenv(
            *("-v", "build", *TARGET, "-r", "requirements.txt", "--include", "orders", "--json"),
            *("--pylock", "pylock.toml", "--sbom", "sbom.json", "-o", "env.zip"),
            cwd=root,
        )
        yield SimpleNamespace(root=root, built=json.loads(done.stdout), log=done.stderr)


@pytest.fixture(scope="module")
def unpacked(project, tmp_path_factory):
    folder = tmp_path_factory.mktemp("elsewhere")
    subprocess.run(["unzip", "-q", project.root / "env.zip", "-d", folder], check=True)
    return folder


def python(folder, code, *arguments, **env):
    command = [folder / "bin/python", "-B", "-c", code, *arguments]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return done.stdout.strip()


def test_the_report_describes_the_verified_file(project):
    built, archive = project.built, project.root / "env.zip"
    assert built["verified"] is True
    assert (built["artifact"], built["sha256"]) == (str(archive), sha256_of(archive))
    assert 0.95 * built["bytes"] < sum(built["sizes"].values()) < archive.stat().st_size
    assert built["packages"]["speedup"] == "1"
    assert built["modules"] == ["orders"]
    names = {c["name"] for c in json.loads((project.root / "sbom.json").read_text())["components"]}
    assert names >= {"python", "openssl", *built["packages"]} - {JARS}


def test_the_bill_of_materials_meets_cyclonedxs_schema(project):
    text, schema = (project.root / "sbom.json").read_text(), JsonStrictValidator(SchemaVersion.V1_6)
    assert schema.validate_str(text) is None
    assert schema.validate_str(text.replace("SHA-256", "SHA256")) is not None


def test_the_bill_lists_exactly_what_is_shipped_with_licences_and_hashes(project, unpacked):
    components = json.loads((project.root / "sbom.json").read_text())["components"]
    of_kind = {
        kind: {c["name"]: c for c in components if c["purl"].startswith(f"pkg:{kind}/")}
        for kind in ("pypi", "conda")
    }
    infos = {canonicalize_name(p.name.split("-")[0]): p for p in unpacked.glob(f"{SITE}*-info")}
    assert of_kind["pypi"].keys() == infos.keys() - {JARS}
    assert of_kind["conda"].keys() == set(os.listdir(unpacked / "share/licenses"))
    assert of_kind["conda"].keys() >= {"openssl", "libffi", "libstdcxx", "ca-certificates"}
    assert not of_kind["conda"].keys() & {"tk", "readline", "libnsl", "ld_impl_linux-64"}
    unlicensed = {c["name"] for c in components if "NOASSERTION" in str(c["licenses"])}
    assert unlicensed == {"speedup", "flinkenv-private"}

    exported = tomllib.loads((project.root / "pylock.toml").read_text())["packages"]
    for package in (p for p in exported if p["name"] not in (JARS, "speedup")):
        files = package.get("wheels") or [package["sdist"]]
        (stated,) = of_kind["pypi"][package["name"]]["hashes"]
        if package["name"] != "flinkenv-private":  # Its index gives no hashes.
            assert stated["content"] in [file["hashes"]["sha256"] for file in files]


def test_licence_texts_ship_and_no_part_of_the_interpreter_is_under_the_plain_gpl(unpacked):
    texts = {
        "share/licenses/openssl/LICENSE.txt": "Apache License",
        "share/licenses/libgcc/GPL-3.0.txt": "GNU GENERAL PUBLIC LICENSE",
        "share/licenses/libgcc/RUNTIME.LIBRARY.EXCEPTION": "RUNTIME LIBRARY EXCEPTION",
        f"{SITE}apache_beam-2.48.0.dist-info/licenses/Apache-2.0.txt": "Apache License",
    }
    assert [name for name, text in texts.items() if text not in (unpacked / name).read_text()] == []
    assert not [*unpacked.glob("lib/libreadline*"), *unpacked.glob("lib/*/lib-dynload/readline*")]
    python(unpacked, "import pdb, code, getpass, curses, uuid")


def test_a_scanner_reads_the_bill(project):
    scanner = conda.install(conda.solve(["osv-scanner"])).path / "bin/osv-scanner"
    shutil.copy(project.root / "sbom.json", "env.cdx.json")
    # With no database of vulnerabilities, which only the internet has.
    command = [scanner, "scan", "source", "-L", "env.cdx.json", "--offline", "--all-packages"]
    done = subprocess.run([*command, "--format=json"], capture_output=True, text=True)
    read = {p["package"]["name"] for r in json.loads(done.stdout)["results"] for p in r["packages"]}
    assert read >= project.built["packages"].keys() - {JARS}


def test_no_credential_and_no_build_path_gets_out(project, unpacked):
    assert PASSWORD not in project.log
    private = [PASSWORD, str(project.root.parent), str(cache.cache_dir())]
    beside = [project.root / name for name in ("env.zip.lock.json", "pylock.toml", "sbom.json")]
    for path in [*beside, *(unpacked / name for name in walk_files(unpacked))]:
        data = path.read_bytes()
        assert not [text for text in private if text.encode() in data], path


def test_all_of_the_plain_installation_is_there_but_jars_and_generated_c(project, unpacked):
    plan = replanning.replan(lock.load(project.root / "env.zip.lock.json"), inputs.read())
    pins = [pin for pin in plan.pins if pin.name != JARS]
    plain = distributions.merge(distributions.fetch_all(pins, plan.python))
    gone = [name for name in plain if not (unpacked / name.replace("site/", SITE, 1)).exists()]
    assert all(name.endswith(("_fast.c", ".jar")) for name in gone), gone
    assert not list(unpacked.glob(f"{SITE}pyflink/**/*.jar"))
    python(unpacked, "import pandas.tests, pyarrow.flight, sqlite3, lzma, ctypes, orders")
    assert subprocess.run([unpacked / "bin/f2py", "-v"], capture_output=True).stdout[:2] == b"1."


def test_every_library_loads_with_nothing_of_the_host_but_glibc(unpacked):
    mapped = python(
        unpacked,
        """import ctypes, pathlib, sys
for path in pathlib.Path(sys.prefix).rglob("*.so*"):
    if not path.name.startswith("libpython") and path.read_bytes()[:4] == b"\\x7fELF":
        if not path.parent.name.endswith(".libs"):
            ctypes.CDLL(path, mode=1)
print(open("/proc/self/maps").read())""",
    )
    outside = {path for path in re.findall(r"/\S+\.so\S*", mapped) if str(unpacked) not in path}
    glibc = r"(ld-linux.*|lib(c|m|dl|rt|util|pthread|resolv))[-.]"
    assert [path for path in outside if not re.match(glibc, os.path.basename(path))] == []


def test_tls_roots_and_time_zones_work_and_the_hosts_setting_wins(unpacked, tmp_path):
    count = "import ssl; print(ssl.create_default_context().cert_store_stats()['x509_ca'])"
    assert int(python(unpacked, count)) > 100
    roots = (unpacked / "ssl/cacert.pem").read_text()
    (tmp_path / "own.pem").write_text(re.search(r"(?s)-----BEGIN.*?END[^\n]*\n", roots)[0])
    assert python(unpacked, count, SSL_CERT_FILE=str(tmp_path / "own.pem")) == "1"
    assert python(unpacked, count, SSL_CERT_DIR=str(tmp_path)) == "0"
    assert python(unpacked, "import zoneinfo; print(zoneinfo.ZoneInfo('Asia/Tokyo'))")
    libdir = python(unpacked, "import find_libpython; print(find_libpython.find_libpython())")
    assert libdir.startswith(str(unpacked))


def test_an_authority_that_is_only_in_the_nodes_bundle_is_trusted_beside_ours(unpacked, tmp_path):
    subject = ["-subj", "/O=Company", "-newkey", "rsa:2048", "-nodes", "-keyout", "key"]
    subprocess.run(["openssl", "req", "-x509", *subject, "-out", "bundle.crt"], check=True)
    code = f"""import os, _flinkenv
del os.environ["SSL_CERT_FILE"], os.environ["SSL_CERT_DIR"]
_flinkenv.NODE_BUNDLES = ["/absent", {str(tmp_path / "bundle.crt")!r}]
_flinkenv.choose_authorities()
import ssl
trusted = ssl.create_default_context().get_ca_certs()
print("'Company'" in str(trusted), len(trusted) > 100)"""
    assert python(unpacked, code) == "True True"


@pytest.mark.parametrize(
    "before",
    ["", "import importlib.util; importlib.util.find_spec('pyarrow')", "import pandas"],
)
def test_data_that_holds_a_pickle_runs_nothing(unpacked, before):
    python(unpacked, WRITE_PICKLED_TYPE)
    assert "CVE-2023-47248" in python(unpacked, f"{before}\n{READ_PICKLED_TYPE}")
    assert not Path("ran").exists()
    # With no start-up hook, the same file does run.
    command = [unpacked / "bin/python", "-BS", "-c", READ_PICKLED_TYPE]
    subprocess.run(command, env={"PYTHONPATH": unpacked / SITE}, check=True)
    assert Path("ran").exists()


def test_a_lock_says_when_another_compressor_may_give_other_bytes(project, tmp_path):
    moved = shutil.copytree(project.root, tmp_path / "moved")
    locked = json.loads((moved / "env.zip.lock.json").read_text())
    assert locked["compressors"] == {"deflate": importlib.metadata.version("deflate")}
    write(moved, {"old.lock.json": json.dumps(locked | {"compressors": {"deflate": "0.1"}})})
    done = flinkenv("build", "--lock", "old.lock.json", "--no-verify", "-o", "env.zip", cwd=moved)
    assert "compressed by deflate 0.1" in done.stderr


def test_a_nodes_user_packages_shadow_nothing(unpacked, tmp_path):
    write(tmp_path, {f".local/{SITE}six.py": ""})
    found = python(unpacked, "import six; print(six.__file__)", HOME=str(tmp_path))
    assert found.startswith(str(unpacked))


def test_a_worker_compiles_next_to_nothing(unpacked):
    code = """import sys, warnings
warnings.simplefilter("ignore")
compiled = []
sys.addaudithook(lambda event, args: event == "compile" and compiled.append(str(args[1])))
import pandas, pyarrow, orders, pyflink.fn_execution.beam.beam_sdk_worker_main
print(sum(name.endswith(".py") for name in compiled), len(sys.modules))"""
    compiled, imported = map(int, python(unpacked, code).split())
    assert compiled < 5 < 1000 < imported


@pytest.mark.parametrize(
    ("arguments", "before", "expected"),
    [
        ([], "", "True False"),
        ([WORKER], "", "True True"),
        ([WORKER], "gc.disable()", "False True"),
        ([WORKER], "sys.modules['google.protobuf'] = None", "True True"),
    ],
    ids=["not a worker", "a worker", "turned off before", "the import fails"],
)
def test_the_collector_rests_only_while_a_worker_imports_beam(
    unpacked, arguments, before, expected
):
    code = f"""import contextlib, gc, sys
{before}
with contextlib.suppress(ImportError):
    import apache_beam
print(gc.isenabled(), gc.get_freeze_count() > 1000)"""
    assert python(unpacked, code, *arguments, PYTHONWARNINGS="ignore") == expected


@pytest.mark.extended
def test_flinks_worker_is_recognised_and_still_collects_a_udfs_garbage(project, tmp_path):
    write(tmp_path, {"job.py": GARBAGE_JOB})
    done = flinkenv("verify", project.root / "env.zip", "--job", "job.py")
    assert "frozen=True collected=True" in done.stdout + done.stderr


@contextlib.contextmanager
def offline():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        proxy = "http://{}:{}".format(*deaf.getsockname())
        names = ["http_proxy", "https_proxy", "all_proxy"]
        yield {n: proxy for name in names for n in (name, name.upper())} | {"NO_PROXY": ""}


def test_the_lock_rebuilds_offline_and_prints_how_to_use_it(project, tmp_path):
    with offline() as env:
        locked = project.root / "env.zip.lock.json"
        done = flinkenv("build", "--lock", locked, "--no-verify", "-o", "again.zip", env=env)
    assert sha256_of("again.zip") == project.built["sha256"]
    for text in ["-pyexec env/bin/python", "add_python_archive(", "pyarrow", "not verified"]:
        assert text in done.stdout


def test_the_same_lock_gives_the_same_bytes_anywhere_and_its_cache_can_move(project, tmp_path):
    moved = shutil.copytree(project.root, tmp_path / "moved", copy_function=shutil.copyfile)
    again = flinkenv_json(
        *("build", "--lock", "env.zip.lock.json", "-r", "requirements.txt", "--no-verify"),
        *("--jobs", "3", "-o", "other.zip"),
        cwd=moved,
        umask=0o077,
        env={"FLINKENV_CACHE_DIR": str(tmp_path / "冷 cache"), "TZ": "Asia/Tokyo", "LC_ALL": "C"},
    )
    restored = shutil.copytree(tmp_path / "冷 cache", tmp_path / "restored", symlinks=True)
    shutil.rmtree(tmp_path / "冷 cache")
    with offline() as env:
        rebuild = ["build", "--lock", "env.zip.lock.json", "--no-verify", "-o", "third.zip"]
        third = flinkenv_json(*rebuild, cwd=moved, env=env | {"FLINKENV_CACHE_DIR": str(restored)})
    shutil.rmtree(restored)
    assert third["sha256"] == again["sha256"]
    crcs = [
        {(member.filename, member.CRC) for member in zipfile.ZipFile(path).infolist()}
        for path in (project.root / "env.zip", moved / "other.zip")
    ]
    assert crcs[0] ^ crcs[1] == set()
    assert again["sha256"] == project.built["sha256"]


def test_a_lock_that_no_longer_fits_is_refused(project):
    locked = ["build", "--lock", project.root / "env.zip.lock.json", "-o", "env.zip"]
    assert "tenacity" in flinkenv(*locked, "tenacity", expect=1).stderr
    assert "--flink: 1.20.5 -> 2.3" in flinkenv(*locked, "--flink", "2.3", expect=1).stderr


def test_an_artifact_that_fails_verification_replaces_nothing(tmp_path):
    write(tmp_path, {"env.zip": "earlier", "broken.py": "import left_out_of_requirements"})
    done = flinkenv("build", *TARGET, "--include", "broken.py", "-o", "env.zip", expect=1)
    assert "left_out_of_requirements" in done.stderr
    assert sorted(os.listdir()) == ["broken.py", "env.zip"]
    assert Path("env.zip").read_text() == "earlier"


def test_a_library_is_brought_from_conda_forge_or_refused_by_name(tmp_path):
    def needing(soname):
        stub = library(tmp_path / soname, "void tbb(void) {}", f"-Wl,-soname,{soname}")
        flags = ["-Wl,--no-as-needed", stub, "-Wl,--enable-new-dtags,-rpath,$ORIGIN"]
        files = {"needy/lib.so": library(tmp_path / "lib.so", "int x;", *flags).read_bytes()}
        return ["build", *TARGET, wheel(tmp_path, "needy", files), "--no-verify", "-o", "env.zip"]

    assert "libsecret9.so.1" in flinkenv(*needing("libsecret9.so.1"), expect=1).stderr
    flinkenv(*needing("libsnappy.so.1"))
    assert "snappy" in [pin.name for pin in lock.load(Path("env.zip.lock.json")).libraries]
    subprocess.run(["unzip", "-q", "env.zip", "-x", "*/site-packages/[a-mo-z]*"], check=True)
    code = (
        f"import ctypes; ctypes.CDLL('{SITE}needy/lib.so'); print(open('/proc/self/maps').read())"
    )
    assert f"{tmp_path}/lib/libsnappy.so.1" in python(tmp_path, code)


def test_a_wheelhouse_and_an_aws_zip_hold_only_what_is_needed(tmp_path):
    own = wheel(tmp_path, "own", {"own.py": ""}, requires=["apache-flink", "tenacity", "six"])
    write(tmp_path, {"main.py": "", "kafka.jar": "", "helper.py": ""})
    common = ["build", *TARGET, own, "pandas>=2", "--include", "helper.py", "--no-verify"]
    aws = flinkenv_json(*common, "--format=aws", "--job=main.py", "--jar=kafka.jar", "-o", "a.zip")
    assert aws["runtime_properties"] == {
        "python": "main.py",
        "pyFiles": "dep/",
        "jarfile": "lib/kafka.jar",
    }
    tops = {re.sub(r"^dep/(\w+).*", r"\1", name) for name in zipfile.ZipFile("a.zip").namelist()}
    assert tops == {
        "flinkenv-manifest.json",
        "main.py",
        "lib/kafka.jar",
        "dep/",
        "helper",
        "own",
        "tenacity",
        *("dateutil", "python_dateutil", "pytz", "six", "tzdata"),
    }

    common.remove("pandas>=2")
    flinkenv(*common, "--format", "wheelhouse", "-o", "house")
    listed = re.findall(r"(\w+)==", Path("house/requirements.txt").read_text())
    assert listed == ["own", "six", "tenacity", "flinkenv_included"]
    assert len(list(Path("house/wheels").glob("*.whl"))) == len(listed)


@pytest.mark.extended
def test_a_venv_runs_jobs_by_itself_after_the_cache_is_gone(tmp_path):
    assert flinkenv_json("build", *TARGET, "--format", "venv", "-o", "venv")["verified"]
    for name in walk_files(tmp_path / "venv"):
        assert (tmp_path / "venv" / name).resolve().is_relative_to(tmp_path)
        assert (tmp_path / "venv" / name).stat().st_nlink == 1
    code = "from pyflink.find_flink_home import _find_flink_home as home; print(home())"
    script = f"source venv/bin/activate && python -c '{code}'"
    home = subprocess.run(["bash", "-c", script], capture_output=True, text=True, env={}).stdout
    assert list(Path(home.strip()).glob("lib/flink-dist*.jar"))


@pytest.mark.extended
@pytest.mark.parametrize(
    "arguments",
    [
        [*TARGET, "--glibc", "2.17", "-o", "env.tar.gz"],
        ["-r", CASES / "newer-pyarrow.txt", "--allow-undeclared", "-o", "env.zip"],
        ["--flink", "1.16", "lz4", "--include", "helper.py", "--format=wheelhouse", "-o", "w"],
        ["--flink", "1.11", "lz4", "--include", "helper.py", "--format=wheelhouse", "-o", "w"],
        [*TARGET, "tenacity", "lz4", "--include", "helper.py", "--format=wheelhouse", "-o", "w"],
        [
            *TARGET,
            "lz4",
            "--include",
            "helper.py",
            "--format=aws",
            "--job=helper.py",
            "-o",
            "a.zip",
        ],
    ],
    ids=lambda arguments: " ".join(Path(a).name for a in arguments if a not in TARGET[::2]),
)
def test_it_builds_and_verifies(arguments, tmp_path):
    write(tmp_path, {"helper.py": "import lz4.frame"})
    built = flinkenv_json("build", *arguments)
    assert built["verified"]
    print(built["flink"], built["python"], built["bytes"])
    if Path(built["artifact"]).is_file():
        Path(built["artifact"]).unlink()


@pytest.mark.extended
@pytest.mark.parametrize("release", newest_patches(), ids=lambda release: release.line)
def test_every_line_of_the_table_builds_and_verifies(release):
    name = "env.tar.gz" if release.at_least("1.14") else "env.zip"
    verification = flinkenv_json("build", "--flink", release.line, "-o", name)["verification"]
    assert verification["versions"]["flink"] == release.version
    Path(name).unlink()


def test_a_build_loads_the_verifier_only_when_it_verifies():
    code = "import sys, flinkenv_packager.build.dispatch; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "flinkenv_packager.build.pipeline" in loaded
    assert "flinkenv_packager.verify.verify" not in loaded

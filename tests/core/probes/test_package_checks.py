"""The checks that run in a worker, in a real Python on made-up packages."""

import sys
import sysconfig
import zipfile

import pytest

from flinkenv_core.flink import worker_checks
from flinkenv_core.flink.worker_checks import WorkerChecks
from flinkenv_core.probes import package_checks
from flinkenv_core.system import process
from samples.packages import library, wheel, write

EXTENSION = sysconfig.get_config_var("EXT_SUFFIX")


@pytest.fixture
def site(tmp_path):
    return tmp_path / "site-packages"


@pytest.fixture
def install(site, tmp_path):
    def unpack(name, files, **options):
        with zipfile.ZipFile(wheel(tmp_path, name, files, **options)) as packed:
            packed.extractall(site)

    return unpack


@pytest.fixture
def failure(site, tmp_path):
    def run(**fields):
        checks = WorkerChecks(notes=str(tmp_path / "notes"), **fields)
        checks.write(write(site, {"empty": ""}))
        command = [sys.executable, "-BS", "-c", f"import {worker_checks.MODULE}"]
        done = process.run(command, cwd=site)
        cause = None if done.ok else checks.failure_in(done)
        assert done.ok or cause, done.output
        return cause and f"{cause.text} {cause.fix}"

    return run


def compiled(tmp_path, name, body):
    code = f"int absent(void); void *PyInit_{name}(void) {{ {body} return 0; }}"
    return library(tmp_path / "built.so", code).read_bytes()


def test_a_direct_requirement_must_import_and_an_unused_dependency_need_not(install, failure):
    install("shop", {"shop/__init__.py": ""}, requires=["spare"])
    install("spare", {"spare.py": "import left_out"})
    assert failure(requested=["shop"]) is None
    told = failure(requested=["shop", "spare"])
    assert "import spare (spare 1.0)" in told
    assert "provides left_out" in told
    assert failure(requested=["shop", "spare"], skipped=["spare"]) is None


def test_in_anyones_archive_what_nothing_requires_was_asked_for(install, failure):
    install("shop", {"shop/__init__.py": "raise SystemExit('no licence')"})
    assert "SystemExit: no licence" in failure()


def test_a_package_with_no_code_stands_for_its_requirements(install, failure):
    install("bundle", {}, requires=["real"])
    install("real", {"real.py": "1 / 0"})
    assert "import real" in failure(requested=["bundle"])


def test_a_dependency_that_has_moved_on_is_named(install, failure):
    install("web", {"web.py": "from tools import quote"}, requires=["tools"])
    install("tools", {"tools.py": ""}, version="3.0")
    assert "web 1.0 does not fit tools 3.0" in failure(requested=["web"])


def test_modules_that_load_only_later_must_import(install, failure, tmp_path):
    fast = compiled(tmp_path, "fast", "absent();")
    install("a", {"a/__init__.py": "", f"a/fast{EXTENSION}": fast})
    install("b", {"b/__init__.py": "", "b/v0/order_pb2.py": "raise TypeError('too old')"})
    told = failure(requested=["other"])
    assert "import a.fast (a 1.0)" in told
    assert "undefined symbol: absent" in told
    assert "import b.v0.order_pb2 (b 1.0) fails in the worker: TypeError: too old" in told


@pytest.mark.parametrize(
    "files",
    [
        {"a/extra/order_pb2.py": "import an_extra"},
        {"a/v3/order_pb2.py": "raise TypeError", "a/v4/order_pb2.py": ""},
        {"a/tests/order_pb2.py": "raise TypeError"},
        {"a/__init__.py": "try: from . import b_pb2\nexcept TypeError: pass", "a/b_pb2.py": "+''"},
        {"a/first_pb2.py": "import sys; sys.modules['a.second_pb2']", "a/second_pb2.py": ""},
    ],
)
def test_parts_that_a_healthy_package_does_not_use_fail_nothing(files, install, failure, tmp_path):
    for_ctypes = library(tmp_path / "plain.so").read_bytes()
    install("a", {"a/__init__.py": "", "a/plain.abi3.so": for_ctypes} | files)
    assert failure(requested=["a"]) is None


def test_a_crash_names_the_module(install, failure, tmp_path):
    crashing = compiled(tmp_path, "fast", "*(volatile int *)0 = 1;")
    install("a", {"a/__init__.py": "", f"a/fast{EXTENSION}": crashing})
    assert "crashed while it imported a.fast, of a." in failure(requested=["a"])


def test_own_code_must_compile_and_a_script_is_never_run(site, failure):
    write(site, {"orders/__init__.py": "", "orders/rates.py": "def (", "train.py": "1 / 0"})
    assert "orders/rates.py does not compile" in failure(modules=["orders"])
    assert "ZeroDivisionError" in failure(modules=["train"])
    assert failure(modules=["train"], scripts=["train"]) is None
    write(site, {"train.py": "import left_out\n1 / 0"})
    assert "provides left_out" in failure(modules=["train"], scripts=["train"])


def test_a_package_that_differs_from_the_manifest_is_named(install, failure):
    install("Fast_Math", {})
    assert failure(versions={"fast-math": "1.0"}) is None
    assert "has version 1.0" in failure(versions={"fast-math": "2.0"})
    assert "lacks it" in failure(versions={"six": "1"})


@pytest.mark.parametrize(
    ("name", "files", "expected"),
    [
        ("scikit-learn", ["sklearn/__init__.py", "scikit_learn.libs/libgomp.so.1"], ["sklearn"]),
        ("pemja", ["pemja/__init__.py", f"pemja_core{EXTENSION}"], ["pemja"]),
        ("pyyaml", ["yaml/__init__.py", "_yaml/__init__.py", "tests/__init__.py"], ["yaml"]),
        ("ujson", [f"ujson{EXTENSION}"], ["ujson"]),
        ("nvidia-nccl", ["nvidia/nccl/lib/libnccl.so.2"], []),
        ("azure-core", ["azure/core/__init__.py", "azure/core/a.py", "azure/b.py"], ["azure.core"]),
        ("pymupdf4", ["fitz/__init__.py", "mupdf.py", "setup.py"], ["fitz", "mupdf"]),
    ],
)
def test_the_modules_that_a_package_is_for(name, files, expected):
    assert package_checks.main_modules(name, files) == expected


def test_a_package_that_was_added_after_the_build_is_checked_too(install, failure):
    install("shop", {"shop.py": ""})
    install("late", {"late.py": "import left_out"})
    listed = {"versions": {"shop": "1.0"}, "requested": ["shop"]}
    assert "import late (late 1.0)" in failure(self_contained=True, **listed)
    assert failure(**listed) is None  # It belongs to the cluster's own Python.


def test_a_package_that_needs_a_newer_glibc_is_told_to_be_built_for_the_hosts(install, failure):
    error = "libc.so.6: version `GLIBC_2.99' not found (required by shop/_core.so)"
    install("shop", {"shop.py": f"raise OSError({error!r})"})
    told = failure(requested=["shop"])
    assert "_core.so needs glibc 2.99" in told
    assert "--glibc" in told
    assert "--assume" not in told

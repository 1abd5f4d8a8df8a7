"""Real packages that install and then do not work are repaired or refused; healthy ones pass."""

import os
import re
import zipfile
from pathlib import Path

import pytest

from flinkenv_core.errors import ConflictError
from flinkenv_packager import inputs
from flinkenv_packager.locking import planning
from samples import jobs as samples
from samples.packages import CASES, TARGET, library, wheel, write
from support import flinkenv, flinkenv_json

pytestmark = pytest.mark.flink

NEWER = {"flink": "2.2", "python": "3.11"}
POPULAR = (CASES / "popular.txt").read_text().split("\n\n")
OLD_MESSAGES = "_ORDER = _descriptor.Descriptor(\n)"


@pytest.mark.parametrize(
    ("requirement", "bound"),
    [
        ("h5py==3.8.0", "numpy<2"),
        ("textstat==0.7.3", "setuptools<82"),
        ("opentelemetry-proto==1.11.1", "protobuf<3.21"),
    ],
)
def test_a_packages_files_bring_the_bound_that_cures_it(requirement, bound):
    lock = planning.plan(inputs.read([], [requirement]), **NEWER).lock
    [repair] = lock.repairs
    assert repair.requirement == bound
    assert requirement.replace("==", " ") in repair.cause


def test_a_bound_that_the_requirements_rule_out_is_refused_unless_no_job_imports_the_package():
    wanted = inputs.read([], ["h5py==3.8.0", "numpy>=2"])
    with pytest.raises(ConflictError, match=r"h5py 3\.8\.0.*compiled for numpy 1"):
        planning.plan(wanted, **NEWER)
    assert planning.plan(wanted, **NEWER, skip_import=["h5py"]).lock.repairs == ()


def test_doctor_sees_it_in_a_dependency_file():
    write(Path(), {"r.txt": "h5py==3.8.0"})
    report = flinkenv_json("doctor", "r.txt", "--flink=2.2", "--python=3.11", expect=1)
    assert [finding["id"] for finding in report["findings"]] == ["built-for-numpy-1"]


def test_included_code_has_needs_too_and_a_lock_that_lacks_the_bound_is_refused():
    write(Path(), {"orders/__init__.py": ""})
    arguments = ["--include", "orders", "--no-verify", "-o", "env.zip"]
    flinkenv("build", *TARGET, *arguments)
    write(Path(), {"orders/order_pb2.py": OLD_MESSAGES})
    refused = flinkenv("build", "--lock", "env.zip.lock.json", *arguments, expect=1).stderr
    assert "orders/order_pb2.py" in refused
    assert flinkenv_json("build", *TARGET, *arguments)["packages"]["protobuf"].startswith("3.20")


def test_a_requirement_that_does_not_import_in_the_worker_is_refused_with_its_cure(tmp_path):
    signals = {"eager.py": "import signal; signal.signal(signal.SIGUSR1, print)"}
    wanted = ["flask==2.0.3", wheel(tmp_path, "eager", signals)]
    error = flinkenv("build", *TARGET, *wanted, "-o", "env.zip", expect=1).stderr
    assert "import flask (flask 2.0.3) fails in the worker: ImportError" in error
    assert "pin an older werkzeug" in error
    assert "import eager (eager 1.0) fails in the worker: ValueError: signal only works" in error
    assert not os.path.exists("env.zip")


def test_a_library_that_the_job_needs_of_this_machine_fails_and_one_that_is_only_tried_does_not(
    tmp_path_factory,
):
    needed = library(tmp_path_factory.mktemp("host") / "libhostonly.so.1")
    tries = (
        "import contextlib, ctypes\nwith contextlib.suppress(OSError): ctypes.CDLL('libacl.so.1')"
    )
    write(Path(), {"helpers.py": tries})
    samples.job("job.py", body=f"import ctypes; ctypes.CDLL('{needed}')")
    write(Path(), {"train.py": f"open({str(Path('ran').absolute())!r}, 'w')"})
    done = flinkenv(
        "build", *TARGET, "--include", ".", "--job", "job.py", "-o", "env.zip", expect=1
    )
    assert f"job.py loaded {needed} from this machine" in done.stderr
    assert "libacl.so.1" in done.stderr
    assert "build with --assume libhostonly.so.1. Otherwise" in done.stderr
    assert not os.path.exists("ran")


def test_an_aws_zip_relies_only_on_what_the_service_promises():
    write(Path(), {"main.py": ""})
    flinkenv(
        "build", *TARGET, "pydantic", "--format=aws", "--job=main.py", "--no-verify", "-o", "a.zip"
    )
    names = zipfile.ZipFile("a.zip").namelist()
    assert "dep/typing_extensions.py" in names
    assert zipfile.ZipFile("a.zip").getinfo("dep/").is_dir()


@pytest.mark.extended
def test_packages_built_for_numpy_1_are_repaired_and_verified():
    dead = ["scikit-learn==1.2.2", "h5py==3.8.0", "opencv-python==4.8.1.78"]
    built = flinkenv_json("build", "--flink=2.2", "--python=3.11", *dead, "-o", "env.zip")
    assert (built["verified"], built["packages"]["numpy"][:2]) == (True, "1.")


@pytest.mark.extended
@pytest.mark.parametrize("flink", ["1.20", "2.3"])
@pytest.mark.parametrize("group", range(len(POPULAR)))
def test_popular_packages_are_verified(group, flink):
    write(Path(), {"r.txt": POPULAR[group]})
    built = flinkenv_json("build", "--flink", flink, "-r", "r.txt", "-o", "env.tar.gz")
    assert built["verified"]
    Path("env.tar.gz").unlink()


@pytest.mark.extended
def test_numba_is_refused_with_a_cure_that_works():
    refusal = flinkenv("build", *TARGET, "numba", "-o", "env.zip", expect=1).stderr
    statement = re.search("Run `(.*?)`", refusal)[1]
    assert "--skip-import numba" in refusal
    write(Path(), {"helpers.py": ""})
    compiles = "import numba; return 'twice %d' % numba.njit(lambda x: 2 * x)(n)"
    samples.job("job.py", body=f"{statement}; {compiles}")
    cured = ["numba", "--skip-import=numba", "--include=helpers.py", "--job=job.py"]
    assert "twice 14" in flinkenv("build", *TARGET, *cured, "-o", "env.zip").stdout

"""Each part of a worker's report can fail verification by itself."""

import shutil
from pathlib import Path

import pytest

from flinkenv_core.errors import FindingError
from flinkenv_core.install import conda
from flinkenv_core.probes.smoke import MODULES
from flinkenv_packager.artifact.model import described_by
from flinkenv_packager.verify import proof
from samples import jobs as samples

ROOT = "/tmp/python-dist-1/python-archives/env"
SITE = f"{ROOT}/{samples.SITE}"
VERSIONS = {"flink": "1.20.5", "python": "3.11.9", "pandas": "2.2.3", "numpy": "", "pyarrow": ""}
FOUND = {name: f"{SITE}/{name}/__init__.py" for name in (*MODULES, "helpers")}
HEALTHY = {
    "versions": VERSIONS,
    "executable": f"{ROOT}/bin/python",
    "prefix": ROOT,
    "stdlib": f"{ROOT}/lib/python3.11/os.py",
    "modules": FOUND,
    "libraries": [f"{ROOT}/lib/libssl.so.3"],
    "ca_certificates": 140,
    "ca_file": f"{ROOT}/ssl/cacert.pem",
    "time_zones": True,
}


def check(worker, on_this_machine=True, **fields):
    described = samples.manifest(modules=("helpers",), **fields)
    artifact = described_by(described, Path("/env.zip"))
    return proof.check(worker, artifact, on_this_machine=on_this_machine)


def test_a_worker_inside_the_archive_passes():
    assert check(HEALTHY) == []


@pytest.mark.parametrize(
    ("change", "told"),
    [
        ({"executable": "/usr/bin/python"}, "interpreter from /usr/bin/python"),
        ({"prefix": "/opt/conda"}, "interpreter from /opt/conda"),
        ({"prefix": "/tmp/pyflink/1/python-archives/env"}, "interpreter from /tmp/pyflink"),
        ({"stdlib": f"{ROOT}-2/os.py"}, "standard library from"),
        ({"modules": FOUND | {"numpy": "/home/a/numpy.py"}}, "module numpy from"),
        ({"modules": FOUND | {"helpers": "/home/a/helpers.py"}}, "module helpers from"),
        ({"versions": VERSIONS | {"pandas": "2.1.0"}}, "ran pandas 2.1.0"),
        ({"versions": VERSIONS | {"python": "3.11.2"}}, "ran python 3.11.2"),
        ({"ca_certificates": 0, "ca_file": None}, "trusts no CA certificate"),
        ({"ca_file": "/home/a/conda/ssl/cert.pem"}, "TLS roots from /home/a"),
        ({"time_zones": False}, "no time zones"),
    ],
)
def test_whatever_comes_from_elsewhere_fails(change, told):
    with pytest.raises(FindingError, match=told):
        check(HEALTHY | change)


def test_a_library_of_this_machine_fails_unless_the_nodes_are_known_to_have_it(tmp_path):
    samples.needs_a_library_of_this_machine(tmp_path)
    loaded = ["core.so", "libhostonly.so"]
    worker = HEALTHY | {"libraries": [str(tmp_path / name) for name in loaded]}

    with pytest.raises(FindingError, match=r"core\.so"):
        check(worker, host_libraries=("libhostonly.so",))
    assert check(worker, host_libraries=("core.so",)) == loaded
    assert check(worker, on_this_machine=False) == loaded


def test_what_the_stand_in_python_needs_is_no_fault_of_a_wheelhouse(tmp_path, monkeypatch):
    monkeypatch.setenv("FLINKENV_CACHE_DIR", str(tmp_path / "cache"))
    samples.needs_a_library_of_this_machine(tmp_path)
    artifact = described_by(samples.manifest("wheelhouse"), Path("/wheels"))
    work = tmp_path / "cache" / "work"

    def check_loaded_from(folder):
        folder.mkdir(parents=True)
        loaded = [Path(shutil.copy(tmp_path / "core.so", folder)), tmp_path / "libhostonly.so"]
        proof.check_job_libraries("job.py", loaded, artifact, work)

    check_loaded_from(conda.prefixes_folder() / "python")
    check_loaded_from(work / proof.RUNTIME_FOLDER / "pyarrow")
    with pytest.raises(FindingError, match="libhostonly"):
        check_loaded_from(work / "a-package")

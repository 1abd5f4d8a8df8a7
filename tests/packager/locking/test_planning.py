"""Requirements that install and then fail, or do not install, against the real resolver."""

import shutil
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest
from packaging.version import Version

from flinkenv_core.errors import FindingError
from flinkenv_core.install import conda, resolver
from flinkenv_core.install.index_settings import IndexSettings
from flinkenv_matrix.model import ranking, store
from flinkenv_packager import inputs
from flinkenv_packager.artifact.formats import Format
from flinkenv_packager.assemble import tree
from flinkenv_packager.assemble.exports import pylock
from flinkenv_packager.assemble.fetched import fetch
from flinkenv_packager.locking import planning
from samples.packages import CASES, wheel, write

pytestmark = pytest.mark.flink


def planned(*requirements, file=None, **flags):
    return planning.plan(inputs.read([file] if file else [], requirements), **flags)


def refused(*requirements, **options):
    with pytest.raises(FindingError) as raised:
        planned(*requirements, **options)
    return raised.value


def test_only_what_the_requirements_force_moves_from_the_table():
    tested = ranking.recommended(store.published(), "1.20.5", "3.11").packages
    lock = planned("pytz==2024.1", "tenacity", flink="1.20").lock
    assert {name for name, version in lock.versions.items() if tested.get(name) != version} == {
        "pytz",
        "tenacity",
    }
    assert (lock.flink, lock.python[:4], lock.moved) == ("1.20.5", "3.11", ("pytz",))
    assert all(pin.hashes for pin in lock.pins)


@pytest.mark.parametrize(
    ("asked", "repair", "limit"),
    [
        ({"requirement": "apache-flink==1.20.1"}, "setuptools", "82"),
        ({"file": CASES / "old-pandas.txt", "python": "3.11"}, "numpy", "2"),
        ({"file": CASES / "old-pandas.txt"}, "numpy", "2"),
        ({"requirement": "apache-flink==1.11.0"}, "numpy", "1.20"),
    ],
)
def test_known_faults_are_repaired_and_told(asked, repair, limit):
    asked = dict(asked)
    lock = planned(asked.pop("requirement", "six"), **asked).lock
    assert Version(lock.versions[repair]) < Version(limit)
    assert any(made.requirement == f"{repair}<{limit}" and made.cause for made in lock.repairs)


@pytest.mark.parametrize(
    "wanted", ["tenacity", "pandas>=2", "pytz==2024.1", "requests[socks]", "scikit-learn"]
)
def test_asking_only_about_the_users_packages_gives_the_answer_of_asking_about_all(wanted):
    tested = ranking.recommended(store.published(), "1.20.5", "3.11").packages
    asked = resolver.ResolveRequest(conda.interpreter("3.11"), ("apache-flink==1.20.5", wanted))
    asked = replace(asked, preferred=tested)
    assert resolver.resolve_beside_flink(asked, asked.preferred) == resolver.resolve(asked)


def test_a_wheel_that_is_added_to_a_folder_of_wheels_is_seen_at_once(tmp_path):
    (tmp_path / "w").mkdir()
    folder = {"UV_FIND_LINKS": (tmp_path / "w").as_uri()}
    asked = resolver.ResolveRequest(
        conda.interpreter("3.11"), ("six",), settings=IndexSettings(folder)
    )
    assert resolver.resolve_today(asked).versions != {"six": "99"}
    wheel(tmp_path / "w", "six", {}, "99")
    assert resolver.resolve_today(asked).versions == {"six": "99"}


def test_a_pinned_pair_that_cannot_work_is_refused_by_name():
    error = refused("numpy==2.1.3", file=CASES / "old-pandas.txt", python="3.11")
    assert "pandas 2.0.3 with numpy 2.1.3" in error.cause


def test_a_cap_is_named_with_the_tables_evidence_and_can_be_passed():
    error = refused(file=CASES / "newer-pyarrow.txt")
    assert "apache-beam" in error.cause
    assert "<12" in error.cause
    assert "passes" in error.fix
    assert "--allow-undeclared" in error.fix
    assert len(str(error).splitlines()) <= 4
    lock = planned(file=CASES / "newer-pyarrow.txt", allow_undeclared=True).lock
    assert Version(lock.versions["pyarrow"]) >= Version("14.0.1")
    assert lock.undeclared == ("pyarrow>=14.0.1",)


def test_two_packages_that_own_one_module_are_refused(tmp_path):
    clash = wheel(tmp_path, "other_six", {"six.py": "# another"})
    material = fetch(planned(str(clash), flink="1.20.5"), Format.ZIP)
    with pytest.raises(FindingError, match=r"other-six and six both install six\.py"):
        tree.packages(material.installed, "", with_jars=False)


def test_avro_beside_flinks_avro_python3_is_refused():
    material = fetch(planned("apache-flink==1.20.0", "avro>=1.12"), Format.ZIP)
    with pytest.raises(FindingError, match="avro and avro-python3 both install avro/"):
        tree.packages(material.installed, "", with_jars=False)


def test_packages_without_an_arm_wheel_are_named_before_building():
    error = refused(flink="1.20.5", machine="aarch64")
    assert "no wheel for Linux aarch64" in error.cause
    assert "apache-flink 1.20.5" in error.cause
    assert "numpy" not in error.cause


def test_an_older_version_with_a_wheel_for_the_target_beats_a_newer_one_without(tmp_path):
    wheel(tmp_path / "w", "flinkenv_fast", {}, "1.0", tag="cp311-cp311-manylinux_2_17_x86_64")
    wheel(tmp_path / "w", "flinkenv_fast", {}, "2.0", tag="cp311-cp311-manylinux_2_34_x86_64")
    write(tmp_path, {"source/PKG-INFO": "Metadata-Version: 2.2\nName: flinkenv_fast\nVersion: 2.0"})
    shutil.make_archive(tmp_path / "w/flinkenv_fast-2.0", "gztar", tmp_path, "source")
    file = write(tmp_path, {"r.txt": "-f w\nflinkenv-fast"}) / "r.txt"
    assert planned(file=file, flink="1.20.5").lock.versions["flinkenv-fast"] == "1.0"


def test_the_users_hashes_are_enforced(tmp_path):
    file = write(tmp_path, {"r.txt": f"tenacity==8.2.3 --hash=sha256:{'0' * 64}"}) / "r.txt"
    with pytest.raises(FindingError, match=r"(?i)hash"):
        fetch(planned(file=file, flink="1.20.5"), Format.ZIP)


def test_a_source_package_is_built_by_the_locked_back_end():
    plan = planned(flink="1.20.5")
    assert {"crcmod", "docopt"} <= plan.lock.builders.keys() - {"numpy"}
    older = replace(plan, lock=replace(plan.lock, builders={"docopt": "setuptools==75.8.0"}))
    assert fetch(older, Format.ZIP).lock.builders == older.lock.builders


def test_an_exported_pylock_gives_the_same_pins_back(tmp_path):
    first = planned("tenacity", flink="1.20.5")
    Path("pylock.toml").write_text(pylock.render(first.lock, first, tmp_path))
    assert len(tomllib.loads(Path("pylock.toml").read_text())["packages"]) == len(first.lock.pins)
    second = planned(file=Path("pylock.toml")).lock
    assert (second.versions, second.python) == (first.lock.versions, first.lock.python)


@pytest.mark.extended
def test_conda_and_poetry_files_settle_what_they_can():
    lock = planned(file=CASES / "environment.yml").lock
    assert (lock.flink, lock.python[:4], lock.versions["pyarrow"]) == ("1.19.3", "3.10", "11.0.0")
    lock = planned(file=CASES / "poetry/pyproject.toml", flink="2.2").lock
    assert (lock.python[:4], lock.versions["scikit-learn"][:2]) == ("3.12", "1.")


def test_a_kept_pin_that_flink_was_not_expected_to_bring_is_kept():
    python = conda.interpreter("3.11")
    asked = resolver.ResolveRequest(python, ("apache-flink==1.20.5",), preferred={"idna": "3.6"})
    assert resolver.resolve_beside_flink(asked, ()).versions["idna"] == "3.6"

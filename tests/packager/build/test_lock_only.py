"""`flinkenv lock`, and what a rebuild keeps."""

import json
import shutil
from pathlib import Path

import pytest

import flinkenv as api
from samples.packages import TARGET, wheel, write
from support import flinkenv, flinkenv_json

pytestmark = pytest.mark.flink

LOCK = "env.zip.lock.json"
OWN = ("flinkenv-one", "flinkenv-two")


def publish(folder, version):
    for name in OWN:
        wheel(folder / "wheels", name.replace("-", "_"), {}, version)


def own_versions(answer):
    return [answer["packages"][name] for name in OWN]


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    root = tmp_path_factory.mktemp("locked")
    publish(root, "1.0")
    write(root, {"requirements.txt": "-f wheels\nflinkenv-one\nflinkenv-two>=1\n"})
    flinkenv("lock", *TARGET, "-r", ".", "-o", LOCK, cwd=root)
    publish(root, "2.0")
    return root


@pytest.fixture(autouse=True)
def _in_a_copy_of_the_project(locked, tmp_path):
    shutil.copytree(locked, tmp_path, dirs_exist_ok=True)


def test_a_current_lock_passes_its_check_and_is_written_again_as_it_was():
    before = Path(LOCK).read_text()
    assert "is current" in flinkenv("lock", "--check", "-o", LOCK).stdout
    assert api.lock(LOCK, requirement_files=".", flink="1.20", check=True).changes == ()
    assert own_versions(flinkenv_json("lock", "-r", ".", "-o", LOCK)) == ["1.0", "1.0"]
    assert Path(LOCK).read_text() == before


def test_one_package_moves_and_no_other_and_diff_shows_it():
    shutil.copy(LOCK, "old.json")
    answer = flinkenv_json("lock", "--upgrade-package", "Flinkenv_One", "-o", LOCK)
    assert answer["changes"] == [{"name": "flinkenv-one", "before": "1.0", "after": "2.0"}]
    assert flinkenv_json("diff", "old.json", LOCK)["versions"] == answer["changes"]
    assert own_versions(flinkenv_json("lock", "--upgrade", "-o", LOCK)) == ["2.0", "2.0"]


def test_a_rebuild_keeps_the_pins_beside_its_output_unless_they_must_move():
    write(Path(), {"requirements.txt": "-f wheels\nflinkenv-one\nflinkenv-two>=2\n"})
    before = json.loads(Path(LOCK).read_text())
    built = flinkenv_json("build", *TARGET, "-r", ".", "--no-verify", "-o", "env.zip")
    assert own_versions(built) == ["1.0", "2.0"]
    after = json.loads(Path(LOCK).read_text())
    assert after["libraries"] == before["libraries"] != []


@pytest.mark.parametrize(
    ("text", "flags", "told"),
    [
        ("-f wheels\nflinkenv-one\nflinkenv-two>=2", [], "flinkenv-two>=1 -> flinkenv-two>=2"),
        ("", [], "flinkenv-one: flinkenv-one -> (none)"),
        ("-f other\nflinkenv-one\nflinkenv-two>=1", [], "wheels ("),
        ("-f wheels\nflinkenv-one --hash=sha256:abcd\nflinkenv-two>=1", [], "-> hash abcd"),
        ("-f wheels\nflinkenv-one @ git+https://a.example/x@v2\nflinkenv-two>=1", [], "@v2"),
        (None, ["--flink", "2.3"], "--flink: 1.20.5 -> 2.3"),
        (None, ["--torch", "cpu"], "--torch: (none) -> cpu"),
    ],
)
def test_a_stale_lock_says_what_moved_and_nothing_is_written(text, flags, told):
    before = Path(LOCK).read_text()
    if text is not None:
        write(Path(), {"requirements.txt": text})
    assert told in flinkenv("lock", "--check", *flags, "-o", LOCK, expect=1).stderr
    build = ["build", "--lock", LOCK, "-r", ".", *flags, "-o", "env.zip"]
    assert told in flinkenv(*build, expect=1).stderr
    assert (Path(LOCK).read_text(), Path("env.zip").exists()) == (before, False)


@pytest.mark.parametrize(
    ("arguments", "code", "told"),
    [
        (["lock", "--check", "-r", ".", "-o", "new/env.json"], 1, "There is no lock"),
        (["lock", "--check", "--upgrade", "-o", LOCK], 2, "cannot upgrade"),
        (["lock", "--upgrade-package", "flinkenv-six", "-o", LOCK], 2, "no package"),
        (["lock", *TARGET, "-o", "requirements.txt"], 2, "another kind"),
        (["build", "-r", ".", "--lock", "env.zip.lokc.json", "-o", "a.zip"], 2, f"mean {LOCK}"),
        (["build", "--lock", LOCK, "--upgrade", "-o", "a.zip"], 2, "flinkenv lock"),
    ],
)
def test_refusals_write_nothing(arguments, code, told):
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    assert told in flinkenv(*arguments, expect=code).stderr
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before


def test_a_lock_with_a_merge_conflict_is_replaced_only_on_request():
    Path(LOCK).write_text("<<<<<<< HEAD\n" + Path(LOCK).read_text())
    again = ["lock", *TARGET, "-r", ".", "-o", LOCK]
    assert "--upgrade" in flinkenv(*again, expect=2).stderr
    assert own_versions(flinkenv_json(*again, "--upgrade")) == ["2.0", "2.0"]


def test_a_changed_local_wheel_makes_the_lock_stale():
    own = wheel(Path("dist"), "own", {"own.py": "A = 1"})
    asked = ["lock", *TARGET, own, "-o", "own.lock.json"]
    flinkenv(*asked)
    flinkenv(*asked, "--check")
    wheel(Path("dist"), "own", {"own.py": "A = 2"})
    assert "own: 1.0 as it was" in flinkenv(*asked, "--check", expect=1).stderr


def test_a_local_project_names_its_flink_on_a_python_that_flink_supports():
    setup = """import imp, setuptools  # Python 3.12 removed imp.
flink = "apache-flink==1.20.1; python_version < '3.12'"
setuptools.setup(name="shop", version="1.0", py_modules=["shop"], install_requires=[flink])
"""
    write(Path("project"), {"setup.py": setup, "shop.py": ""})
    packages = flinkenv_json("lock", "./project", "-o", "shop.lock.json")["packages"]
    assert (packages["apache-flink"], packages["shop"]) == ("1.20.1", "1.0")

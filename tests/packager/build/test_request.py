"""What is settled or refused before anything is fetched: target, paths, includes and locks."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flinkenv_core.errors import UsageError
from flinkenv_core.facts.platform import Platform
from flinkenv_core.install.conda import CondaPin
from flinkenv_core.install.resolver import Pin
from flinkenv_packager import inputs
from flinkenv_packager.artifact.manifest import Manifest
from flinkenv_packager.assemble import parts, slim
from flinkenv_packager.assemble.parts import Part
from flinkenv_packager.inputs.model import Index
from flinkenv_packager.locking import choose, indexes, lock
from flinkenv_packager.locking.lock import ContentFlags, Lock
from samples.packages import CASES, TARGET, write
from support import flinkenv

PYTHON = CondaPin("python", "3.11.9", "h0_cpython", "ab")
LOCK = Lock("1.20.5", "3.11.9", "2.28", "x86_64", (PYTHON,), (Pin("apache-flink", "1.20.5"),))


@pytest.mark.parametrize(
    ("requirement", "flag", "expected"),
    [
        ("six", "1.20", "1.20.5"),
        ("apache_flink==1.20.1", "", "1.20.1"),
        ("apache-flink==1.20.1", "1.20", "1.20.1"),
        ("apache-flink==1.20", "", "1.20.0"),
        ("apache-flink~=1.19.0", "", "1.19.3"),
        ("apache-flink==1.20.99", "", "1.20.99"),
        ("apache-flink>=1.19", "2.0", "2.0.2"),
        ("apache-flink==1.19.3; sys_platform == 'win32'", "1.20.5", "1.20.5"),
    ],
)
def test_the_flink_version(requirement, flag, expected):
    assert choose.flink_release(inputs.read((), [requirement]), flag, "").version == expected


@pytest.mark.parametrize(
    ("arguments", "code", "told"),
    [
        (["-r", CASES / "wrong-name.txt"], 1, ["pyflink is not Flink's", "apache-flink"]),
        (["apache-flink==1.18.0", "--python", "3.11"], 2, ["3.7, 3.8, 3.9, 3.10"]),
        (["apache-flink>=1.19"], 2, ["cluster's version"]),
        (["apache-flink>=2.3"], 2, ["cluster's version"]),
        (["-r", CASES / "poetry/pyproject.toml"], 2, ["cluster's version"]),
        (["apache-flink==1.19.3", "--flink", "1.20.5"], 1, ["1.19.3", "1.20.5"]),
        (["-r", CASES / "environment.yml", "--python", "3.11"], 1, ["3.11", "3.10"]),
        (["-r", "gone.txt", *TARGET], 2, ["gone.txt"]),
        (["--lock", "gone.lock.json"], 2, ["no lock"]),
        ([*TARGET, "--glibc", "2.5"], 2, ["2.17, 2.28"]),
        ([*TARGET, "--format", "tar.gz"], 2, ["End it in .tar.gz"]),
        ([*TARGET, "--format", "aws"], 2, ["--job"]),
        (["--flink", "1.17", "--format", "aws"], 2, ["no runtime for Flink 1.17", "1.18"]),
        (["--flink", "1.18", "--python", "3.9", "--format", "aws"], 2, ["Python 3.10"]),
        ([*TARGET, "--slim", "test"], 2, ["tests"]),
        ([*TARGET, "--include", "gone"], 2, ["gone"]),
        ([*TARGET, "--sbom", "env.zip"], 2, ["would replace"]),
    ],
)
def test_refusals_cost_nothing_and_keep_the_earlier_artifact(arguments, code, told, tmp_path):
    Path("env.zip").write_text("earlier")
    cache = {"FLINKENV_CACHE_DIR": str(tmp_path / "cache")}
    done = flinkenv("build", *arguments, "-o", "env.zip", expect=code, env=cache)
    assert all(text in done.stderr for text in told), done.stderr
    files = [path for path in tmp_path.iterdir() if path.name != "cache"]
    assert [(path.name, path.read_text()) for path in files] == [("env.zip", "earlier")]
    assert not list(tmp_path.glob("cache/entries/[cd]*"))  # No Python and no package.


def test_a_folder_of_the_users_is_never_replaced():
    write(Path(), {"work/thesis.txt": "precious"})
    assert (
        "remove it" in flinkenv("build", *TARGET, "--format", "venv", "-o", "work", expect=2).stderr
    )
    assert Path("work/thesis.txt").read_text() == "precious"


def part(name, *paths):
    return Part(name, tuple(parts.of_content(path, "") for path in paths))


def test_a_new_file_changes_one_piece_of_a_large_package():
    names = [f"own/f{number:05}.py" for number in range(10_000)]
    before, after = (part("own", *sorted(n)).pieces() for n in (names, [*names, "own/f05000a.py"]))
    assert [member.path for piece in before for member in piece.members] == names
    assert len({piece.key for piece in after} - {piece.key for piece in before}) == 1 < len(before)


def test_only_generated_c_goes_by_default_and_the_rest_on_request():
    kept = ["x/a.cpython-311.so", "x/template.c", "x/a.pyi", "x/tests/t.py", "x/docs/d.py"]

    def left(**contents):
        (found,) = slim.cut([part("x", "x/a.c", *kept)], ContentFlags(**contents), "")
        return [member.path for member in found.members]

    assert left() == kept
    assert left(slim=("tests", "stubs"), exclude=("x/docs",)) == kept[:2]


@given(st.lists(st.text(st.characters(exclude_characters="\0/", codec="utf-8"), min_size=3)))
def test_a_lock_and_a_manifest_read_back(names):
    here = Path.cwd()
    contents = ContentFlags(
        tuple(here / name[:40] for name in names), tuple(names), job=here / "j.py"
    )
    original = replace(LOCK, contents=contents, indexes=(Index("find-links", str(here / "w")),))
    Path("a.lock.json").write_text(lock.render(original, here))
    assert lock.load(Path("a.lock.json")) == original
    assert str(here) not in Path("a.lock.json").read_text()
    described = Manifest("zip", "1.20.5", "3.11.9", "2.28", "x86_64", LOCK.pins, modules=(*names,))
    assert Manifest.from_json(described.to_json()) == described


def test_a_lock_and_a_manifest_of_schema_1_open_whole():
    folder = Path(__file__).with_name("schema-1")
    locked, described = folder / "env.zip.lock.json", folder / "flinkenv-manifest.json"
    assert json.loads(lock.render(lock.load(locked), folder)) == json.loads(locked.read_text())
    again = Manifest.from_json(described.read_bytes()).to_json()
    assert json.loads(again) == json.loads(described.read_text())


@pytest.mark.parametrize("text", ["", "[]", '{"schema": 1}', '{"schema": 2}', "[" * 100_000])
def test_what_is_no_lock_is_refused(text):
    with pytest.raises(UsageError, match="lock"):
        lock.load(write(Path(), {"x": text}) / "x")


@pytest.mark.parametrize(
    ("tag", "suits"),
    [
        ("py2.py3-none-any", True),
        ("cp311-cp311-manylinux2014_x86_64", True),
        ("cp37-abi3-manylinux_2_5_x86_64.manylinux1_x86_64", True),
        ("cp311-cp311-manylinux_2_28_x86_64", False),
        ("cp312-abi3-manylinux1_x86_64", False),
        ("cp310-cp310-manylinux1_x86_64", False),
        ("cp311-cp311-musllinux_1_1_x86_64", False),
        ("cp311-cp311-manylinux2014_aarch64", False),
        ("py2-none-any", False),
    ],
)
def test_which_wheels_suit_centos_7(tag, suits):
    assert (
        indexes.suits({"url": f"https://x/a-1-{tag}.whl"}, "3.11", Platform(glibc="2.17")) == suits
    )

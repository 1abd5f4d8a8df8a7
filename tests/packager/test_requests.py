"""What is settled or refused before anything is fetched: target, paths, includes and locks."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flinkenv_matrix import redact
from flinkenv_matrix.conda import CondaPin
from flinkenv_matrix.errors import UsageError
from flinkenv_matrix.resolver import Pin
from flinkenv_packager import includes, index, inputs, lock, members, slim, target
from flinkenv_packager.inputs.model import Index
from flinkenv_packager.lock import Contents, Lock
from flinkenv_packager.manifest import Manifest
from flinkenv_packager.members import Part
from packager.samples import CASES, TARGET, write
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
    assert target.flink_release(inputs.read((), [requirement]), flag, "").version == expected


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
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [
        ("env.zip", "earlier")
    ]


def test_a_folder_of_the_users_is_never_replaced():
    write(Path(), {"work/thesis.txt": "precious"})
    assert (
        "remove it" in flinkenv("build", *TARGET, "--format", "venv", "-o", "work", expect=2).stderr
    )
    assert Path("work/thesis.txt").read_text() == "precious"


def included(*paths):
    found = includes.part([Path(path).absolute() for path in paths], "")
    return [member.path for member in found.members], includes.modules(found, "")


def test_what_include_ships():
    files = ["src/orders/__init__.py", "src/orders/rates.csv", "src/tool.py", "udfs/clean.py"]
    hidden = ["src/.env", "src/orders/__pycache__/x.pyc", "src/venv/pyvenv.cfg", "src/tests/t.py"]
    write(Path(), dict.fromkeys(files + hidden, ""))
    package = ["orders/__init__.py", "orders/rates.csv"]
    assert included("src/orders") == (package, ("orders",))
    assert included("src") == ([*package, "tool.py"], ("orders", "tool"))
    assert included("udfs", "src/tool.py") == (["tool.py", "udfs/clean.py"], ("tool", "udfs"))


def test_includes_that_could_not_work_are_refused():
    write(Path(), dict.fromkeys(["my-job.py", "a/x.py", "b/x.py", "loop/__init__.py"], ""))
    Path("loop/again").symlink_to(".")
    for paths, told in [(["my-job.py"], "cannot import"), (["a/x.py", "b/x.py"], "one name")]:
        with pytest.raises(UsageError, match=told):
            included(*paths)
    with pytest.raises(UsageError, match="circular"):
        included("loop")


def part(name, *paths):
    return Part(name, tuple(members.of_content(path, "") for path in paths))


@pytest.mark.parametrize(("path", "owner"), [("json.py", "standard library"), ("six/a.py", "six")])
def test_an_include_shadows_nothing(path, owner):
    with pytest.raises(UsageError, match=f"so does .*{owner}"):
        includes.refuse_shadowing(part("own", path), [part("six", "six.py")], "")


def test_a_new_file_changes_one_piece_of_a_large_package():
    names = [f"own/f{number:05}.py" for number in range(10_000)]
    before, after = (part("own", *sorted(n)).pieces() for n in (names, [*names, "own/f05000a.py"]))
    assert [member.path for piece in before for member in piece.members] == names
    assert len({piece.key for piece in after} - {piece.key for piece in before}) == 1 < len(before)


def test_only_generated_c_goes_by_default_and_the_rest_on_request():
    kept = ["x/a.cpython-311.so", "x/template.c", "x/a.pyi", "x/tests/t.py", "x/docs/d.py"]

    def left(**contents):
        (found,) = slim.cut([part("x", "x/a.c", *kept)], Contents(**contents), "")
        return [member.path for member in found.members]

    assert left() == kept
    assert left(slim=("tests", "stubs"), exclude=("x/docs",)) == kept[:2]


@given(st.lists(st.text(st.characters(exclude_characters="\0/", codec="utf-8"), min_size=3)))
def test_a_lock_and_a_manifest_read_back(names):
    here = Path.cwd()
    contents = Contents(tuple(here / name[:40] for name in names), tuple(names), job=here / "j.py")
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
    ("url", "stored"),
    [
        ("https://me:p@ss@example.com/simple?token=x", "https://example.com/simple"),
        ("https://me:${TOKEN}@example.com/a@b", "https://me:${TOKEN}@example.com/a@b"),
        ("https://${USER}:secret@example.com", "https://example.com"),
        ("git+https://token@example.com/x@v1#egg=x", "git+https://example.com/x@v1#egg=x"),
        ("git+ssh://git@example.com/x", "git+ssh://git@example.com/x"),
        ("git+ssh://git:secret@example.com/x", "git+ssh://example.com/x"),
    ],
)
def test_a_lock_holds_no_credential(url, stored):
    assert index.public_url(url, {}) == stored


def test_a_token_in_an_addresss_path_stays_a_variable(monkeypatch):
    monkeypatch.setenv("TOKEN", "t0ken")
    wanted = inputs.read(
        [write(Path(), {"r.txt": "x @ https://a.example/${TOKEN}/x.whl"}) / "r.txt"]
    )
    pin = Pin("x", "1", direct=wanted.requirements[0].url)
    stored = lock.render(replace(LOCK, pins=(pin,), secrets=wanted.secrets), Path())
    assert "t0ken" in pin.direct
    assert "https://a.example/${TOKEN}/x.whl" in stored
    assert redact.without_credentials(f"No {pin.direct}") == "No https://a.example/****/x.whl"


@pytest.mark.parametrize(
    ("folder", "is_token"),
    [
        ("Xk3PqZ9fLm2RtW7b", True),
        ("aBxYqLmNpRsTuVwZ", True),
        ("ab-0f8fad5b-d9cb-469f-a165-70867728950e", True),
        ("9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822c", True),
        ("pypi-remote-cache-v2", False),
        ("MyCompanyPackages2024", False),
        ("python3_k8s_PROD_east1", False),
    ],
)
def test_a_token_typed_into_an_indexs_path_reaches_no_lock_or_log(folder, is_token):
    url = f"https://a.example/{folder}/simple"
    stored = lock.render(replace(LOCK, indexes=(inputs.model.Index("index-url", url),)), Path())
    assert ("https://a.example/${FLINKENV_INDEX_TOKEN}/simple" if is_token else url) in stored
    assert (folder in redact.without_credentials(f"Failed to fetch `{url}/six/`")) != is_token


def test_a_short_user_name_does_not_garble_addresses():
    assert index.public_url("https://home.example/a", {"me": "USER"}) == "https://home.example/a"


def test_one_secret_is_not_looked_for_in_the_name_of_another():
    secrets = {"s3cret-value": "INDEX_TOKEN", "INDEX": "ROLE"}
    stored = index.public_url("https://a.example/s3cret-value/INDEX", secrets)
    assert stored == "https://a.example/${INDEX_TOKEN}/${ROLE}"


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
    assert index.suits({"url": f"https://x/a-1-{tag}.whl"}, "3.11", "2.17", "x86_64") == suits

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flinkenv_core.errors import UsageError
from flinkenv_core.install.markers import applies
from flinkenv_packager import inputs
from flinkenv_packager.inputs import requirements_txt
from flinkenv_packager.inputs.model import MAX_FILE_BYTES, Index, Local
from flinkenv_packager.locking import indexes
from samples.packages import CASES, wheel, write

CLEAN = "apache-flink==1.20.5\npandas[excel]>=2\nsix; python_version < '3.10'\n"
EXPECTED = ["apache-flink==1.20.5", "pandas[excel]>=2", 'six; python_version < "3.10"']


def read(name, content, **options):
    return inputs.read([write(Path(), {name: content}) / name], **options)


def texts(requirements):
    return [str(requirement) for requirement in requirements]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        f"# caf\xe9\n{CLEAN}".encode("cp1252"),
        CLEAN.replace("\n", "  # why \\\n\n\t"),
        CLEAN.replace("==", " \\\n    == ").rstrip(),
        CLEAN.replace(">=", "\u00a0>=\u00a0"),
        f"--prefer-binary\n{CLEAN}",
    ],
)
def test_a_requirements_file_means_the_same_however_it_was_saved(content):
    assert texts(read("requirements.txt", content).requirements) == EXPECTED


def test_files_include_each_other_as_requirements_and_constraints():
    write(
        Path(), {"deps/base.txt": "six\n-r ../main.txt\n-c pins.txt", "deps/pins.txt": "six==1.0"}
    )
    found = read("main.txt", "-r deps/base.txt\n--requirement=deps/base.txt\nrequests")
    assert texts(found.requirements) == ["six", "requests"]
    assert texts(found.constraints) == ["six==1.0"]


def test_hashes_stay_with_their_requirement():
    found = read("r.txt", "six==1 \\\n  --hash=sha256:AB \\\n  --hash sha256:cd\n  # via x\nidna")
    assert [(r.name, value) for r, value in found.hashes] == [
        ("six", "sha256:ab"),
        ("six", "sha256:cd"),
    ]


def test_index_options_reach_uv_with_their_variables_filled_in(monkeypatch):
    monkeypatch.setenv("TOKEN", "t0p")
    found = read(
        "r.txt",
        "-i https://u:${TOKEN}@a.example/simple --trusted-host a.example\n"
        "--extra-index-url=https://b.example\n--extra-index-url https://c.example",
    )
    assert found.indexes[0] == Index("index-url", "https://u:${TOKEN}@a.example/simple")
    assert indexes.variables(found.indexes) == {
        "UV_DEFAULT_INDEX": "https://u:t0p@a.example/simple",
        "UV_INSECURE_HOST": "a.example",
        "UV_EXTRA_INDEX_URL": "https://b.example https://c.example",
    }


def test_local_packages_and_addresses(tmp_path):
    built = wheel(tmp_path / "my wheels", "own", {})
    write(tmp_path, {"lib/pyproject.toml": ""})
    found = read(
        "r.txt",
        f"my wheels/{built.name}\n-e ./lib[fast]\nown @ {built.as_uri()}\n"
        "git+https://example.com/x.git@v1#egg=x\nhttps://example.com/y_z-1.0-py3-none-any.whl",
    )
    assert found.locals == (Local(built), Local(tmp_path / "lib", "[fast]"), Local(built))
    assert [r.name for r in found.requirements] == ["x", "y_z"]


def test_poetry_with_flink_in_an_extra():
    found = inputs.read([CASES / "poetry/pyproject.toml"])
    assert texts(found.requirements) == ["scikit-learn<2.0,>=1.5", "apache-flink<2.3,>=1.19"]
    assert texts(found.python) == ["<3.13,>=3.10"]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ('"^0.2.3"', "x<0.3.0,>=0.2.3"),
        ('"^0.0"', "x<0.1,>=0.0"),
        ('"~1.2.3"', "x<1.3.0,>=1.2.3"),
        ('"~1"', "x<2,>=1"),
        ('"~=1.2"', "x~=1.2"),
        ('"1.2.*"', "x==1.2.*"),
        ('">= 1.2 < 2"', "x<2,>=1.2"),
        ('"*"', "x"),
        ('{version = "1", extras = ["a"], python = "<3.9"}', 'x[a]==1; python_version < "3.9"'),
        ('{git = "git@example.com:x.git", tag = "v1"}', "x @ git+ssh://git@example.com/x.git@v1"),
    ],
)
def test_poetrys_ranges(rule, expected):
    found = read("pyproject.toml", f"[tool.poetry.dependencies]\nx = {rule}")
    assert texts(found.requirements) == [expected]


PEP_621 = """
[project]
name = "jobs"
requires-python = ">=3.10"
dependencies = ["requests"]
[project.optional-dependencies]
flink = ["apache-flink==1.20.5", "jobs[fast]"]
fast = ["orjson"]
docs = ["sphinx"]
"""


def test_the_extra_that_has_flink_is_taken_with_the_extras_that_it_names():
    found = read("pyproject.toml", PEP_621)
    assert texts(found.requirements) == ["requests", "apache-flink==1.20.5", "orjson"]


def test_of_a_development_group_only_flink_is_taken():
    text = (
        '[project]\ndependencies = []\n[dependency-groups]\ndev = ["ruff", "apache-flink==2.3.0"]'
    )
    assert texts(read("pyproject.toml", text).requirements) == ["apache-flink==2.3.0"]


def test_extras_with_different_flinks_need_a_choice():
    text = PEP_621 + 'new = ["apache-flink==2.3.0"]'
    with pytest.raises(UsageError, match="--extra"):
        read("pyproject.toml", text)
    chosen = read("pyproject.toml", text, extras=["new"])
    assert texts(chosen.requirements) == ["requests", "apache-flink==2.3.0"]


def test_a_uv_source_is_not_taken_from_the_index(tmp_path):
    write(tmp_path, {"own/setup.py": ""})
    text = '[project]\ndependencies = ["own"]\n[tool.uv.sources]\nown = {path = "own"}'
    found = read("pyproject.toml", text)
    assert (found.requirements, found.locals) == ((), (Local(tmp_path / "own"),))


@pytest.mark.parametrize("name", ["environment.yml", "poetry/pyproject.toml"])
def test_no_break_spaces_from_a_web_page_are_spaces(name):
    pasted = Path(Path(name).name)
    pasted.write_text((CASES / name).read_text().replace(" ", "\u00a0"), encoding="utf-8")
    assert inputs.read([pasted]).requirements == inputs.read([CASES / name]).requirements != ()


@pytest.mark.flink
def test_conda_environment():
    found = inputs.read([CASES / "environment.yml"])
    expected = ["numpy<2,>=1.23", "pyarrow==11.0.0.*", "apache-flink==1.19.3"]
    assert (texts(found.requirements), texts(found.python)) == (expected, ["==3.10.*"])
    assert "openjdk" in found.notes[0]


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("numpy=1.24.4=py311h64a7726_0", "numpy==1.24.4.*"),
        ("conda-forge::numpy 1.24.*", "numpy==1.24.*"),
        ("numpy == 1.24.4", "numpy==1.24.4"),
        ("numpy >= 1.23 , < 2", "numpy<2,>=1.23"),
        ("pytorch", "torch"),
    ],
)
@pytest.mark.flink
def test_condas_ranges(spec, expected):
    assert texts(read("e.yaml", f"dependencies:\n- {spec}").requirements) == [expected]


def test_pylock_gives_pins_hashes_and_default_groups():
    package = """
[[packages]]
name = "{0}"
version = "1.0"
marker = "'{1}' in dependency_groups"
wheels = [{{url = "https://example.com/{0}-1.0-py3-none-any.whl", hashes = {{sha256 = "ab"}}}}]
"""
    head = 'lock-version = "1.0"\ncreated-by = "x"\ndefault-groups = ["main"]\n'
    found = read("pylock.toml", head + package.format("a", "main") + package.format("b", "dev"))
    assert [f"{r.name}{r.specifier}" for r in found.requirements if applies(r, "3.11")] == [
        "a==1.0"
    ]
    assert found.hashes[0][1] == "sha256:ab"


@pytest.mark.parametrize(
    ("name", "content", "told"),
    [
        ("r.txt", "six\npandas=2.2", "r.txt, line 2: 'pandas=2.2' is not a requirement"),
        ("r.txt", "-r gone.txt", "there is no file gone.txt"),
        ("r.txt", "--index https://me:secret@example.com", "is not an option"),
        ("r.txt", "https://me:secret@example.com/x.git", "NAME @ URL"),
        ("r.txt", "x @ https://${UNSET_TOKEN}@example.com/x.whl", "UNSET_TOKEN"),
        ("r.txt", "./gone", "no wheel, source archive or project folder"),
        ("r.txt", "x; " + "(" * 900, "not a requirement"),
        ("r.txt", b"#" * (MAX_FILE_BYTES + 1), "over 10 MB"),
        ("r.txt", b"\xff\xfex", "cannot be read as text"),
        ("e.yml", "dependencies: [", "not valid YAML"),
        ("e.yml", "name: x", "no list of dependencies"),
        ("pyproject.toml", "[project\n", "not valid TOML"),
        ("pyproject.toml", '[project]\ndependencies = "six"', "is not a list"),
        ("pyproject.toml", "[tool.ruff]", "neither a"),
        ("uv.lock", "", "pyproject.toml is not there"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_is_named(name, content, told):
    with pytest.raises(UsageError, match=told) as raised:
        read(name, content)
    assert "secret" not in str(raised.value)


PIECES = ["six", "==1", "-r", "-e", "-i", "--hash=", "--no-index", " ", "\\", "#", ";", "@", "["]


@given(st.lists(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=6), max_size=4))
def test_any_lines_are_read_or_refused(lines):
    try:
        found = requirements_txt.parse(map("".join, lines), Path("r.txt"))
    except UsageError as error:
        assert error.fix
    else:
        again = requirements_txt.parse(texts(found.requirements), Path("r.txt"))
        assert again.requirements == found.requirements

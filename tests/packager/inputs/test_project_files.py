"""Dockerfiles, conda exports and other tools' keys: honoured, or refused with their line."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flinkenv_core.errors import UsageError
from flinkenv_packager import inputs
from flinkenv_packager.inputs.model import Local
from flinkenv_packager.locking import choose
from samples.packages import write


def read(files, name="."):
    return inputs.read([write(Path(), files) / name])


def texts(requirements):
    return [str(requirement) for requirement in requirements]


@pytest.mark.parametrize(
    ("dockerfile", "flink", "expected"),
    [
        ("FROM flink:1.20.1\nRUN pip3 install redis 'lz4>=4'", "1.20.1", ["redis", "lz4>=4"]),
        (
            "ARG V=1.19.1\nFROM --platform=linux/amd64 apache/flink:${V}-java11\nARG V\n"
            "RUN apt-get update && \\\n  # why\n  python3 -m pip install -U pip && \\\n"
            "  pip install --no-cache-dir apache-flink==$V > /dev/null",
            "1.19.1",
            ["apache-flink==1.19.1"],
        ),
        (
            "FROM flink:1.20\nWORKDIR /app\nCOPY deps/base.txt r.txt\nRUN pip install -r r.txt",
            "1.20.5",
            ["six"],
        ),
        ("FROM flink:2.3.0\nRUN pip install six==1\nRUN pip install six==2", "2.3.0", ["six==2"]),
        ("FROM flink:2.3.0\nRUN <<END\nuv pip install --system six\nEND", "2.3.0", ["six"]),
        ("FROM python:3 AS a\nRUN pip install ruff\nFROM flink:2.3.0", "2.3.0", []),
    ],
)
def test_a_dockerfile_gives_its_flink_and_what_pip_installs(dockerfile, flink, expected):
    found = read({"Dockerfile": dockerfile, "deps/base.txt": "six"})
    assert (choose.flink_release(found, "", "").version, texts(found.requirements)) == (
        flink,
        expected,
    )


def test_a_dockerfile_installs_the_project_whose_files_it_copied(tmp_path):
    dockerfile = "FROM flink:2.3.0\nCOPY pyproject.toml README.md ./\nRUN pip install '.[kafka]'"
    files = {"docker/flink/Dockerfile": dockerfile, "pyproject.toml": "", "README.md": ""}
    assert read(files, "docker/flink").locals == (Local(tmp_path, "[kafka]"),)


WORDS = ["FROM flink:2.3.0", "RUN", "pip install", "COPY", "ARG", "ENV", "-r", "six", "&&", "\\"]
WORDS += ["\n", "'", "[", '["', "<<A", "${B}", "--from=0", "WORKDIR", "sh -c", ".", "**", "="]


@given(st.lists(st.sampled_from(WORDS), max_size=14))
def test_any_dockerfile_is_read_or_refused(words):
    try:
        found = read({"Dockerfile": "FROM flink:2.3.0\n" + " ".join(words)})
    except UsageError as error:
        assert error.fix
    else:
        assert found.files[0].name == "Dockerfile"


@pytest.mark.flink
def test_condas_own_metadata_says_what_is_a_python_package():
    export = """name: job
dependencies:
  - libffi=3.4.2=h7f98852_5
  - snappy=1.2.1=h8bd8927_1
  - orc=2.0.3=h12ee42a_2
  - libpysal=4.12.1=pyhd8ed1ab_1
  - python=3.11.9=hb806964_0_cpython
  - pip:
      - -r file:more.txt
prefix: /opt/conda/envs/job
"""
    found = read({"environment.yml": export, "more.txt": "six"})
    assert texts(found.requirements) == ["libpysal", "six"]
    assert (found.locked[0].version, found.python_hints) == ("4.12.1", ("3.11.9",))


def test_the_jars_package_settles_the_flink_version():
    found = read({"requirements.txt": "apache-flink-libraries==1.20.1"})
    assert choose.flink_release(found, "", "").version == "1.20.1"


def test_a_projects_lock_settles_the_flink_version():
    found = read(
        {
            "pyproject.toml": '[tool.poetry.dependencies]\napache-flink = "^1.17"',
            "poetry.lock": '[[package]]\nname = "apache-flink"\nversion = "1.18.1"',
        }
    )
    assert choose.flink_release(found, "", "").version == "1.18.1"


def test_an_old_style_pixi_project():
    text = '[project]\n[dependencies]\npython = "3.10.*"\n[pypi-dependencies]\nsix = ">=1"'
    found = read({"pixi.toml": text})
    assert (texts(found.requirements), texts(found.python)) == (["six>=1"], ["==3.10.*"])


def test_a_folder_says_which_of_its_files_is_read():
    found = read({"requirements.txt": "six", "Dockerfile": "", "pyproject.toml": "[tool.ruff]"})
    assert found.notes == ("Reading requirements.txt; also there: Dockerfile",)


@pytest.mark.parametrize(
    ("name", "content", "told"),
    [
        ("Dockerfile", "FROM flink\n\nRUN poetry install", "line 3: poetry installs"),
        ("Dockerfile", "FROM flink\nRUN pip install --no-deps six", "line 2: '--no-deps'"),
        ("Dockerfile", "FROM flink\nRUN pip install -r /gone.txt", "line 2: /gone.txt is not"),
        ("pyproject.toml", "[project]\n[tool.uv]\nno-binary = true", "line 3: no-binary may"),
        (
            "pyproject.toml",
            '[tool.poetry.dependencies]\nsix = "^1 || ^3"',
            "line 2: six has a choice",
        ),
        ("pyproject.toml", '[project]\ndependencies = [\n"six",\n"a b",\n]', "line 4: 'a b'"),
        ("environment.yml", "dependencies:\n- python=3\n- corp::lib", "line 3: lib comes from"),
        ("environment.yml", "dependencies:\n- pip\n- pip:\n  - six\n  - a b", "line 5: 'a b'"),
        ("Pipfile", '[packages]\nsix = { verison = "1" }', "line 2: verison may"),
    ],
)
def test_what_cannot_be_honoured_is_refused_with_its_line(name, content, told):
    with pytest.raises(UsageError, match=told):
        read({name: content}, name)

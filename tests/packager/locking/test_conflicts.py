"""A conflict names the user's line and the cap, and each command that it advises works."""

import re
import shlex
from pathlib import Path

import pytest

from flinkenv_core.system import cache
from samples.packages import TARGET, wheel, write
from support import flinkenv, flinkenv_json

pytestmark = pytest.mark.flink


def advised(stderr):
    return [shlex.split(command) for command in re.findall(r"`flinkenv (.+?)`", stderr)]


@pytest.mark.parametrize(
    ("lines", "told", "commands"),
    [
        (
            "apache-flink==1.20.5\n# Security\npyarrow>=14.0.1",
            ["r.txt, line 3 asks for pyarrow>=14.0.1", "apache-beam", "<12"],
            2,
        ),
        (
            "apache-flink==1.20.5\ngrpcio-status>=1.70",
            ["line 2 asks for grpcio-status>=1.70", "needs protobuf>=5", "apache-beam==2.48.0"],
            1,
        ),
        pytest.param(
            "apache-flink==1.13.5",
            ["not its jars, apache-flink-libraries", "1.13.6"],
            1,
            marks=pytest.mark.extended,
        ),
        pytest.param(
            "apache-flink==1.20.5\ntenacity==99",
            ["line 2", "tenacity"],
            1,
            marks=pytest.mark.extended,
        ),
        pytest.param(
            "apache-flink==2.3.0\nnumpy>=2.3\npandas>=3",
            ["line"],
            1,
            marks=pytest.mark.extended,
        ),
    ],
    ids=["a cap of Beam's", "a third party's need", "no jars", "no such version", "two lines"],
)
def test_every_advised_command_works(lines, told, commands):
    write(Path(), {"r.txt": lines})
    said = flinkenv("lock", "-r", "r.txt", "-o", "my env.json", expect=1).stderr
    assert all(text in said for text in told), said
    assert len(advised(said)) >= commands, said
    assert not Path("my env.json").exists()
    for command in advised(said):
        flinkenv(*command)
        Path("my env.json").unlink()


@pytest.mark.extended
def test_the_commands_that_a_build_advises_give_verified_archives():
    said = flinkenv(
        "build", "--flink", "1.20.1", "pyarrow>=14.0.1", "-o", "env.zip", expect=1
    ).stderr
    lowered, past_the_cap = advised(said)
    assert flinkenv_json(*lowered)["verified"]
    done = flinkenv(*past_the_cap)
    assert "verified" in done.stdout
    assert "TIMESTAMP(3) in milliseconds" in done.stderr


def test_only_the_cap_in_the_way_is_lifted():
    modest = wheel(Path("w"), "flinkenv_modest", {}, requires=["pyarrow<15"])
    asked = ["lock", *TARGET, "pyarrow>=14.0.1", modest, "--allow-undeclared", "-o", "a.json"]
    assert flinkenv_json(*asked)["packages"]["pyarrow"].startswith("14.")


def test_a_local_package_that_no_version_can_mend_names_both_ranges():
    modern = wheel(Path("w"), "modern", {}, requires=["numpy>=2"])
    said = flinkenv("lock", *TARGET, modern, "-o", "a.json", expect=1).stderr
    assert "modern, which needs numpy>=2" in said
    assert "requires numpy>=1.14.3,<1.25" in said
    assert advised(said) == []


def test_cuda_is_told_before_it_is_fetched_and_can_be_locked_without_fetching():
    def fetched():
        return sorted(cache.cache_dir().glob("entries/distributions/nvidia-*"))

    before = fetched()
    said = flinkenv("build", *TARGET, "torch", "-o", "env.zip", expect=1).stderr
    assert re.search(r"\d GB to fetch", said)
    assert [command[-4:] for command in advised(said)] == [
        ["--torch", "cpu", "-o", "env.zip"],
        ["--format", "image", "-o", "my-job:1"],
    ]
    assert "--torch cpu" in flinkenv("lock", *TARGET, "torch", "-o", "a.json").stderr
    assert "--torch cpu" in flinkenv("build", "--lock", "a.json", "-o", "env.zip", expect=1).stderr
    assert fetched() == before


@pytest.mark.parametrize(
    ("lines", "code", "told"),
    [
        ("six @ file:///croot/six_1644875935023/work", 2, "pip list --format=freeze"),
        ("six\npkg-resources==0.0.0", 1, "line 2: pkg-resources is a stub"),
        ("pywin32==306", 1, "Windows only"),
        ("--require-hashes\ntenacity==8.2.3", 1, "tenacity has none"),
    ],
)
def test_a_well_known_cause_is_named(lines, code, told):
    write(Path(), {"r.txt": lines})
    assert told in flinkenv("lock", *TARGET, "-r", "r.txt", "-o", "a.json", expect=code).stderr


def test_an_override_never_takes_a_package_off_its_index(indexes):
    text = f"""[project]
dependencies = ["toolz"]
[tool.uv]
override-dependencies = ["toolz>=0.0.1"]
sources.toolz = {{ index = "corp" }}
index = [{{ name = "corp", url = "{indexes.urls["corp"]}", explicit = true }}]"""
    write(Path(), {"pyproject.toml": text})
    said = flinkenv("lock", *TARGET, "-r", ".", "-o", "a.json", expect=2).stderr
    assert "toolz>=0.0.1 is of a package that is bound to an index" in said


def test_a_package_may_overlay_its_own_dependency_and_that_is_told():
    wheel(Path("w"), "flinkenv_base", {"shared/core.py": "WHOSE = 'base'"})
    wheel(
        Path("w"), "flinkenv_over", {"shared/core.py": "WHOSE = 'over'"}, requires=["flinkenv-base"]
    )
    write(Path(), {"r.txt": "-f w\nflinkenv-over"})
    done = flinkenv(
        "build", *TARGET, "-r", "r.txt", "--format=wheelhouse", "--no-verify", "-o", "h"
    )
    assert "flinkenv-over replaces files of its dependency flinkenv-base" in done.stderr

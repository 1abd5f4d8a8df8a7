import ast
import json
import os
import re
import shlex
import subprocess
from pathlib import Path
from typing import get_args

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from flinkenv_core.errors import UsageError
from flinkenv_core.facts.releases import release
from flinkenv_packager.artifact.model import described_by, image_described_by
from flinkenv_packager.cluster import staging
from flinkenv_packager.cluster.standalone import standalone
from flinkenv_packager.recipes import Destination, recipe
from samples import jobs as samples
from support import flinkenv, flinkenv_json

ODD_FOLDER = "o'neil's \"jobs\" $HOME \u4f5c\u4e1a"
NAMES = st.text(st.characters(codec="utf-8", exclude_characters="/\0"), max_size=12)


def sample(flink=samples.FLINK, format_="zip", path="/data/env.zip", **fields):
    return described_by(samples.manifest(format_, flink, **fields), Path(path))


def words(text):
    commands = "\n".join(line for line in text.splitlines() if not line.startswith("#"))
    return shlex.split(commands.replace("\\\n", ""))


def after(flag, text):
    return words(text)[words(text).index(flag) + 1]


def at_an_odd_path(archive):
    Path(ODD_FOLDER).mkdir()
    os.link(archive, path := Path(ODD_FOLDER, "my env.zip"))
    return path


def execute(script, cluster, **variables):
    done = subprocess.run(
        ["bash", "-ec", script],
        env=cluster.variables() | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.flink
def test_the_standalone_recipe_runs_as_printed(archive, session_cluster):
    path = at_an_odd_path(archive)
    job = samples.job(path.with_name("my job.py"))
    printed = flinkenv("recipe", path, "--for", "standalone", "--job", job).stdout
    assert samples.FROM_THE_ARCHIVE in execute(printed, session_cluster)


@pytest.mark.flink
@pytest.mark.extended
def test_the_python_recipe_runs_as_printed(archive, session_cluster, tmp_path):
    printed = flinkenv("recipe", at_an_odd_path(archive), "--for", "python").stdout
    job = samples.job("job.py", setup=printed)
    client = staging.unpack(archive, tmp_path / "client") / "bin/python"
    output = execute(f"flink run -pyclientexec {client} -py {job}", session_cluster)
    assert samples.FROM_THE_ARCHIVE in output


@pytest.mark.flink
@pytest.mark.extended
@pytest.mark.parametrize(
    ("flink", "python"), [("1.16.3", "3.9"), ("1.15.4", "3.8"), ("1.13.6", "3.8")]
)
def test_the_sql_recipe_runs_as_printed(built, flink, python):
    """From 1.17 on, the SQL client needs a jar that the PyPI packages lack."""
    path = at_an_odd_path(built("env.zip", flink=flink, python=python))
    path.with_name("my query.sql").write_text(
        "SET 'sql-client.execution.result-mode' = 'tableau';\n"
        "CREATE TEMPORARY FUNCTION place AS 'helpers.where' LANGUAGE PYTHON;\n"
        "SELECT place(n) FROM (VALUES (7), (8)) AS orders (n);\n"
    )
    printed = flinkenv("recipe", path, "--for", "sql", "--job", path.with_name("my query.sql"))
    with standalone(release(flink), python=python) as cluster:
        assert samples.FROM_THE_ARCHIVE in execute(printed.stdout, cluster)


@given(NAMES, NAMES)
def test_a_path_stays_a_path_or_is_refused(folder, job):
    path, script = f"/a{folder}/env.zip", Path(f"/jobs/a{job}.py")
    try:
        command = recipe(sample(path=path), "standalone", script)
    except UsageError:
        assert any(c in ",#\\" or not c.isprintable() for c in folder + job)
        return
    assert after("-pyarch", command).split("#") == [path, "env"]
    assert after("-py", command) == str(script)
    first_call = ast.parse(recipe(sample(path=path), "python")).body[0].value
    assert first_call.args[0].value == path


@given(NAMES)
def test_a_name_cannot_change_the_shape_of_a_manifest(name):
    text = recipe(sample(), "operator", Path(f"a{name}.py"))
    document = yaml.safe_load(text)
    assert list(document) == ["apiVersion", "kind", "metadata", "spec"]
    assert re.fullmatch(r"[a-z]([a-z0-9-]*[a-z0-9])?", document["metadata"]["name"])


@pytest.mark.parametrize("name", ["a,b.zip", "a#b.zip"])
@pytest.mark.parametrize("target", [target for target in get_args(Destination) if target != "aws"])
def test_a_name_that_flink_cannot_take_is_refused(name, target):
    error = flinkenv("recipe", samples.hollow(name), "--for", target, expect=2).stderr
    assert repr(name[1]) in error


def test_before_1_14_the_client_gets_an_unpacked_copy():
    text = recipe(sample("1.13.6"), "standalone")
    assert words(text)[:6] == [
        *("unzip", "-qo", "/data/env.zip", "-d", "/data/env.zip.d"),
        "PYFLINK_CLIENT_EXECUTABLE=/data/env.zip.d/bin/python",
    ]
    assert "-pyclientexec" not in text


@pytest.mark.parametrize(
    ("flink", "action", "image_key"),
    [
        ("1.16.3", "run-application", "kubernetes.container.image"),
        ("1.20.5", "run-application", "kubernetes.container.image.ref"),
        ("2.3.0", "run", "kubernetes.container.image.ref"),
    ],
)
def test_application_mode_follows_the_flink_version(flink, action, image_key):
    assert after("flink", recipe(sample(flink), "yarn")) == action
    native = recipe(sample(flink), "kubernetes", image="team/job:2")
    assert after("flink", native) == action
    assert f"-D{image_key}=team/job:2" in words(native)


@pytest.mark.parametrize("target", ["yarn", "kubernetes", "operator"])
def test_no_option_that_passes_through_a_configuration_file_holds_a_hash_sign(target):
    lines = [line for line in recipe(sample(), target).splitlines() if "env.zip" in line]
    assert len(lines) >= 3
    assert not any("#" in line[1:] for line in lines)


def test_yarn_names_what_it_ships_relative_to_the_container():
    text = recipe(sample(), "yarn", Path("/jobs/daily-orders.py"))
    assert "cp /jobs/daily-orders.py shipfiles/daily_orders.py" in text
    assert after("-pyarch", text) == "shipfiles/env.zip"
    assert after("-pyexec", text) == "env.zip/bin/python"
    assert after("-pym", text) == "daily_orders"


@pytest.mark.parametrize(
    ("flink", "version", "jar"),
    [
        ("1.15.4", "v1_15", "flink-python_2.12-1.15.4.jar"),
        ("2.2.1", "v2_2", "flink-python-2.2.1.jar"),
    ],
)
def test_the_operator_runs_an_image_by_module(flink, version, jar):
    image = image_described_by(samples.manifest(flink=flink, modules=("orders",)), "team/job:2")
    spec = yaml.safe_load(recipe(image, "operator", Path("orders.py")))["spec"]
    assert (spec["image"], spec["flinkVersion"]) == ("team/job:2", version)
    assert spec["job"]["jarURI"] == f"local:///opt/flink/opt/{jar}"
    assert spec["job"]["args"] == ["-pym", "orders"]


def test_an_image_runs_standalone_under_docker():
    image = image_described_by(samples.manifest(modules=("orders",)), "team/job:2")
    command = words(recipe(image, "standalone", Path("orders.py")))
    assert command[-6:-3] == ["team/job:2", "standalone-job", "--job-classname"]
    assert command[-2:] == ["-pym", "orders"]


def test_aws_gets_the_zips_runtime_properties():
    properties = {"python": "job.py", "pyFiles": "dep/"}
    path = samples.hollow("my app.zip", "aws", runtime_properties=properties)
    text = flinkenv_json("recipe", path, "--for", "aws")["recipe"]
    request = json.loads(after("--cli-input-json", text))
    (group,) = request["ApplicationConfiguration"]["EnvironmentProperties"]["PropertyGroups"]
    assert (request["RuntimeEnvironment"], group["PropertyMap"]) == ("FLINK-1_20", properties)


@pytest.mark.parametrize(
    ("artifact", "target", "told"),
    [
        (sample(), "aws", "--format aws"),
        (sample("1.14.6"), "yarn", "1.15 or later"),
        (sample("1.13.6"), "kubernetes", "--format image"),
        (sample("1.14.6"), "operator", "1.15 or later"),
        (sample("1.17.2", format_="aws"), "aws", "no runtime for Flink 1.17"),
        (sample(), "k8s", "no recipe for 'k8s'"),
        (sample(format_="venv", path="/my envs/a"), "standalone", "has a space"),
    ],
)
def test_what_cannot_be_deployed_is_refused(artifact, target, told):
    with pytest.raises(UsageError, match=told):
        recipe(artifact, target)

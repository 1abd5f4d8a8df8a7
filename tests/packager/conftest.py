import contextlib
import os

import docker
import pytest
from docker.errors import DockerException

from flinkenv_core.facts.releases import release
from flinkenv_packager.cluster.standalone import standalone
from samples.indexes import serving
from samples.jobs import FLINK, HELPERS
from support import flinkenv


@pytest.fixture(scope="session")
def helpers(tmp_path_factory):
    path = tmp_path_factory.mktemp("code") / "helpers.py"
    path.write_text(HELPERS)
    return path


@pytest.fixture(scope="session")
def built(tmp_path_factory, helpers):
    """Builds an artifact that holds `helpers`, and leaves its verification to the test."""

    def build(name, *arguments, flink=FLINK, python="3.11"):
        path = tmp_path_factory.mktemp("built") / name
        target = ["--flink", flink, "--python", python, "--include", helpers]
        flinkenv("build", *target, *arguments, "--no-verify", "-o", path, cwd=path.parent)
        return path

    return build


@pytest.fixture(scope="session")
def archive(built):
    return built("env.zip")


@pytest.fixture(scope="module")
def session_cluster():
    with standalone(release(FLINK), python="3.11") as running:
        yield running


@pytest.fixture(scope="session")
def engine():
    try:
        client = docker.from_env(timeout=900)
    except DockerException:
        if os.environ.get("CI"):
            raise
        pytest.skip("No Docker engine answers.")
    with contextlib.closing(client):
        yield client


@pytest.fixture
def leftovers(engine):
    """The containers and networks that have appeared during the test. There must be none left."""

    def present():
        containers = engine.containers.list(all=True, sparse=True)
        return {item.id for item in [*containers, *engine.networks.list()]}

    before = present()
    yield lambda: present() - before
    assert not present() - before


@pytest.fixture(scope="session")
def indexes(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("indexes")) as served:
        yield served

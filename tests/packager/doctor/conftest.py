import pytest

from samples import packers


@pytest.fixture(scope="session")
def healthy(tmp_path_factory):
    return packers.environment(tmp_path_factory.mktemp("healthy") / "venv")


@pytest.fixture(scope="session")
def tools(tmp_path_factory):
    return packers.install_tools(tmp_path_factory.mktemp("tools"))

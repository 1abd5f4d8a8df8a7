import pytest

from packager.indexes import serving


@pytest.fixture(scope="session")
def indexes(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("indexes")) as served:
        yield served

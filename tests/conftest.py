import signal

import pytest
from hypothesis import settings

from flinkenv_matrix.model import store
from samples import made_up

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
# A background shell ignores SIGINT, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_itemcollected(item):
    # One process runs a whole file, for its fixtures' sake, and all that looks at the engine.
    group = "docker" if item.get_closest_marker("docker") else item.path.stem
    item.add_marker(pytest.mark.xdist_group(group))


def pytest_collection_modifyitems(config, items):
    if "extended" not in config.getoption("markexpr"):
        left_out = [item for item in items if item.get_closest_marker("extended")]
        config.hook.pytest_deselected(items=left_out)
        items[:] = [item for item in items if item not in left_out]
    # Slow files first, so that the quick ones fill the time until both processes end.
    slow_files = {item.path for item in items if item.get_closest_marker("flink")}
    items.sort(key=lambda item: item.path not in slow_files)


@pytest.fixture(autouse=True)
def _empty_working_directory(tmp_path, monkeypatch):
    """No test reads the checkout's settings, or writes into it."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """Results of a made-up table."""
    path = tmp_path_factory.mktemp("made up 结果")
    store.save(path, made_up.table())
    return path

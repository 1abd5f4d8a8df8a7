import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from flinkenv_core.system import cache
from support import flinkenv, flinkenv_json


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FLINKENV_CACHE_DIR", str(tmp_path / "cache"))


def fill(folder):
    (folder / "data").write_bytes(os.urandom(100_000))


def names():
    return sorted(item.path.name for item in cache.usage())


def test_an_entry_is_built_once_however_many_ask_for_it():
    builds = []

    def build(folder):
        builds.append(folder)
        time.sleep(0.1)
        fill(folder)

    with ThreadPoolExecutor(6) as pool:
        entries = list(pool.map(lambda _: cache.entry("kind", "a", build), range(6)))
    assert len(builds) == 1
    assert all((entry.path / "data").stat().st_size == 100_000 for entry in entries)


def test_a_build_that_fails_leaves_nothing():
    def build(folder):
        fill(folder)
        raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        cache.entry("kind", "a", build)
    assert names() == []
    assert list((cache.cache_dir() / "scratch").iterdir()) == []


def test_prune_evicts_the_oldest_but_never_one_in_use():
    held = cache.entry("kind", "oldest-but-held", fill)
    for name in ("old", "new"):
        time.sleep(0.02)
        cache.entry("kind", name, fill)
    assert flinkenv_json("cache", "info")["bytes"] >= 300_000
    flinkenv("cache", "prune", "--max-gb", "0.00025")
    assert names() == ["new", "oldest-but-held"]
    flinkenv("cache", "prune", "--max-gb", "0")
    assert names() == [held.path.name]


def test_the_limit_is_kept_without_being_asked(monkeypatch):
    monkeypatch.setenv("FLINKENV_CACHE_MAX_GB", "0.00025")
    for name in "abcd":
        time.sleep(0.02)
        cache.entry("kind", name, fill)
        cache.keep_within_limit()
    assert names() == ["c", "d"]


def test_entries_and_scratch_folders_survive_constant_pruning():
    done = threading.Event()

    def prune():
        while not done.is_set():
            cache.prune(0)

    def use(index):
        entry = cache.entry("kind", str(index % 3), fill)
        with cache.scratch() as work:
            os.link(entry.path / "data", work / "data")
            return len((work / "data").read_bytes())

    with ThreadPoolExecutor(6) as pool:
        pruners = [pool.submit(prune), pool.submit(prune)]
        try:
            assert set(pool.map(use, range(150))) == {100_000}
        finally:
            done.set()
    assert [pruner.result() for pruner in pruners] == [None, None]


def test_only_what_flinkenv_made_is_ever_removed():
    own = ["scratch/notes.txt", "scratch/0123456789ab/a.csv", "entries/2024/q1/ledger.csv"]
    for name in own:
        (cache.cache_dir() / name).parent.mkdir(parents=True, exist_ok=True)
        (cache.cache_dir() / name).write_text("precious")
    cache.entry("kind", "a", fill)
    flinkenv("cache", "prune", "--max-gb", "0")
    assert not (cache.cache_dir() / "entries/kind/a").exists()
    assert [(cache.cache_dir() / name).read_text() for name in own] == ["precious"] * 3

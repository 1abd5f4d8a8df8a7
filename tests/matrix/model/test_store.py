import argparse
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from flinkenv.cli.session_host import Host
from flinkenv_core.errors import UsageError
from flinkenv_core.facts.settings import Settings
from flinkenv_matrix.advice.regression import is_regression
from flinkenv_matrix.model import store
from flinkenv_matrix.model.cell import Cell
from flinkenv_matrix.model.result import Evidence, Result
from flinkenv_matrix.run.runner import Runner
from support import flinkenv, flinkenv_json

EVIDENCE = Evidence("2027-01-01", "linux", "lock", "probes", "done")
PASS = Result("1.20.5", "3.11.17", "2.2.3", "11.0.0", "1.24.4", "17.0.18", "pass", True, EVIDENCE)
FAIL = replace(PASS, outcome="fail", cause="Broken.", fix="Mend it.")
LATER = replace(EVIDENCE, date="2027-01-02")

versions = st.lists(st.integers(0, 30), min_size=2, max_size=3).map(lambda v: ".".join(map(str, v)))
any_result = st.builds(
    lambda **fields: replace(PASS, **fields),
    flink=st.sampled_from(["1.20.5", "2.3.0"]),
    pandas=versions | st.just(""),
    pyarrow=versions,
    outcome=st.sampled_from(["pass", "fail", "uninstallable"]),
    declared=st.booleans(),
    plain=st.booleans(),
    cause=st.text(),
    probes=st.dictionaries(st.text(), st.sampled_from(["pass", "wrong"]), max_size=3),
    repairs=st.lists(st.text(), max_size=2).map(tuple),
    others=st.dictionaries(st.text(), versions, max_size=3),
)


@given(st.lists(any_result, max_size=8))
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_saved_results_load_unchanged(tmp_path_factory, found):
    folder = tmp_path_factory.mktemp("results")
    store.save(folder, found)
    assert store.load(folder) == store.merge(found)


def test_an_error_never_replaces_a_verdict(tmp_path):
    store.save(tmp_path, [PASS])
    store.save(tmp_path, [replace(PASS, outcome="error", evidence=LATER)])
    assert store.load(tmp_path) == [PASS]


def test_a_smoke_run_keeps_the_full_run_of_the_same_set_unless_it_contradicts_it():
    full = replace(PASS, suite="full")
    assert store.merge([full, replace(PASS, evidence=LATER)]) == [full]
    assert store.merge([full, replace(FAIL, evidence=LATER)])[0].outcome == "fail"


def test_a_shards_stale_copy_of_a_full_run_does_not_hide_a_newer_set():
    newer = replace(PASS, evidence=replace(LATER, lock="other"))
    assert store.merge([newer, replace(PASS, suite="full")]) == [newer]


def test_a_cell_that_has_since_installed_is_no_longer_uninstallable():
    refused = replace(PASS, outcome="uninstallable", pandas="2.2", numpy="")
    assert store.merge([refused, PASS]) == [PASS]
    assert len(store.merge([replace(refused, evidence=LATER), PASS])) == 2
    assert len(store.merge([replace(refused, pandas="2.1"), PASS])) == 2


def test_a_date_in_the_future_hides_no_later_run(tmp_path):
    future = replace(PASS, evidence=replace(EVIDENCE, date="2099-01-01"))
    assert store.merge([FAIL, future]) == store.merge([future, FAIL]) == [FAIL]


def test_a_run_replaces_what_is_stored_whatever_the_clock_says(tmp_path):
    under_a_slow_clock = replace(FAIL, evidence=replace(EVIDENCE, date="2001-01-01"))
    store.save(tmp_path, [PASS])
    store.save(tmp_path, [under_a_slow_clock], just_run=True)
    assert store.load(tmp_path) == [under_a_slow_clock]


def test_merging_many_uninstallable_cells_compares_no_pairs(monkeypatch):
    cells = [
        replace(PASS, outcome="pass" if n % 5 else "uninstallable", pandas=f"{n}.0", numpy="1.0")
        for n in range(5000)
    ]
    keys, key = [], Result.key
    monkeypatch.setattr(Result, "key", property(lambda r: keys.append(None) or key.fget(r)))
    assert len(store.merge(cells)) == len(cells)
    assert len(keys) <= 2 * len(cells)


def test_merges_with_different_caches_lose_nothing(tmp_path):
    for shard in range(4):
        cells = [replace(PASS, pandas=f"{shard}.{n}") for n in range(1500)]
        store.save(tmp_path / str(shard), cells)

    def merge(shard):
        flinkenv("merge", shard, "--into", "all", env={"FLINKENV_CACHE_DIR": f"cache-{shard}"})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(merge, range(4)))
    assert len(store.load(tmp_path / "all")) == 6000


def test_merging_shards_keeps_the_later_run_in_any_order(tmp_path):
    newer, other = replace(FAIL, evidence=LATER), replace(PASS, flink="2.3.0")
    store.save(tmp_path / "a", [newer])
    store.save(tmp_path / "b", [PASS, other])
    assert flinkenv_json("merge", "a", "b", "--into", "all")["merged"] == 2
    assert store.load(tmp_path / "all") == [newer, other]


@pytest.mark.parametrize("text", ["", "[]", '{"schema": 1}', '{"schema": 2}', "[" * 100_000])
def test_a_damaged_or_newer_file_is_named_and_left_alone(tmp_path, text):
    path = tmp_path / "flink-1.20.5.json"
    path.write_text(text)
    with pytest.raises(UsageError, match=r"flink-1\.20\.5\.json"):
        store.save(tmp_path, [PASS])
    assert path.read_text() == text


def test_schema_1_opens_whole():
    folder = Path(__file__).parent / "schema-1"
    stored = json.loads((folder / "flink-2.2.1.json").read_text())
    loaded = store.load(folder)
    assert [r.outcome for r in loaded] == [cell["outcome"] for cell in stored["cells"]]
    assert loaded[0].packages["apache-beam"] == "2.61.0"


def test_only_a_cell_that_the_table_calls_a_pass_can_regress():
    cell = Cell("1.20.5", "3.11", "17", pandas="2.2")
    assert is_regression(cell, FAIL, [PASS])
    assert not is_regression(cell, FAIL, [FAIL, replace(PASS, pyarrow="12.0.1")])
    assert not is_regression(cell, FAIL, [replace(PASS, flink="2.3.0")])
    assert is_regression(cell, replace(FAIL, numpy="1.24.9"), [PASS])
    assert is_regression(cell, replace(FAIL, outcome="uninstallable", pyarrow=""), [PASS])


def test_a_nox_session_fails_on_a_regression(monkeypatch):
    flags = argparse.Namespace(suite="", fresh_jvm=False, timeout=0, results=Path("r"), rerun=False)
    host = Host(Settings(), flags, only_regressions=True)
    monkeypatch.setattr(Runner, "run", lambda *_: (FAIL, "fail"))
    succeeded, said = host.run(Cell("1.20.5", "3.11", "17"), "smoke")
    assert not succeeded
    assert "The published table calls this cell a pass" in said

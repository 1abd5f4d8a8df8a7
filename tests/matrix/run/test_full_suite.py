import pytest

from flinkenv_core.facts.releases import newest_patches
from flinkenv_matrix.model import catalogue, store
from support import ROOT, flinkenv_json

HAZARDS = catalogue.hazards()


@pytest.fixture(scope="module")
def published():
    return [r for r in store.published() if r.suite == "full" and r.outcome == "pass"]


@pytest.mark.flink
@pytest.mark.extended
def test_flink_1_20_gives_its_known_verdicts(tmp_path):
    axes = ("--flink", "1.20.5", "--python", "3.11", "--pandas", "2.2", "--pyarrow", "11")
    (cell,) = flinkenv_json("test", *axes, "--suite", "full", "--results", tmp_path)["cells"]

    loud = ("timestamp-9999", "ltz-daylight-gap", "literal-arguments", "session-merge")
    assert cell["outcome"] == "pass"
    assert cell["probes"] == {
        **dict.fromkeys(catalogue.probes(), "pass"),
        **{hazard.name: "wrong" for hazard in HAZARDS if hazard.name != "timestamp-unit"},
        **dict.fromkeys([*loud, "row-timestamp-before-1970"], "fail"),
        **dict.fromkeys(["archive-import-folder", "async-udtf"], "fail"),
        **dict.fromkeys(["pandas-udaf-unbounded", "pandas-udtf"], "unsupported"),
    }
    observed = cell["observed"]
    assert observed["timestamp-unit"] == "nanoseconds"
    assert observed["bigint-precision"] == "9007199254740992 in place of 9007199254740993"
    assert observed["row-timestamp-2038"].startswith("1903-11-25 17:31:44 ")
    assert observed["literal-arguments"].startswith("ArrayIndexOutOfBoundsException")


@pytest.mark.parametrize("hazard", HAZARDS, ids=lambda hazard: hazard.name)
def test_a_published_hazard_was_seen_and_its_workaround_works(hazard, published):
    silent = [r for r in published if r.probes[hazard.name] == "wrong"]
    loud = [r for r in published if r.probes[hazard.name] == "fail" and r.flink >= "1.13"]
    assert {r.probes[hazard.workaround_probe] for r in silent + loud} == {"pass"}


def test_every_flink_line_is_published_with_every_probe(published):
    complete = {r.flink for r in published if set(r.probes) == set(catalogue.probes())}
    assert complete >= {release.version for release in newest_patches()}


def test_the_manual_has_every_hazard_and_workaround():
    manual = (ROOT / "docs" / "udfs.md").read_text(encoding="utf-8")
    assert [hazard.name for hazard in HAZARDS if f"`{hazard.name}`" not in manual] == []

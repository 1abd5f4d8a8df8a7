import json
import subprocess
import sys
import tarfile
import zipfile
from contextlib import nullcontext
from xml.etree import ElementTree

import pytest
import typer
from hypothesis import given
from hypothesis import strategies as st

from flinkenv.cli.commands import bench
from flinkenv_core.errors import FindingError, UsageError
from flinkenv_core.facts.releases import release
from flinkenv_packager.bench import chart, measure, sweep, targets, workload
from flinkenv_packager.bench.measure import Run, Sample
from flinkenv_packager.bench.workload import FORMS, Case
from flinkenv_packager.cluster import staging
from support import finish_on_loopback, flinkenv, flinkenv_json, start

MB = 1_000_000
CELL = ("--flink", "1.20.5", "--python", "3.11")


def timed(batch, seconds, megabytes, error=""):
    return Run(Case("pandas", 1000, 0, batch, batch), [Sample(seconds, megabytes * MB, error)])


def test_a_run_reports_the_median_the_range_and_the_highest_peak():
    run = Run(Case("row", 1000), [Sample(1, 5), Sample(4, 9), Sample(2, 7)])
    assert (run.rows_per_second, run.spread, run.peak_bytes) == (500, 1.5, 9)


def test_a_lost_or_changed_result_is_noticed():
    case = Case("row", 1_000_000)
    checksum = sum((n % 997 / 4 + 1) * (n % 7 + 1) * (n % 100 + 1) for n in range(case.rows))
    assert workload.difference(case, case.rows, checksum) == ""
    assert workload.difference(case, case.rows - 1, checksum)
    assert workload.difference(case, case.rows, checksum + 1)
    assert workload.difference(case, 0, None)


def test_the_leanest_of_the_fast_sizes_within_budget_is_recommended():
    slow, lean, fastest = timed(10, 2, 100), timed(100, 1.03, 150), timed(1000, 1, 300)
    runs = [slow, lean, fastest, timed(2000, 0.1, 900), timed(3000, 0.1, 1, "wrong")]
    assert sweep.recommend(runs, 500 * MB) is lean
    assert sweep.recommend(runs, 120 * MB) is slow
    assert sweep.recommend(runs, 50 * MB) is None


@given(st.integers(0, sweep.MAX_ROW_BYTES), st.integers(100, 100_000))
def test_every_size_tried_can_fill_up_and_fits_the_budget(row_bytes, megabytes):
    for case in sweep.cases(row_bytes, megabytes * MB):
        assert case.batch_size <= case.bundle_size <= case.rows <= workload.MAX_ROWS
        assert case.bundle_size * row_bytes <= megabytes * MB


def test_a_job_carries_enough_text_to_pass_a_large_budget():
    assert {case.rows for case in sweep.cases(10_000, 4000 * MB)} == {400_000}


def test_given_sizes_are_the_ones_tried():
    cases = sweep.cases(0, MB, batch_sizes=[50, 500], bundle_sizes=[200])
    assert [(case.batch_size, case.bundle_size) for case in cases] == [(50, 200)]
    with pytest.raises(UsageError, match="No sizes are left"):
        sweep.cases(0, MB, batch_sizes=[500], bundle_sizes=[200])


def test_the_chart_is_to_scale_and_its_text_stays_text():
    runs = [timed(10, 2, 100), timed(100, 1, 400), timed(1000, 1, 0, "died")]
    page = ElementTree.fromstring(chart.svg("<script>&", "a: <b>", runs, runs[0], 200 * MB))
    bars = [(e.get("class"), float(e.get("width"))) for e in page if e.get("height") == "16"]
    assert bars == [("best", 110), ("best", 55), ("over", 220), ("over", 220)]
    assert {"<script>&", "a: <b>", "failed", "100 MB, recommended"} <= {e.text for e in page}


SCRIPT = """
import json, sys
from flinkenv_core.probes.full.verdicts import tell
from flinkenv_packager.bench.workload import expected_result

tell(ready=True)
for job in json.load(open("jobs.json")):
    if job["form"] == "thread":
        raise ValueError("no good")
    count, checksum = expected_result(False, job["rows"], 0)
    count -= job["form"] == "pandas-apply"
    tell(count=count, checksum=checksum, seconds=2, peak_bytes=150e6, own_python=True)
"""


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """A target whose script is the given text."""

    def make(script):
        (tmp_path / "script.py").write_text(script)
        monkeypatch.setattr(measure, "RUN_MODULE", tmp_path / "script.py")
        monkeypatch.setattr(targets.Measured, "variables", None)
        monkeypatch.setattr(targets.Measured, "versions", {})
        return targets.Measured(release("1.20"), "", {}, sys.executable, None, tmp_path, tmp_path)

    return make


def test_a_failing_or_wrong_form_gets_no_figure_and_hides_no_other(stand_in):
    cases = [Case(form, 1000) for form in ("row", "thread", "pandas-apply", "sql")]
    row, thread, pandas, sql = measure.measure(stand_in(SCRIPT), cases, repeats=2)
    assert row.rates == sql.rates == [500, 500]
    assert (thread.rates, thread.error) == ([], "ValueError: no good")
    assert pandas.to_json()["rows_per_second"] is None
    assert "999 results" in pandas.error


def test_an_environment_that_cannot_start_is_explained(stand_in):
    target = stand_in("raise ValueError('numpy.dtype size changed')")
    with pytest.raises(FindingError, match="numpy<2"):
        measure.measure(target, [Case("row", 1000)], repeats=1)


@pytest.fixture
def command(stand_in, monkeypatch, capsys):
    """The command's output, with the stand-in in place of Flink."""

    def run(**flags):
        monkeypatch.setattr(targets, "of_cell", lambda _: nullcontext(stand_in(SCRIPT)))
        bench.command(flink=["1.20"], rows=1000, **flags)
        return capsys.readouterr().out

    return run


def test_the_table_has_a_line_for_each_form(command):
    *_, sql, row, _ = command(form=["row", "sql"]).splitlines()
    assert sql.split() == ["plain", "SQL", "500", "#" * 20, "0%", "150", "MB"]
    assert row.startswith("row UDF")


def test_a_sweep_prints_settings_and_draws_them(command, tmp_path):
    shown = command(memory_mb=200, svg=tmp_path / "sweep.svg")
    assert shown.endswith(f"  {workload.BATCH_SIZE_KEY}: 100\n  {workload.BUNDLE_SIZE_KEY}: 100\n")
    assert "150 MB, recommended" in (tmp_path / "sweep.svg").read_text()


@pytest.mark.parametrize("flags", [{"memory_mb": 100}, {"form": ["pandas-apply"]}])
def test_nothing_to_recommend_and_a_wrong_result_are_findings(command, flags):
    with pytest.raises(typer.Exit) as stop:
        command(**flags)
    assert stop.value.exit_code == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "No Flink version"),
        (["--flink", "1.12"], "1.13 or later"),
        (["absent.zip"], "does not exist"),
        (["env.zip", "--flink", "1.20"], "Drop --flink"),
        (["unsafe.zip"], "not safe to unpack"),
        ([*CELL, "--rows", "5"], "--rows"),
        ([*CELL, "--form", "panda"], "pandas-udaf"),
        ([*CELL, "--form", "row", "--sweep"], "Drop --form"),
        ([*CELL, "--chart", "sweep.png"], "FILE.svg"),
        ([*CELL, "--chart", "absent/sweep.svg"], "FILE.svg"),
        ([*CELL, "--row-bytes", "1000000", "--memory-mb", "10"], "No sizes are left"),
    ],
)
def test_bad_usage_is_refused_before_anything_runs(arguments, message):
    with zipfile.ZipFile("unsafe.zip", "w") as archive:
        archive.writestr("../outside", "")
    assert message in flinkenv("bench", *arguments, expect=2).stderr


@pytest.mark.flink
@pytest.mark.extended
def test_every_form_gives_the_right_result_and_listens_on_loopback_only():
    tool = start("bench", *CELL, "--rows", 5050, "--repeats", 1, "--json", stdout=subprocess.PIPE)
    finish_on_loopback(tool)
    runs = json.load(tool.stdout)["runs"]
    assert [(run["form"], run["error"]) for run in runs] == [(form, None) for form in FORMS]
    assert all(run["rows_per_second"] > 0 and run["flink"] == "1.20.5" for run in runs)
    no_worker = [run["form"] for run in runs if (run["peak_worker_bytes"] or 0) < 50 * MB]
    assert no_worker == ["sql", "thread"]


@pytest.mark.flink
@pytest.mark.extended
def test_a_sweep_finds_that_large_batches_of_wide_rows_exceed_the_budget(tmp_path):
    sizes = ("--batch-size", 20, "--batch-size", 2000, "--bundle-size", 20, "--bundle-size", 2000)
    options = ("--row-bytes", 50_005, "--memory-mb", 330, "--rows", 2000, "--repeats", 1)
    found = flinkenv_json("bench", *CELL, *sizes, *options, "--chart", "sweep.svg")
    small, *_, large = (run["peak_worker_bytes"] for run in found["runs"])
    assert large > small + 100 * MB
    assert found["recommended"][0]["settings"][workload.BATCH_SIZE_KEY] == 20
    assert "recommended" in (tmp_path / "sweep.svg").read_text()


@pytest.mark.flink
@pytest.mark.extended
def test_an_archive_is_measured_with_its_own_interpreter():
    flinkenv("build", *CELL, "--no-verify", "-o", "my env.tar.gz")
    forms = ("--form", "pandas", "--form", "thread")
    shown = flinkenv("bench", "my env.tar.gz", *forms, "--rows", 5000, "--repeats", 1).stdout
    assert "Flink 1.20.5" in shown
    assert [line.split("  ")[0] for line in shown.splitlines()[3:5]] == [
        FORMS[f] for f in forms[1::2]
    ]


def test_a_tars_hard_links_are_unpacked(tmp_path):
    (tmp_path / "python3").write_text("interpreter")
    (tmp_path / "python").hardlink_to("python3")
    with tarfile.open("env.tar", "w") as archive:
        archive.add("python3", "bin/python3")
        archive.add("python", "bin/python")
    unpacked = staging.unpack(tmp_path / "env.tar", tmp_path / "env")
    assert (unpacked / "bin" / "python").read_text() == "interpreter"

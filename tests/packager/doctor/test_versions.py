"""The table's verdict is about exactly the versions that were found."""

from dataclasses import replace

from flinkenv_matrix.model.result import Evidence, Result
from flinkenv_packager.doctor import ClusterFacts, Report, versions

OTHERS = {"apache-beam": "2.48.0", "setuptools": "80.0"}
EVIDENCE = Evidence("2027-01-02", "linux", "", "", "done")
PASSED = Result(
    "1.20.5", "3.11.9", "2.2.3", "11.0.0", "1.24.4", "17.0.1", "pass", True, EVIDENCE, others=OTHERS
)
FAILED = replace(PASSED, outcome="fail", cause="It crashed.", fix="Move on.")


def judged(results, java="", **changes):
    report = Report("archive", [], "3.11", PASSED.packages | changes)
    return versions.judged(report, ClusterFacts(java=java), results)


def test_a_set_that_passed():
    assert judged([PASSED]).verdict.outcome == "pass"


def test_a_neighbour_lends_no_verdict():
    verdict = judged([PASSED], pandas="2.2.2").verdict
    assert verdict.outcome == "untested"
    assert "pandas 2.2.3" in verdict.nearest[0]
    assert "--pandas 2.2.2" in verdict.command


def test_a_set_that_failed_is_an_error_with_its_cause():
    report = judged([FAILED])
    assert (report.verdict.outcome, report.ok) == ("fail", False)
    assert report.findings[0].cause == "It crashed."


def test_a_failure_on_another_java_counts_only_for_that_java():
    on_8 = replace(FAILED, java="8.0.1")
    assert judged([on_8]).verdict.outcome == "untested"
    assert judged([PASSED, on_8]).verdict.outcome == "pass"
    assert judged([PASSED, on_8], java="8").verdict.outcome == "fail"


def test_a_fault_outside_the_axes_keeps_two_sets_apart():
    plain = replace(FAILED, plain=True, others=OTHERS | {"setuptools": "82.0"})
    assert judged([plain, PASSED]).verdict.outcome == "pass"
    assert judged([plain, PASSED], setuptools="83.0").verdict.outcome == "fail"
    assert judged([PASSED], setuptools="83.0").verdict.outcome == "untested"


def test_a_vendors_flink_has_no_verdict():
    assert judged([PASSED], **{"apache-flink": "1.20.dev0"}).verdict is None


def test_what_is_no_version_reaches_no_command():
    assert "--pandas" not in judged([PASSED], pandas="2;reboot").verdict.command

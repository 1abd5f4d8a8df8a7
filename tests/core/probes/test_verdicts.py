import ast
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flinkenv_core.probes.full import verdicts
from flinkenv_core.probes.full.verdicts import Seen, compare, from_error
from flinkenv_core.system.resources import PROBES

WORKER_TRACE = """Traceback (most recent call last):
  File "jobs.py", line 9, in run_columns
py4j.protocol.Py4JJavaError: An error occurred while calling o9.hasNext.
: java.lang.RuntimeException: Failed to fetch next result
\tat org.apache.flink.CollectResultIterator.hasNext(CollectResultIterator.java:80)
Caused by: java.lang.RuntimeException: Error received from SDK harness: Traceback:
  File "operations.py", line 102, in process_element
%s

\tat org.apache.beam.FnApiControlClient.onNext(FnApiControlClient.java:180)
\t... 3 more
"""


@pytest.mark.parametrize(
    ("last_line", "verdict", "reason"),
    [
        ("ValueError: microsecond must be in 0..999999", "fail", None),
        ("pyarrow.lib.ArrowInvalid: out of bounds", "fail", "ArrowInvalid: out of bounds"),
        ("Caused by: a.B$PlanException: x\nRoot: rel#1", "fail", "PlanException: x"),
        ("Caused by: java.lang.NullPointerException", "fail", "NullPointerException"),
        ("AttributeError: 'Table' object has no attribute 'map'", "unsupported", None),
        ("TypeError: Not supported type: CharType(2, true)", "unsupported", None),
        # These only sound like a missing feature.
        ("TypeError: '<' not supported between instances of 'str' and 'int'", "fail", None),
        ("AttributeError: 'DataFrame' object has no attribute 'iteritems'", "fail", None),
        ("ArrowNotImplementedError: Unsupported cast", "fail", None),
    ],
)
def test_the_innermost_exception_decides(last_line, verdict, reason):
    assert from_error(WORKER_TRACE % last_line)[:2] == (verdict, reason or last_line)


def test_a_changed_value_is_wrong_and_named():
    assert compare(["1", None], ["1", "NaN"]) == Seen("wrong", "NULL in place of NaN")
    assert compare(["1"], ["1", "2"]) == Seen("wrong", "1 rows in place of 2")
    assert compare(["1"], ["1"], "float64") == Seen("pass", "float64")


@given(st.lists(st.booleans(), min_size=1, max_size=40))
def test_exactly_the_culprits_of_a_shared_job_fail(broken):
    expected = {f"p{n}": "fail" if bad else "pass" for n, bad in enumerate(broken)}
    told, jobs = [], []

    def run(names):
        jobs.append(names)
        if any(expected[name] == "fail" for name in names):
            raise ValueError("the job failed")
        return dict.fromkeys(names, Seen("pass"))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(verdicts, "tell", lambda **message: told.append(json.dumps(message)))
        verdicts.settle(list(expected), run, 0)
    found = [(m["name"], m["verdict"]) for m in map(json.loads, told) if "name" in m]
    assert found == list(expected.items())
    assert len(jobs) < 2 * len(broken) if any(broken) else len(jobs) == 1


@pytest.mark.parametrize("script", sorted(PROBES.rglob("*.py")), ids=lambda path: path.name)
def test_scripts_parse_on_the_oldest_python(script):
    assert ast.parse(script.read_text(encoding="utf-8"), feature_version=(3, 6)).body

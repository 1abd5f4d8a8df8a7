"""The logs come from real jobs: causing/cause_faults.py makes them."""

import gzip
import io
import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flinkenv_core.faults import logs, table
from flinkenv_core.system.redact import hosts_only
from support import flinkenv, flinkenv_json

FOLDER = Path(__file__).with_name("logs")
LOGS = sorted(FOLDER.glob("*.log"))
FAULTY = [path for path in LOGS if not path.name.startswith("healthy")]
UDF_RAISED = FOLDER / "udf-raised.client.log"
QUIET = (FOLDER / "healthy.taskmanager.log").read_text(encoding="utf-8")


def explain(data):
    return logs.explain(io.BufferedReader(io.BytesIO(data)))


def by_line(template):
    return lambda text: "".join(template(line) + "\n" for line in text.splitlines()).encode()


def by_event(text):
    """As a JSON layout writes it: a whole stack trace is one record."""
    record = {"@timestamp": "2027-01-02T10:00:00Z", "level": "WARN", "error": {"stack": text}}
    return f'{{"message": "Starting up"}}\n{json.dumps(record)}\n'.encode()


def as_docker_does(line):
    record = json.dumps({"log": line + "\n", "stream": "stdout", "time": "2027-01-02T10:00:00Z"})
    return record.replace("<", "\\u003c").replace(">", "\\u003e").replace("/", "\\/")


FORMS = {
    "plain": str.encode,
    "gzip": lambda text: gzip.compress(text.encode(), 1),
    "crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "json-events": by_event,
    "json-docker": by_line(as_docker_does),
    "json-gzip": lambda text: gzip.compress(by_event(text), 1),
    "kubernetes-node": by_line(lambda line: f"2027-01-02T10:00:00.123456789Z stdout F {line}"),
    "compose": by_line(lambda line: f"taskmanager-1  | {line}"),
    "coloured": by_line(lambda line: f"\x1b[31m{line}\x1b[0m"),
    "yarn": lambda text: (
        f"Container: container_1_0001_01_000002 on node_8041\nLogType:taskmanager.log\n"
        f"LogContents:\n{QUIET}\nEnd of LogType:taskmanager.log\nLogType:taskmanager.out\n{text}"
    ).encode(),
}


@pytest.mark.parametrize("path", FAULTY, ids=lambda path: path.stem)
def test_the_one_cause_is_found_however_the_log_was_saved(path):
    text = path.read_text(encoding="utf-8")
    expected = table.diagnose(text, {})
    assert expected.fault.id == path.name.partition(".")[0]
    assert not re.search(r"[{?]", expected.cause + expected.fix)
    assert expected.evidence in hosts_only(text.split("\n")[expected.line - 1])
    for name, save in FORMS.items():
        causes = explain(save(text)).causes
        assert [(found.fault, found.cause) for found in causes] == [
            (expected.fault, expected.cause)
        ], name


def test_at_least_25_kinds_are_shown_by_a_real_log():
    assert len({path.name.partition(".")[0] for path in FAULTY}) >= 25


@pytest.mark.parametrize("path", sorted(set(LOGS) - set(FAULTY)), ids=lambda path: path.stem)
def test_a_healthy_log_has_no_cause(path):
    assert flinkenv("explain", path, expect=1).stdout.startswith("Cause unknown")


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        (
            "Container [pid=7] is running 65536B beyond the 'PHYSICAL' memory limit.",
            "container-over-memory",
        ),
        ("Container [pid=7] is running beyond physical memory limits.", "container-over-memory"),
        ("      Reason:       OOMKilled", "container-over-memory"),
        ('        "OOMKilled": false,', None),
        ("requests.exceptions.ConnectionError: Max retries exceeded with url: /rates", None),
    ],
)
def test_lines_of_platforms_that_the_tests_do_not_run(line, fault):
    assert [found.fault.id for found in explain(line.encode()).causes] == [fault] * bool(fault)


def test_the_users_own_frame_is_shown_with_the_error():
    shown = flinkenv("explain", UDF_RAISED).stdout
    assert shown.startswith("Cause: Python code in the worker raised ZeroDivisionError")
    assert re.search(r'\d+ \|   File "/opt/job/faulty_job.py"', shown)
    assert "100 // (int(value) - 3)" in shown


def test_direct_memory_gets_the_remedies_that_bear_on_its_limit():
    (finding,) = flinkenv_json("explain", FOLDER / "jvm-direct-memory.flink-run.log")["findings"]
    assert "lib/" in finding["fix"]
    assert "taskmanager.memory.task.off-heap.size" in finding["fix"]
    assert "process.size" not in finding["fix"]


def test_json_from_standard_input():
    report = flinkenv_json("explain", "-", input=UDF_RAISED.read_text(encoding="utf-8"))
    assert {"id", "severity", "cause", "fix", "evidence"} <= report["findings"][0].keys()


def test_a_wrapper_alone_is_no_cause_and_says_where_to_look():
    log = "Caused by: java.lang.IllegalStateException: Process died with exit code 0\n"
    report = flinkenv_json("explain", "-", input=log, expect=1)
    assert report["findings"] == []
    assert "TaskManager's log" in report["symptoms"][0]["fix"]


def test_an_unknown_error_is_called_unknown_and_its_innermost_exception_shown():
    log = "Caused by: a.Outer: job failed\n\tat a.B(B.java:1)\nCaused by: a.Inner: odd\n"
    shown = flinkenv("explain", "-", input=log, expect=1).stdout
    assert shown.startswith("Cause unknown")
    assert "innermost Java exception is a.Inner: odd" in shown


def test_two_faults_in_one_log_are_both_told_and_the_machines_comes_first():
    both = UDF_RAISED.read_bytes() + (FOLDER / "disk-full.client.log").read_bytes()
    assert [found.fault.id for found in explain(both).causes] == ["disk-full", "udf-raised"]


def test_the_versions_decide_between_two_faults():
    log = "_ARRAY_API not found\nValueError: numpy.dtype size changed\n"
    versions = {"pandas": "2.2.3", "pyarrow": "11.0.0", "numpy": "2.1.3"}
    assert table.diagnose(log, versions).fault.id == "pyarrow-built-for-numpy-1"


@given(st.integers(-9000, 1000), st.sampled_from(["plain", "json-docker", "json-events"]))
def test_a_blocks_edge_may_fall_anywhere(shift, form):
    log = FORMS[form](UDF_RAISED.read_text(encoding="utf-8"))
    (alone,) = explain(log).causes
    lines = (logs.BLOCK - log.index(b"ZeroDivisionError") - shift) // 100
    filler = b"x" * (shift % 100) + (b"x" * 99 + b"\n") * lines
    (found,) = explain(filler + log + b"x" * 99).causes
    assert (found.cause, found.line) == (alone.cause, alone.line + lines)


@given(
    st.lists(
        st.binary(max_size=9)
        | st.sampled_from([b'{"', b"\\", b"\\u", b"\n", b"Caused by: ", b"\x1f\x8b"])
    )
)
def test_any_bytes_before_an_error_do_not_hide_it(pieces):
    log = b" " + b"".join(pieces) + b"\nModuleNotFoundError: No module named 'rules'\n"
    assert [found.fault.id for found in explain(log).causes] == ["module-missing"]


def test_one_enormous_line():
    (found,) = explain(b"x " * 3_000_000 + b"Exec format error" + b" y" * 3_000_000).causes
    assert "Exec format error" in found.evidence
    assert len(found.evidence) <= 400


def test_what_precedes_the_cut_in_a_gzip_is_read():
    Path("cut.gz").write_bytes(gzip.compress(UDF_RAISED.read_bytes() + QUIET.encode() * 3)[:-200])
    done = flinkenv("explain", "cut.gz")
    assert "ZeroDivisionError" in done.stdout
    assert "cut short" in done.stderr


def test_a_log_shows_no_credential_and_cannot_steer_the_terminal():
    log = "No matching distribution found for x@http://me:secret@example.org/x\x1b]0;title\x07"
    shown = flinkenv("explain", "-", input=log).stdout
    assert "secret" not in shown
    assert "\\x1b]0;title" in shown


def test_what_is_no_log():
    Path("env.zip").write_bytes(b"PK\x03\x04")
    assert "flinkenv doctor" in flinkenv("explain", "env.zip", expect=2).stderr
    assert "No such file" in flinkenv("explain", "absent.log", expect=2).stderr
    assert "Is a directory" in flinkenv("explain", ".", expect=2).stderr
    assert "0 lines" in flinkenv("explain", "-", input="", expect=1).stdout


def test_every_row_of_the_fault_table_is_whole():
    ids = [fault.id for fault in table.table()]
    assert len(ids) == len(set(ids))
    for fault in table.table():
        assert fault.signatures or fault.when
        for signature in fault.signatures:
            assert "\\n" not in re.sub(r"\[\^.*?\]", "", signature), "it matches within one line"
            filled = {"raised", "innermost", *re.findall(r"\(\?P<(\w+)>", signature)}
            assert set(re.findall(r"\{(\w+)\}", fault.cause + fault.fix)) <= filled, fault.id

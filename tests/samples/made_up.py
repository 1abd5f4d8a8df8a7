"""Made-up results, on Flink patches that the published table does not have."""

from dataclasses import replace

from flinkenv_matrix.model.result import Evidence, Result
from flinkenv_matrix.model.store import merge

FLINK = "1.20.4"
NEWER_FLINK = "2.2.0"
HOSTILE = (
    "=cmd|' /C calc'!A0 </script><img src=x onerror=\"document.title='ran'\"> <!-- "
    '[link](javascript:1) | `a` *b* \x1b[2J\x07\u202e\nsecond, "line" $data'
)


def result(pandas="2.2.3", pyarrow="11.0.0", outcome="pass", **changes):
    failed = outcome != "pass"
    made = Result(
        flink=FLINK,
        python="3.11.9",
        pandas=pandas,
        pyarrow=pyarrow,
        numpy="1.24.4",
        java="17.0.9",
        outcome=outcome,
        declared=pyarrow in ("10.0.1", "11.0.0") and pandas != "3.0.1",
        evidence=Evidence(
            "2027-01-02", "linux-x86_64", "lock1", "probes1", "done", "Boom" * failed
        ),
        cause=f"pandas {pandas} is at fault." if failed else "",
        fix="Use another pandas." if failed else "",
        probes={"smoke": "fail" if failed else "pass"},
        repairs=("setuptools<82",),
        others={"apache-beam": "2.48.0", "protobuf": "4.23.4", "setuptools": "81.0.0"},
    )
    return replace(made, **changes)


def full(unit, **changes):
    verdict = "pass" if unit == "ns" else "wrong"
    probes = {
        "smoke": "pass",
        "timestamp-unit": verdict,
        "timestamp-unit-workaround": "pass",
        "nan-to-null": "wrong",
        "nan-to-null-workaround": "pass" if unit == "ns" else "fail",
        "type-timestamp": "pass",
        "literal-arguments": "fail",
    }
    observed = {"type-timestamp": f"datetime64[{unit}]", "literal-arguments": f"Error in {unit}"}
    return result(suite="full", probes=probes, observed=observed, **changes)


def table():
    """Every state once or more. pandas 1.5 with pyarrow 20 is untested."""
    return merge(
        [
            full("ns"),
            result(pyarrow="10.0.1"),
            result(pyarrow="14.0.2"),
            result(pyarrow="14.0.2", numpy="2.1.3", outcome="fail", cause="numpy is at fault."),
            result(pyarrow="20.0.0"),
            result(java="21.0.1", outcome="fail", cause="Java is at fault."),
            result(outcome="fail", plain=True, repairs=(), cause="No setuptools."),
            result("1.5.3"),
            result("1.5.3", "10.0.1", "fail"),
            result("1.5.3", "14.0.2"),
            *(result("3.0.1", pyarrow, "fail") for pyarrow in ("11.0.0", "14.0.2", "20.0.0")),
            result("3.0.1", "10.0.1", "uninstallable", others={}),
            result(python="3.10.9"),
            result("1.3.5", python="3.10.9"),
            full("ms", flink=NEWER_FLINK, python="3.12.3", pyarrow="16.1.0", declared=True),
        ]
    )


def hostile():
    evidence = Evidence(*[HOSTILE] * 6)
    texts = {"probes": {HOSTILE: "fail"}, "observed": {HOSTILE: HOSTILE}, "repairs": (HOSTILE,)}
    return result("2.1.4", outcome="fail", cause=HOSTILE, fix=HOSTILE, evidence=evidence, **texts)

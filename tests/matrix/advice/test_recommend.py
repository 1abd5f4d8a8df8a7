import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.requirements import Requirement

from flinkenv_core.errors import UsageError
from flinkenv_matrix.advice import caps
from flinkenv_matrix.advice.recommend import advise
from flinkenv_matrix.model import ranking
from flinkenv_matrix.model.ranking import by_target
from flinkenv_matrix.model.store import published
from samples import made_up
from samples.made_up import FLINK, result

TABLE = made_up.table()


def best(*requirements, python=None):
    found = advise(TABLE, FLINK, python, requirements).best
    return found.python_minor, found.pandas, found.pyarrow


def test_with_no_requirement_the_best_set_is_the_recommended_one():
    for known in (TABLE, published()):
        for target, cells in by_target(known).items():
            if recommended := ranking.recommended(cells, *target):
                assert advise(cells, *target).best == recommended


@pytest.mark.parametrize(
    ("requirements", "expected"),
    [
        ((), ("3.11", "2.2.3", "11.0.0")),
        (("pandas<2",), ("3.11", "1.5.3", "11.0.0")),
        (("pandas<1.5",), ("3.10", "1.3.5", "11.0.0")),
        (("pyarrow>=14",), ("3.11", "2.2.3", "14.0.2")),
        ((" PyArrow[all] >= 15 ",), ("3.11", "2.2.3", "20.0.0")),
        (("pyarrow>=14", "pandas<2", "pyarrow<15"), ("3.11", "1.5.3", "14.0.2")),
        (("pyarrow>=14; python_version<'3.11'",), ("3.11", "2.2.3", "11.0.0")),
        (("pyarrow>=14; sys_platform=='win32'",), ("3.11", "2.2.3", "11.0.0")),
        (("apache_flink>=1.20", "protobuf<5"), ("3.11", "2.2.3", "11.0.0")),
    ],
)
def test_the_best_set_meets_the_requirements_and_moves_least(requirements, expected):
    assert best(*requirements) == expected


def test_a_package_that_was_not_tested_is_named():
    advice = advise(TABLE, FLINK, None, ["scikit-learn>=1", "pandas"])
    assert advice.unchecked == ["scikit-learn>=1"]


def test_a_teams_own_cells_give_no_advice():
    assert advise([result(project="team")], FLINK).verdict == "untested"


def test_requirements_that_only_failing_sets_meet_get_the_cause():
    advice = advise(TABLE, FLINK, "3.11", ["pandas>=3"])
    assert (advice.verdict, advice.failing[0].cause) == ("fail", "pandas 3.0.1 is at fault.")
    assert advice.nearest[0].unmet == ("has pandas 2.2.3, not pandas>=3",)


def test_a_gap_between_two_passes_is_untested():
    advice = advise(TABLE, FLINK, "3.11", ["pyarrow==17.*"])
    assert advice.verdict == "untested"
    assert {n.result.pyarrow for n in advice.nearest[:2]} == {"14.0.2", "20.0.0"}


def test_another_patch_of_flink_is_only_a_neighbour():
    advice = advise(TABLE, "1.20.3")
    assert advice.verdict == "untested"
    assert advice.nearest[0].unmet == (f"has apache-flink {FLINK}, not apache-flink==1.20.3",)


@pytest.mark.parametrize(
    ("requirement", "command"),
    [
        ("pyarrow==17.*", f"test --flink {FLINK} --python 3.11 --pyarrow 17.0.0 --java 17"),
        ("pandas==2.2", f"test --flink {FLINK} --python 3.11 --pandas 2.2.0 --java 17"),
        ("pandas==1.4.2", f"test --flink {FLINK} --python 3.10 --pandas 1.4.2 --java 17"),
        ("numpy>=1.25,<2", f"test --flink {FLINK} --python 3.11 --numpy 1.25 --java 17"),
        (
            "protobuf>=5",
            f"build --flink {FLINK} --python 3.11 'protobuf>=5' --allow-undeclared -o env.zip",
        ),
    ],
)
def test_the_command_that_settles_it_asks_for_a_version_that_meets_it(requirement, command):
    assert advise(TABLE, FLINK, None, [requirement]).command == f"flinkenv {command}"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("pyarrow=14", "is not a requirement"),
        ("14", "does not name a package"),
        ("requirements.txt", "is a file"),
        ("pyflink", "not Flink's package"),
        ("python>=3.10", "is an axis"),
        ("apache-flink==2.3.0", f"rules out Flink {FLINK}"),
        ("pandas @ https://me:secret@example.invalid/p.whl", "does not name a package"),
        ("pandas; os_name ~= 'x'" + " " * 500, "over 500 characters"),
    ],
)
def test_what_is_not_a_requirement_is_refused(text, cause):
    with pytest.raises(UsageError, match=cause) as refusal:
        advise(TABLE, FLINK, None, [text])
    assert "secret" not in str(refusal.value)


REQUIREMENTS = st.builds(
    "{}{}{}".format,
    st.sampled_from(["pandas", "pyarrow", "numpy", "protobuf"]),
    st.sampled_from(["<", "<=", "==", "!=", ">=", ">", "===", "~="]),
    st.sampled_from(["1.5", "2.0", "2.2.3", "3.0rc1", "11.0", "14.0.2", "21.0.post1"]),
)


@given(st.lists(REQUIREMENTS, max_size=3))
def test_advice_agrees_with_checking_every_cell(texts):
    def meets(cell):
        return all(r.specifier.contains(cell.packages[r.name]) for r in map(Requirement, texts))

    passing = [r for r in TABLE if r.flink == FLINK and r.outcome == "pass" and meets(r)]
    advice = advise(TABLE, FLINK, None, texts)
    assert advice.best in (passing or [None])
    if any(cell.declared for cell in passing):
        assert advice.best.declared
    assert all(n.result.outcome == "pass" and n.unmet for n in advice.nearest)
    assert bool(shlex.split(advice.command)) == (advice.verdict == "untested")


def test_the_cap_in_the_way_is_named():
    assert caps.exceeded(result(pyarrow="14.0.2")) == ["apache-beam 2.48.0 declares pyarrow<12.0.0"]


def test_the_table_of_caps_agrees_with_what_each_cell_read_from_the_wheels():
    declared = [cell for cell in published() if cell.declared]
    assert declared
    assert [caps.exceeded(cell) for cell in declared] == [[]] * len(declared)

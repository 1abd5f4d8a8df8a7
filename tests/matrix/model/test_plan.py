import itertools
import re

import pytest

from flinkenv_core.errors import UsageError
from flinkenv_core.facts import releases
from flinkenv_core.faults import table
from flinkenv_core.system.resources import shipped
from flinkenv_matrix.model import plan
from flinkenv_matrix.model.cell import cell_of, cross
from flinkenv_matrix.model.ranking import recommended
from flinkenv_matrix.model.store import published
from flinkenv_matrix.run import runner

PLANNED = [planned.cell for planned in plan.published_matrix()]
TABLE = published()


def test_a_line_means_its_newest_patch_and_flags_make_a_cross_product():
    found = cross(["1.20", "2.3.0"], pyarrow=["14", "20.0.0", "14"])
    assert [cell.id for cell in found] == [
        "flink1.20.5-py3.11-pyarrow14-java17",
        "flink1.20.5-py3.11-pyarrow20.0.0-java17",
        "flink2.3.0-py3.12-pyarrow14-java17",
        "flink2.3.0-py3.12-pyarrow20.0.0-java17",
    ]


@pytest.mark.parametrize(
    "axes",
    [
        {"flink": []},
        {"flink": ["1.2"]},
        {"flink": ["latest"]},
        {"flink": ["1.20"], "python": ["311"]},
        {"flink": ["1.20"], "pandas": ["2.1,2.2"]},
        {"flink": ["1.20"], "numpy": ["1.26\n--index-url x"]},
        {"flink": ["1.20"], "java": ["1.8"]},
    ],
)
def test_a_bad_axis_is_refused_with_a_remedy(axes):
    with pytest.raises(UsageError) as refusal:
        cross(**axes)
    assert refusal.value.fix


@pytest.mark.parametrize("count", [1, 3, 8])
def test_shards_cover_each_cell_once_and_keep_a_jvms_cells_together(count):
    parts = [runner.shard(PLANNED, index + 1, count) for index in range(count)]
    assert sorted(cell.id for part in parts for cell in part) == sorted(c.id for c in PLANNED)
    jvms = [{(cell.flink, cell.java) for cell in part} for part in parts]
    assert not any(one & other for one, other in itertools.combinations(jvms, 2))
    assert max(map(len, parts)) < 1.25 * len(PLANNED) / count


def test_every_flink_meets_every_java_and_both_numpys_where_it_can():
    for release in releases.newest_patches():
        own = [cell for cell in PLANNED if cell.flink == release.version]
        assert {cell.java for cell in own} == set(plan.JAVAS)
        assert {cell.python for cell in own} == set(release.pythons)
        assert any(cell.numpy == "2" for cell in own) == release.at_least("1.16")


def test_every_planned_cell_is_published():
    by_flink = {k: list(g) for k, g in itertools.groupby(TABLE, lambda result: result.flink)}
    missing = [c.id for c in PLANNED if not any(map(c.covers, by_flink.get(c.flink, [])))]
    assert not missing


def test_the_table_has_a_recommended_set_for_every_line_and_python():
    assert sum(result.outcome in ("pass", "fail") for result in TABLE) >= 1000
    for release in releases.newest_patches():
        for python in release.pythons:
            assert recommended(TABLE, release.version, python), (release.version, python)


def test_every_published_failure_has_a_specific_cause_from_the_fault_table():
    for result in TABLE:
        if result.outcome == "fail":
            assert not table.by_id(result.fault).wrapper, cell_of(result).id
            assert result.cause and result.fix and "exit code 0" not in result.cause


def test_no_fault_is_predicted_for_a_set_that_passed():
    for result in TABLE:
        if result.outcome == "pass":
            versions = result.packages | {"python": result.python, "java": result.java}
            assert not table.predict(versions), cell_of(result).id


def test_published_results_name_no_url_and_no_path_of_a_machine():
    for path in shipped("results").glob("*.json"):
        assert not re.search(r"://|(?<![\w.])/(root|home|tmp|work|usr|var)/", path.read_text()), (
            path
        )

"""Which of conda-forge's builds is taken for a Python."""

import pytest

from flinkenv_core.install import conda


@pytest.mark.flink
@pytest.mark.parametrize(("minor", "build"), [("3.11", "_cpython"), ("3.15", "_cp315")])
def test_cpython_is_found_under_its_old_name_and_its_new(minor, build):
    [python] = [pin for pin in conda.solve([conda.python_spec(minor)]) if pin.name == "python"]
    assert python.version.startswith(f"{minor}.")
    assert python.build.endswith(build)
    assert python in conda.solve([conda.python_spec(minor, [f"{minor}.99", python.version])])

"""How long an answer of conda-forge's is kept."""

import asyncio
import datetime
import types

import pytest

from flinkenv_core.errors import MachineError
from flinkenv_core.install import conda

pytestmark = pytest.mark.flink

SPECS = ["ca-certificates"]


@pytest.fixture
def questions(monkeypatch, tmp_path):
    monkeypatch.setenv("FLINKENV_CACHE_DIR", str(tmp_path / "cache"))
    asked, solve = [], conda._solve
    monkeypatch.setattr(conda, "_solve", lambda *given: asked.append(given) or solve(*given))
    return asked


def on_day(monkeypatch, day):
    date = types.SimpleNamespace(today=lambda: datetime.date(2030, 1, day))
    monkeypatch.setattr(conda, "datetime", types.SimpleNamespace(date=date))


def test_it_is_asked_again_each_day_and_its_last_answer_serves_offline(questions, monkeypatch):
    for day in (1, 1, 2):
        on_day(monkeypatch, day)
        pins = conda.solve(SPECS)
    assert len(questions) == 2

    async def unreachable(*_):
        raise OSError("no route")

    on_day(monkeypatch, 3)
    monkeypatch.setattr(conda, "_solve", unreachable)
    assert conda.solve(SPECS) == pins
    monkeypatch.setenv("FLINKENV_CONDA_CHANNEL", "a-mirror")
    with pytest.raises(MachineError):
        conda.solve(SPECS)


def test_it_answers_inside_a_notebooks_event_loop(questions):
    async def notebook_cell():
        return conda.solve(SPECS)

    assert "ca-certificates" in [pin.name for pin in asyncio.run(notebook_cell())]
    assert len(questions) == 1

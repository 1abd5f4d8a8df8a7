"""Whether a result contradicts the published table."""

from collections.abc import Sequence

from flinkenv_matrix.model.cell import Cell
from flinkenv_matrix.model.result import Result


def is_regression(cell: Cell, result: Result, published: Sequence[Result]) -> bool:
    """Whether the table calls this cell a pass, and it did not pass."""
    if result.outcome in ("pass", "error"):
        return False
    same_set = [old for old in published if old.key == result.key]
    # An open axis may resolve to a set that the table lacks. It should still find one that works.
    comparable = same_set or [old for old in published if cell.covers(old)]
    return any(old.outcome == "pass" for old in comparable)

"""The pandas x pyarrow grid of one Flink and Python, which every view draws."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from flinkenv_core.facts.versions import numbers
from flinkenv_matrix.model.ranking import best_first, by_target, series
from flinkenv_matrix.model.result import Result
from flinkenv_matrix.model.status import Status, status_of


@dataclass(frozen=True)
class Square:
    """The results of one pair. The best speaks for it, so a failing pair is itself at fault."""

    results: tuple[Result, ...] = ()  # Best first.

    @property
    def status(self) -> Status:
        return status_of(self.results[0] if self.results else None)

    @property
    def mixed(self) -> bool:
        return {"pass", "fail"} <= {result.outcome for result in self.results}


@dataclass(frozen=True)
class Grid:
    flink: str
    python: str
    results: Sequence[Result]
    pandas: Sequence[str]  # Series, oldest first.
    pyarrow: Sequence[str]
    squares: Mapping[tuple[str, str], Square]

    def at(self, pandas: str, pyarrow: str) -> Square:
        return self.squares.get((pandas, pyarrow), Square())

    @property
    def is_worth_drawing(self) -> bool:
        """A few scattered cells read better as a list."""
        area = len(self.pandas) * len(self.pyarrow)
        return len(self.squares) >= 6 and len(self.squares) * 3 >= area

    @property
    def undrawn(self) -> list[Result]:
        """What a drawing would not show: a verdict unlike its square's, or a set with no pair."""
        if not self.is_worth_drawing:
            return list(self.results)
        hidden = [result for result in self.results if not (result.pandas and result.pyarrow)]
        for square in self.squares.values():
            shown = square.results[0].outcome, square.results[0].cause
            hidden += [
                r for r in square.results if r.plain or r.project or (r.outcome, r.cause) != shown
            ]
        return hidden


def grids(results: Iterable[Result]) -> list[Grid]:
    return [_grid(*target, group) for target, group in by_target(results).items()]


def _grid(flink: str, python: str, results: list[Result]) -> Grid:
    pairs: dict[tuple[str, str], list[Result]] = {}
    for result in results:
        if result.pandas and result.pyarrow:
            pair = series("pandas", result.pandas), series("pyarrow", result.pyarrow)
            pairs.setdefault(pair, []).append(result)
    return Grid(
        flink,
        python,
        results,
        pandas=sorted({pandas for pandas, _ in pairs}, key=numbers),
        pyarrow=sorted({pyarrow for _, pyarrow in pairs}, key=numbers),
        squares={pair: Square(tuple(best_first(found))) for pair, found in pairs.items()},
    )

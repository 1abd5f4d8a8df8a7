"""Which batch and bundle sizes to try for a row width, and which of them to recommend."""

from collections.abc import Sequence

from flinkenv_core.errors import UsageError
from flinkenv_packager.bench.measure import Run
from flinkenv_packager.bench.workload import DEFAULT_ROWS, MAX_ROWS, Case

BATCH_SIZES = (100, 1_000, 10_000)
BUNDLE_SIZES = (100, 1_000, 10_000, 100_000)
MAX_ROW_BYTES = 1_000_000
_BYTES_A_JOB = 1_000_000_000
_AS_GOOD_AS_FASTEST = 0.95


def cases(
    row_bytes: int,
    budget_bytes: int,
    rows: int = 0,
    batch_sizes: Sequence[int] = (),
    bundle_sizes: Sequence[int] = (),
) -> list[Case]:
    """A batch never spans bundles, and a worker may hold a whole bundle at once."""
    pairs = [
        (batch, bundle)
        for bundle in sorted(set(bundle_sizes or (*BUNDLE_SIZES, *batch_sizes)))
        for batch in sorted(set(batch_sizes or (*BATCH_SIZES, min(bundle, BATCH_SIZES[0]))))
        if batch <= bundle <= (rows or MAX_ROWS // 2) and bundle * row_bytes <= budget_bytes
    ]
    if not pairs:
        raise UsageError(
            "No sizes are left to try: a batch must fit in its bundle, "
            "and a bundle in --rows and in the memory budget.",
            "Give a smaller --batch-size or --bundle-size, or a larger --memory-mb.",
        )
    # A worker's memory can grow over many batches, so the job carries enough to pass the budget.
    usual = min(DEFAULT_ROWS, max(_BYTES_A_JOB, budget_bytes) // max(row_bytes, 1))
    rows = rows or max(usual, 2 * pairs[-1][1])
    return [Case("pandas", rows, row_bytes, batch, bundle) for batch, bundle in pairs]


def recommend(runs: Sequence[Run], budget_bytes: int) -> Run | None:
    """Of those within the budget that are about as fast as the fastest, the leanest."""
    fitting = [run for run in runs if run.rates and 0 < run.peak_bytes <= budget_bytes]
    enough = _AS_GOOD_AS_FASTEST * max((run.rows_per_second for run in fitting), default=0)
    fast = [run for run in fitting if run.rows_per_second >= enough]
    return min(fast, key=lambda run: run.peak_bytes, default=None)

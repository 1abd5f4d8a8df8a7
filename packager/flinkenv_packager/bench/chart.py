"""The sweep as an SVG: for each pair of sizes, a bar of throughput beside a bar of memory."""

from collections.abc import Sequence
from html import escape

from flinkenv_packager.bench.measure import Run

_WIDTH = 880
_TOP = 100
_ROW = 28
_BAR = 16
_SPEED_AT = 170
_MEMORY_AT = 500
_LONGEST_BAR = 220
_STYLE = """
text { font: 13px system-ui, sans-serif; fill: #1f2328 }
.page { fill: #fff } .bold { font-weight: 600 } .number { text-anchor: end }
.bar { fill: #7fa6d1 } .best { fill: #0b5cad } .over { fill: none; stroke: #7fa6d1 }
line { stroke: #1f2328 } .budget { stroke: #b3261e; stroke-dasharray: 4 3 }
@media (prefers-color-scheme: dark) {
  .page { fill: #0d1117 } text { fill: #e6edf3 } line { stroke: #e6edf3 }
  .bar { fill: #3d6491 } .best { fill: #6cb2ff } .budget { stroke: #ff8a80 }
}
"""


def svg(
    heading: str, versions: str, runs: Sequence[Run], best: Run | None, budget_bytes: int
) -> str:
    per_row_a_second = _LONGEST_BAR / max(max(run.rates, default=1) for run in runs)
    per_byte = _LONGEST_BAR / max(budget_bytes, *(run.peak_bytes for run in runs))
    bottom = _TOP + _ROW * len(runs)
    budget_at = _MEMORY_AT + budget_bytes * per_byte
    parts = [
        f"<title>{escape(heading)}: {escape(versions)}</title><style>{_STYLE}</style>",
        '<rect class="page" width="100%" height="100%"/>',
        _text(16, 26, heading, "bold"),
        _text(16, 46, versions),
        _text(70, 82, "Batch", "bold number"),
        _text(145, 82, "Bundle", "bold number"),
        _text(_SPEED_AT, 82, "Rows a second (line: range of repeats)", "bold"),
        _text(_MEMORY_AT, 82, "Worker's peak memory", "bold"),
        _line(budget_at, _TOP - 6, budget_at, bottom, "budget"),
        _text(budget_at + 40, bottom + 16, f"budget: {budget_bytes / 1e6:,.0f} MB", "number"),
    ]
    for index, run in enumerate(runs):
        top = _TOP + _ROW * index
        base = top + 13
        weight = "bold" if run is best else ""
        parts.append(_text(70, base, f"{run.case.batch_size:,}", f"number {weight}"))
        parts.append(_text(145, base, f"{run.case.bundle_size:,}", f"number {weight}"))
        if run.error:
            parts.append(_text(_SPEED_AT, base, "failed"))
            continue
        over = run.peak_bytes > budget_bytes
        kind = "best" if run is best else "over" if over else "bar"
        remark = ", recommended" if run is best else ", over" if over else ""
        slowest, fastest = (_SPEED_AT + f(run.rates) * per_row_a_second for f in (min, max))
        memory = run.peak_bytes * per_byte
        parts += [
            _bar(_SPEED_AT, top, run.rows_per_second * per_row_a_second, kind),
            _line(slowest, top + _BAR / 2, fastest, top + _BAR / 2),
            _text(fastest + 6, base, f"{run.rows_per_second:,.0f}", weight),
            _bar(_MEMORY_AT, top, memory, kind),
            _text(
                max(_MEMORY_AT + memory, budget_at) + 6,
                base,
                f"{run.peak_bytes / 1e6:,.0f} MB{remark}",
                weight,
            ),
        ]
    size = f'width="{_WIDTH}" height="{bottom + 32}" viewBox="0 0 {_WIDTH} {bottom + 32}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" role="img" {size}>'
    return "\n".join([opening, *parts, "</svg>\n"])


def _text(x: float, y: float, text: str, kind: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" class="{kind.strip()}">{escape(text)}</text>'


def _bar(x: float, y: float, length: float, kind: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{length:.1f}" height="{_BAR}" class="{kind}"/>'


def _line(x1: float, y1: float, x2: float, y2: float, kind: str = "") -> str:
    return f'<line x1="{x1:.1f}" y1="{y1}" x2="{x2:.1f}" y2="{y2}" class="{kind}"/>'

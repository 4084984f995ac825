"""Live bytes and lifetimes as SVG."""

from __future__ import annotations

from heapq import nlargest
from html import escape

from pyopt.analysis.liveness import peak
from pyopt.ir import Position
from pyopt.report.profile import Lifetime, MemoryProfile

_WIDTH, _HEIGHT = 1000, 160
_MOST_BARS = 300
_BAR = 14


def size_text(count: int | None) -> str:
    if count is None:
        return "dynamic"
    power = min(3, max(0, count.bit_length() - 1) // 10)
    return f"{count / 1024**power:.4g} {'KMG'[power - 1]}iB" if power else f"{count} B"


def live_bytes_chart(profile: MemoryProfile, baseline: MemoryProfile | None) -> str:
    curves = {"actual": profile, "baseline": baseline}
    top = max(curve.peak for curve in curves.values() if curve) or 1
    shapes = "".join(f'<polygon class="{kind}" points="{_outline(c, top)}"/>' for kind, c in curves.items() if c)
    legend = f'<span class="key actual"></span>This run: peak {size_text(profile.peak)}'
    if baseline:
        legend += f' <span class="key baseline"></span>A copy on every write: peak {size_text(baseline.peak)}'
    box = f'viewBox="0 0 {_WIDTH} {_HEIGHT}" preserveAspectRatio="none"'
    return f'<p>{legend}</p><svg class="curve" role="img" aria-label="Live bytes over time" {box}>{shapes}</svg>'


def _outline(profile: MemoryProfile, top: int) -> str:
    """A staircase with at most one step a column, at the greatest height within it."""
    live = profile.live_bytes
    columns = min(len(live), _WIDTH)
    points = [f"0,{_HEIGHT}"]
    for column in range(columns):
        height = max(live[column * len(live) // columns : (column + 1) * len(live) // columns])
        y = _HEIGHT * (1 - height / top)
        points += [f"{_WIDTH * x / columns:.1f},{y:.1f}" for x in (column, column + 1)]
    return " ".join([*points, f"{_WIDTH},{_HEIGHT}"])


def lifetimes_chart(profile: MemoryProfile) -> str:
    """First the buffers that make up the peak; then, in the order of allocation, those that hold most for longest."""
    _, busiest = peak(profile.lifetimes)
    at_peak: list[Lifetime] = []
    others: list[Lifetime] = []
    for each in profile.lifetimes:
        (at_peak if each.start <= busiest < each.end else others).append(each)
    at_peak = nlargest(_MOST_BARS, at_peak, key=lambda each: each.size)
    others = nlargest(_MOST_BARS, others, key=lambda each: each.size * (each.end - each.start))
    bars = []
    for row, each in enumerate([*at_peak, *sorted(others, key=lambda each: each.start)]):
        left, right = (_WIDTH * step / profile.steps for step in (each.start, each.end))
        line = f", line {each.location.line}" if isinstance(each.location, Position) else ""
        label, y = f"{size_text(each.size)} for {escape(each.name)}{line}", row * _BAR
        x, anchor = (left + 3, "start") if left < _WIDTH * 0.8 else (right - 3, "end")
        kind = "peak" if row < len(at_peak) else "other"
        bar = f'<rect class="{kind}" x="{left:.1f}" y="{y}" width="{max(right - left, 1):.1f}" height="{_BAR - 2}"/>'
        bar += f'<text x="{x:.1f}" y="{y + _BAR - 4}" text-anchor="{anchor}">{label}</text>'
        bars.append(f'<a href="#L{each.location.line}">{bar}</a>' if isinstance(each.location, Position) else bar)
    omitted = len(profile.lifetimes) - len(bars)
    more = f" {omitted} smaller or shorter-lived buffers have no bar." if omitted else ""
    note = f"<p>The darker bars are alive at the peak.{more}</p>"
    return f'<div class="bars"><svg viewBox="0 0 {_WIDTH} {len(bars) * _BAR}">{"".join(bars)}</svg></div>{note}'

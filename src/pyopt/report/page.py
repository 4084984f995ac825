"""Lays a record out as HTML. All text from the IR is escaped, or travels as base64 and is shown as text."""

from __future__ import annotations

import re
from base64 import b64encode
from collections import Counter
from collections.abc import Iterator
from html import escape
from importlib.resources import files
from itertools import accumulate, islice
from typing import TYPE_CHECKING

from pyopt.bufferize import Explanation
from pyopt.ir import Location, Position, Source
from pyopt.ir.builtin.locations import FileLoc
from pyopt.ir.diagnostics import counted, place_of
from pyopt.report.charts import lifetimes_chart, live_bytes_chart, size_text
from pyopt.report.record import Record

if TYPE_CHECKING:
    from pyopt.backends.native.profiles import Profile, ProfileEntry

_VALUE = re.compile(r"(%[\w$.\-]+(?:#\d+)?)")
_LONGEST_LINE = 400
_LINES_IN_CHUNK = 200
_MOST_ROWS = 500
_HUE_STEP = 137  # about the golden angle, so that neighbouring sets differ most


def render(source: Source, record: Record, times: Profile | None = None) -> str:
    """`times` is the profile of a compiled function."""
    style, script = (files(__package__).joinpath(name).read_text(encoding="utf-8") for name in ("page.css", "page.js"))
    title = escape(source.name)
    return f"""<!DOCTYPE html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>{title}: pyopt report</title><style>{style}</style>
<h1>{title}</h1>
{_memory(record)}
{_times(times, source) if times else ""}
{_copies(record.explanations)}
<h2>Source</h2><p>Tensors of one colour may share a buffer. Click one to see the rest of its alias set.</p>
<div class="source">{"".join(_source_chunks(source, record))}</div>
<h2>After each pass</h2>{"".join(_stages(record)) or "<p>No pass ran.</p>"}
<script>{script}</script></html>
"""


def _memory(record: Record) -> str:
    if record.memory is None:
        return "<h2>Memory</h2><p>The passes left no heap buffer.</p>"
    unsized = record.memory.unsized
    caveat = f" Allocations of dynamic size are left out: {unsized}." if unsized else ""
    return f"""<h2>Memory</h2><p>Heap bytes from the first op to the last. A loop counts once.{caveat}</p>
{live_bytes_chart(record.memory, record.baseline)}{lifetimes_chart(record.memory)}"""


def _times(profile: Profile, source: Source) -> str:
    def row(entry: ProfileEntry) -> str:
        place = entry.location
        is_here = isinstance(place, FileLoc) and place.file == source.name
        line = (
            f'<a href="#L{place.line}">{place.line}</a>'
            if isinstance(place, FileLoc) and is_here
            else escape(place_of(place).removesuffix(": "))
        )
        return f"<tr><td>{'<td>'.join([line, escape(entry.name), *profile.figures(entry)])}"

    head = "".join(f"<th>{name}" for name in ("Line", "Op", *profile.HEADINGS))
    table = f"<table><tr>{head}{''.join(map(row, profile.entries[:_MOST_ROWS]))}</table>"
    return f'<h2>Time</h2><p>{profile.summary}.</p><div class="rows">{table}</div>'


def _copies(explanations: list[Explanation]) -> str:
    """Copies first, then the buffers that conflicts cost, then the rest; within each, the largest first."""
    ranked = sorted(explanations, key=lambda e: (not e.copies, e.reason.write is None, -(e.bytes or 0)))
    head = "".join(f"<th>{name}" for name in ("Line", "Tensor", "Size", "Cost", "Why", "Defined", "Written", "Read"))
    alike = Counter(map(_cells, ranked))
    rows = (f"<tr><td>{cells}<td>{times}" for cells, times in islice(alike.items(), _MOST_ROWS))
    table = f"<table><tr>{head}<th>Times{''.join(rows)}</table>" if ranked else ""
    copies = sum(each.copies for each in explanations)
    allocations = counted(sum(each.allocates for each in explanations), "allocation")
    counts = f"{allocations} and {copies} {'copy' if copies == 1 else 'copies'}"
    more = f" The first {_MOST_ROWS} rows are shown; --explain-copies gives all." * (len(alike) > _MOST_ROWS)
    return f'<h2>Allocations and copies</h2><p>Bufferization added {counts}.{more}</p><div class="rows">{table}</div>'


def _cells(each: Explanation) -> str:
    reason = each.reason
    cost = " and ".join(["buffer"] * each.allocates + ["copy"] * each.copies)
    why = f"<b>{reason.cause}</b>: {escape(reason.because)}.<br><i>To avoid it, {escape(reason.advice)}.</i>"
    cells = [_link(each.location), f"<code>{escape(each.value)}</code>", size_text(each.bytes), cost, why]
    return "<td>".join([*cells, *map(_link, (reason.definition, reason.write, reason.read))])


def _link(location: Location | None) -> str:
    return f'<a href="#L{location.line}">{location.line}</a>' if isinstance(location, Position) else ""


def _source_chunks(source: Source, record: Record) -> Iterator[str]:
    """The browser lays out only the chunks that are in view."""
    lines = source.text.removesuffix("\n").split("\n")
    ends = accumulate(len(line) + 1 for line in lines)
    ops = sorted(record.alias_sets, reverse=True)
    sets: dict[str, int] = {}
    marked = []
    for number, (line, end) in enumerate(zip(lines, ends, strict=True), source.first_line):
        while ops and ops[-1] < end:  # a name keeps its set until a later op gives it another
            sets.update(record.alias_sets[ops.pop()])
        shown = line.rstrip("\r") if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}..."
        text = "".join(_token(part, sets.get(part)) for part in _VALUE.split(shown))
        marked.append(f'<div id="L{number}" data-n="{number}">{text}</div>')
    for start in range(0, len(marked), _LINES_IN_CHUNK):
        chunk = marked[start : start + _LINES_IN_CHUNK]
        yield f'<div class="chunk" style="--lines:{len(chunk)}">{"".join(chunk)}</div>'


def _token(text: str, alias_set: int | None) -> str:
    if alias_set is None:
        return escape(text)
    return f'<b data-set="{alias_set}" style="--h:{alias_set * _HUE_STEP % 360}">{escape(text)}</b>'


def _stages(record: Record) -> Iterator[str]:
    for name, text in record.stages:
        if text is None:
            yield f'<p class="unchanged">{escape(name)}: no change</p>'
        else:
            summary = f"<summary>{escape(name)}</summary>"
            yield f'<details data-ir="{b64encode(text).decode()}">{summary}<pre></pre></details>'

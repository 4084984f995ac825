"""Splits the convolutions and poolings that make a function's peak, so that their input never exists as a whole.

- One that reads a padded argument reads it where it lies. Only the strips along its edges are padded.
- One that reads a temporary runs in two halves, each right after the ops that compute its half of that.

Each element is computed from the same terms in the same order.
"""

from __future__ import annotations

from collections.abc import Container, Mapping
from typing import NamedTuple

from pyopt import ir
from pyopt.analysis.liveness import LiveRange, live_bytes, peak
from pyopt.bufferize.one_shot.interface import tensors
from pyopt.dialects import linalg, tensor
from pyopt.ir import Builder, Op, Value
from pyopt.manager import Pass
from pyopt.memory.tensors.assembly import has_fixed_places
from pyopt.memory.tensors.cuts import (
    Ranges,
    as_box,
    as_ranges,
    beside,
    cut_edges,
    cut_in_half,
    overlap,
    volume,
    whole,
    with_range,
)
from pyopt.memory.tensors.uses import Uses, analyse_functions, is_static, weight
from pyopt.rewrite.emit import emit
from pyopt.transforms.base import TransformError
from pyopt.transforms.linalg.forms.decomposition import uniform_border
from pyopt.transforms.linalg.interface import Box, emit_result_box, slice_box, tiling_of

_LEAST_SAVING = 64 * 1024
_LEAST_FACTOR = 1.05
"""A split must save so many bytes, and lower the peak by this factor, to be worth the longer code."""
_LONGEST_CHAIN = 8


class SplitAtPeak(Pass, name="split-at-peak"):
    """Split the convolutions and poolings that make the peak, so that their input never exists as a whole."""

    def run(self, op: Op) -> None:
        self.statistics["split"] += split_at_peak(op)


class _Split(NamedTuple):
    op: linalg.Windowed
    core: Ranges
    dissolved: list[Op]
    """The ops that give its input and its destination, each before those whose results it uses."""
    saving: int
    """In bytes, from the position `since` up to the op."""
    since: int


def split_at_peak(root: Op) -> int:
    """Returns how many ops were split."""
    count = 0
    for uses in analyse_functions(root, linalg.Windowed):
        # In a loop, the buffers of all parts would be allocated ahead of it, and alive together.
        outermost = (op for op in reversed(uses.ops()) if op.parent_op is uses.function)
        plans = (_plan(op, uses) for op in outermost if isinstance(op, linalg.Windowed))
        splits = _at_peak([split for split in plans if split and split.saving >= _LEAST_SAVING], uses)
        dissolved = dict.fromkeys(op for split in splits for op in split.dissolved)
        cores: dict[Op, Ranges] = {split.op: split.core for split in splits}
        for op, *_ in splits:
            if op not in dissolved:
                with Builder.before(op):
                    op.replace_with([_Pieces(dissolved, cores).joined(op.results[0], whole(op.results[0]))])
        for each in dissolved:
            each.erase()
        count += len(splits)
    return count


class _Pieces:
    """Computes boxes of tensors. The results of the `dissolved` ops are never made whole: each box is fused.

    An op that has a core is computed in that box and in those around it, which are then joined.
    """

    def __init__(self, dissolved: Container[Op | None], cores: Mapping[Op, Ranges]) -> None:
        self._dissolved, self._cores = dissolved, cores

    def joined(self, result: Value, part: Ranges) -> Value:
        assert result.op is not None and isinstance(result.type, ir.TensorType)
        core = overlap(part, self._cores.get(result.op, part))
        dim = next((dim for dim in range(len(part)) if core[dim] != part[dim]), None)
        if dim is None or not volume(core):
            return self._computed(result, part)
        before, after = beside(part, dim, core)
        pieces = [self._computed(result, before)] if volume(before) else []
        pieces.append(self.joined(result, with_range(part, dim, core[dim])))
        pieces += [self._computed(result, after)] if volume(after) else []
        return emit(tensor.Concat(dim, pieces, result.type.replace(shape=tuple(map(len, part)))))

    def _computed(self, result: Value, part: Ranges) -> Value:
        tiled = emit_result_box(result, as_box(part), self._slice)
        if isinstance(tiled, tensor.Pad) and tiled.source.type is tiled.result.type:
            source = tiled.source
            tiled.erase()
            return source
        return tiled.results[0]

    def _slice(self, value: Value, box: Box) -> Value:
        if value.op in self._dissolved:
            return self.joined(value, as_ranges(box))
        return value if as_ranges(box) == whole(value) else slice_box(value, box)


def _can_divide(op: linalg.Structured) -> bool:
    try:
        tiling = tiling_of(op)
    except TransformError:
        return False
    return len(op.results) == 1 and tiling.can_fuse(op, 0) and all(map(is_static, tensors(op.operands)))


def _at_peak(plans: list[_Split], uses: Uses) -> list[_Split]:
    """Returns the splits without which the peak would be much higher than with all."""
    ranges = uses.live_ranges()
    before = live_bytes(ranges, uses.end[uses.function] + 1)
    splits: list[_Split] = []
    taken: dict[Op, None] = {}
    for split in plans:
        if split.op not in taken or isinstance(split.op.inputs[0].op, tensor.Pad):  # no half is halved again
            splits.append(split)
            taken |= dict.fromkeys(split.dissolved)
            ranges.append(LiveRange(split.since, uses.end[split.op] + 1, -split.saving))
    lowest, _ = peak(ranges)
    return [split for split in splits if before[uses.start[split.op]] > _LEAST_FACTOR * lowest]


def _plan(op: linalg.Windowed, uses: Uses) -> _Split | None:
    source, destination = op.inputs[0], _chain(op.outputs[0], op)
    if not destination or len(source.uses) > 1 or not _can_divide(op):
        return None
    pad = source.op if isinstance(source.op, tensor.Pad) else None
    feeders = [pad] if pad and _pads_an_argument(pad, op, uses) else _chain(source, op)
    if not feeders or (cut := cut_edges(op, pad) if pad else cut_in_half(op)) is None:
        return None
    dissolved = [*feeders, *destination]
    reads = [(value, each) for each in dissolved for value in tensors(each.operands) if value.op not in dissolved]
    if not all(_may_slice(value, reader, op, uses) for value, reader in reads):
        return None
    sources = dict.fromkeys(uses.contents(value) for value, _ in reads)
    held = sum(weight(each.value) for each in sources if each.is_temporary and each.last_use < uses.start[op])
    saving = weight(source) - weight(source) * cut.kept // volume(whole(source)) - held
    return _Split(op, cut.core, dissolved, saving, uses.start[feeders[-1]])


def _may_slice(value: Value, reader: Op, later: Op, uses: Uses) -> bool:
    """Whether `later` can read parts of it. A temporary with other users may be a piece, which a slice rules out."""
    is_shared = uses.contents(value).is_temporary and not _is_only_for(value, reader)
    read = [value, value.op.source] if isinstance(value.op, tensor.Pad) else [value]  # the pad may be split too
    return not is_shared and all(uses.is_stable(each, uses.start[reader], uses.start[later]) for each in read)


def _pads_an_argument(pad: tensor.Pad, reader: Op, uses: Uses) -> bool:
    """Whether it pads an argument, or anything else that could not be computed within its padding."""
    is_plain = has_fixed_places(pad) and uniform_border(pad) is not None and not pad.nofold
    return is_plain and pad.block is reader.block and not uses.contents(pad.source).is_temporary


def _chain(value: Value, user: linalg.Structured) -> list[Op]:
    """The ops that compute it in an empty tensor, last first, if each result is for the next alone. Else none."""
    ops: list[Op] = []
    while (op := value.op) and op.block is user.block and len(ops) < _LONGEST_CHAIN:
        if not _is_only_for(value, user) or len({user.indexing_maps[index] for _, index in value.uses}) > 1:
            break
        ops.append(op)
        if isinstance(op, tensor.Empty):
            return ops
        if not isinstance(op, linalg.Structured) or not _can_divide(op):
            break
        value, user = op.outputs[0], op
    return []


def _is_only_for(value: Value, op: Op) -> bool:
    return all(user is op for user, _ in value.uses)

"""Maps each `scf.forall` that names blocks or threads onto them, as the steps of a schedule ask.

scf.forall (%i) in (7) { ... } {mapping = [#gpu.thread<x>]}        scf.if %thread_x < 7 and %thread_y == 0 { ... }
                                                                   gpu.barrier
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from math import prod

from pyopt import ir
from pyopt.dialects import gpu, scf
from pyopt.ir import MixedIndex, Op
from pyopt.lowering.gpu.kernels.launches import new_launch
from pyopt.rewrite.emit import (
    all_of,
    as_values,
    compare,
    current_rewriter,
    delinearize,
    emit,
    if_then,
    known,
    quotient,
)
from pyopt.rewrite.emit.emitter import emitter_for
from pyopt.transforms.base import TransformError

_WARPS_IN_GROUP = 4


def map_forall_to_blocks(op: Op, grid: Sequence[int] = (), *, generate_launch: bool = False) -> gpu.Launch:
    """`op` is a launch, or holds the loop around which to make one. By default the grid is as large as the loop."""
    found = [each for each in op.walk(scf.Forall) if each is op or not _is_within_forall(each, op)]
    if len(found) != 1 or not (generate_launch or isinstance(op, gpu.Launch)):
        raise TransformError(
            op, "which must hold one outermost 'scf.forall', and be a 'gpu.launch' unless one is generated"
        )
    loop, mapping = found[0], _Mapping(found[0], ["block"])
    grid = grid or [max(size, 1) for size in mapping.sizes_needed()]
    mapping.check(grid, 1)
    with emitter_for(op if isinstance(op, gpu.Launch) else loop):
        launch = op if isinstance(op, gpu.Launch) else new_launch(grid, [])
        _set_sizes(launch, "grid_size_x", grid)
    if launch is not op:
        loop.move_before(launch.body.entry.terminator)
    mapping.apply(gpu.BlockId, grid, 1)
    return launch


def map_forall_to_threads(op: Op, block: Sequence[int], *, warp_size: int = 32, synchronize: bool = True) -> None:
    """Map the loops within a launch that name threads, warps or lanes, and give the launch that size of block."""
    if not isinstance(op, gpu.Launch) or len(block) != 3 or min(*block, warp_size) < 1:
        raise TransformError(op, "which must be a 'gpu.launch', and be given three positive sizes")
    widths = {"thread": 1, "lane": 1, "warp": warp_size, "warpgroup": warp_size * _WARPS_IN_GROUP}
    loops = [each for each in op.walk(scf.Forall) if each.mapping and not _is_within_forall(each, op)]
    mappings = [_Mapping(loop, list(widths)) for loop in loops]
    for mapping in mappings:
        mapping.check(block, widths[mapping.level])
    with emitter_for(op):
        _set_sizes(op, "block_size_x", block)
    for mapping in mappings:
        if synchronize:
            ir.Builder.after(mapping.loop).insert(gpu.Barrier())
        mapping.apply(gpu.ThreadId, block, widths[mapping.level])


def _is_within_forall(loop: Op, root: Op) -> bool:
    outer = loop.enclosing(scf.Forall)
    return outer is not None and root.contains(outer)


def _set_sizes(launch: gpu.Launch, first_field: str, sizes: Sequence[int]) -> None:
    first = launch.operand_indices(first_field).start
    for at, size in enumerate(as_values(sizes), first):
        launch.set_operand(at, size)


class _Mapping:
    """The processors that a loop names: all along x, y and z, or all by a linear id."""

    def __init__(self, loop: scf.Forall, levels: Sequence[str]) -> None:
        entries = [each for each in loop.mapping or () if isinstance(each, ir.EnumAttr)]
        names, self.loop = [each.text[1:-1] for each in entries], loop
        self.level = entries[0].mnemonic.removeprefix("#gpu.") if entries else ""
        self._is_linear = any(len(name) > 1 for name in names)
        is_uniform = len({(each.mnemonic, len(each.text) > len("<x>")) for each in entries}) == 1
        if self.level not in levels or not is_uniform or len(set(names)) != len(loop.mapping or ()):
            raise TransformError(loop, f"whose mapping must name distinct ids of one kind: {', '.join(levels)}")
        counts = list(map(known, loop.upper))
        if loop.results or not loop.is_normalized or not all(isinstance(count, int) for count in counts):
            raise TransformError(loop, "which must be on memrefs, and count from 0 in steps of 1 to constants")
        self._names = names
        self._counts = {name: max(count or 0, 0) for name, count in zip(names, ir.static_part(counts), strict=True)}

    def sizes_needed(self) -> list[int]:
        counts = self._counts
        return [prod(counts.values()), 1, 1] if self._is_linear else [counts.get(axis, 1) for axis in "xyz"]

    def _available(self, sizes: Sequence[int], width: int) -> list[int]:
        return [prod(sizes) // width, 1, 1] if self._is_linear else [sizes[0] // width, *sizes[1:]]

    def check(self, sizes: Sequence[int], width: int) -> None:
        is_whole = len(sizes) == 3 and (prod(sizes) if self._is_linear else sizes[0]) % width == 0
        if not is_whole or any(map(int.__gt__, self.sizes_needed(), self._available(sizes, width))):
            raise TransformError(self.loop, f"whose iterations do not fit the {self.level}s of the sizes {list(sizes)}")

    def apply(self, query: type[Op], sizes: Sequence[int], width: int) -> None:
        with emitter_for(self.loop) as emitter, ExitStack() as guard:
            x, y, z = (
                0 if size == 1 and query is gpu.ThreadId else emit(query(axis))
                for axis, size in zip("xyz", sizes, strict=True)
            )
            ids: list[MixedIndex] = [(z * sizes[1] + y) * sizes[0] + x, 0, 0] if self._is_linear else [x, y, z]
            ids[0] = quotient(ids[0], width)
            limits = zip(ids, self.sizes_needed(), self._available(sizes, width), strict=True)
            if tests := [compare("ult", id, needed) for id, needed, available in limits if needed < available]:
                guard.enter_context(if_then(all_of(tests)))
            order = sorted(self._names, reverse=True) if self._is_linear else list("xyz")
            numbers = delinearize(ids[0], [self._counts[name] or 1 for name in order]) if self._is_linear else ids
            current_rewriter().inline_body(
                self.loop.body_block, as_values(numbers[order.index(it)] for it in self._names)
            )
        emitter.erase(self.loop)

"""Works out the workspace and the sizes of the results from the sizes of the arguments, before the program runs.

Each size is computed anew, in a function of its own, by a copy of the ops that it depends on. Buffers of dynamic size
are planned as if each such size were typical. That fixes only their order from the bottom up: at run time each starts
where the highest of those beneath it ends, which is right for any sizes.

    %a = memref.alloc(%n) : memref<?xf32>           a lies at 0
    %b = memref.alloc(%n) : memref<?xf64>           b at 4 * n, rounded up
    memref.dealloc %a
    %c = memref.alloc(%m) : memref<?xi8>            c at 0, so b is at max(4 * n, m) after all
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from pyopt import ir
from pyopt.analysis import AliasAnalysis, ValueBounds
from pyopt.analysis.definitions import stated_size
from pyopt.analysis.graphs import closure
from pyopt.backends.export.interface import WORKSPACE_ALIGNMENT
from pyopt.dialects import arith, func, memref
from pyopt.dialects.common.shaped import DimLike
from pyopt.ir import Builder, DimSize, MixedIndex, Value
from pyopt.ir.speculation import Speculatability
from pyopt.lowering.runtime_checks.arithmetic import emit_form
from pyopt.memory.planning.arenas import element_width, request_for
from pyopt.memory.planning.offsets import beneath, pack
from pyopt.memory.planning.requests import SearchBudget, round_up
from pyopt.memory.planning.temporaries import Temporary
from pyopt.rewrite.emit import as_value, compare, emit, known, select

_TYPICAL_SIZE = 64
_SIZE_TYPES = (ir.INDEX, ir.I32, ir.I64)


class _UnknownError(Exception):
    """A size depends on more than the sizes of the arguments."""


class SizeQueries:
    """Builds `block`, whose arguments stand for `inputs`: the dynamic sizes of the arguments, then some scalar ones."""

    def __init__(self, function: func.Func, most: int) -> None:
        """`most` is the largest index, at which sizes in bytes saturate."""
        self._function, self._most = function, most
        self._aliases, self._bounds = AliasAnalysis(function), ValueBounds(index_wraps=False)
        self.block, self.inputs = ir.Block(), list[Value | DimSize]()
        self.builder = Builder(self.block, location=function.location)
        self._copies: dict[Value | DimSize, Value] = {}
        for argument in function.body.entry.arguments:
            if isinstance(argument.type, ir.MemRefType):
                for dim in argument.type.dynamic_dims:
                    self._add_input(DimSize(argument, dim), ir.INDEX)

    def size(self, size: Value | DimSize, user: ir.Op, *, at_most: bool = False) -> MixedIndex:
        """The size, or if that is not known and `at_most` allows, a constant that it does not exceed."""
        try:
            with self.builder:
                return known(self._copy(size))
        except _UnknownError:
            if at_most and (bound := self._bounds.upper_bound(size)) is not None:
                return max(bound, 0)
            raise user.error("cannot be exported: its size does not follow from those of the arguments") from None

    def place(self, temporaries: Sequence[Temporary], floor: int) -> tuple[list[MixedIndex], MixedIndex]:
        """Returns offsets from `floor` on, and the end of the highest buffer."""
        if not temporaries:
            return [], floor
        requests = [request_for(each, WORKSPACE_ALIGNMENT, _TYPICAL_SIZE) for each in temporaries]
        offsets: dict[int, MixedIndex] = {}
        tops: dict[int, MixedIndex] = {}
        with self.builder:
            for index, supports in beneath(requests, pack(requests, SearchBudget(0)).offsets).items():
                offsets[index] = reduce(
                    _greater, [tops[each] for each in supports] or [round_up(floor, WORKSPACE_ALIGNMENT)]
                )
                tops[index] = self._saturated(offsets[index] + self._bytes(temporaries[index].alloc))
            return [offsets[index] for index in range(len(requests))], reduce(_greater, tops.values())

    def unless_too_large(self, workspace: MixedIndex, result: memref.Alloc) -> MixedIndex:
        """Saturates the size of the workspace if that of a result overflows, so that one check serves for both."""
        with self.builder:
            if isinstance(size := self._bytes(result), int):
                return self._most if size == self._most else workspace
            return select(compare("eq", size, self._most), size, workspace)

    def _bytes(self, alloc: memref.Alloc) -> MixedIndex:
        total: MixedIndex = element_width(alloc) or 1
        dynamic = iter(alloc.dynamic_sizes)
        for stated in alloc.result.type.shape:
            size = self.size(next(dynamic), alloc, at_most=True) if stated is None else stated
            if isinstance(total, int) and isinstance(size, int):
                total = self._saturated(total * size) if size >= 0 else self._most
            else:
                low, high = self.builder.insert(arith.MulUIExtended(as_value(total), as_value(size))).results
                total = select(compare("eq", high, 0), self._saturated(low), self._most)
        return self._saturated(total + WORKSPACE_ALIGNMENT - 1 & -WORKSPACE_ALIGNMENT)

    def _saturated(self, size: MixedIndex) -> MixedIndex:
        return min(size, self._most) if isinstance(size, int) else emit(arith.MinUI(size, as_value(self._most)))

    def _add_input(self, leaf: Value | DimSize, type: ir.Type) -> Value:
        self.inputs.append(leaf)
        return self._copies.setdefault(leaf, self.block.add_argument(type))

    def _copy(self, leaf: Value | DimSize) -> Value:
        if leaf not in self._copies:
            self._copies[leaf] = self._copy_size(leaf) if isinstance(leaf, DimSize) else self._copy_value(leaf)
        return self._copies[leaf]

    def _copy_value(self, value: Value) -> Value:
        op = value.op
        if op is None and value.block is self._function.body.entry and value.type in _SIZE_TYPES:
            return self._add_input(value, value.type)
        if isinstance(op, DimLike) and op.queried:
            return self._copy(op.queried)
        if isinstance(op, memref.ExtractStridedMetadata) and value in op.sizes:
            return self._copy(DimSize(op.source, op.sizes.index(value)))
        is_scalar = op and not any(isinstance(type, ir.ContainerType) for type in op.operand_types)
        if op is None or op.regions or not is_scalar or op.speculatability() is not Speculatability.ALWAYS:
            raise _UnknownError
        copy = self.builder.insert(op.clone({operand: self._copy(operand) for operand in op.operands}))
        return copy.results[value.index]

    def _copy_size(self, size: DimSize) -> Value:
        if (stated := stated_size(size)) is not None:
            return emit_form(stated, ir.INDEX, self._copy)
        # A buffer that a loop carries, or a branch chooses, has the size on which all its sources agree.
        reached = closure([size.shaped], self._sources)
        first, *others = [DimSize(each, size.dim) for each in reached if not self._sources(each)] or [size]
        if first == size or not all(self._bounds.are_equal(first, other) for other in others):
            raise _UnknownError
        return self._copy(first)

    def _sources(self, buffer: Value) -> Sequence[Value]:
        is_view = isinstance(buffer.op, ir.ViewLike) and not isinstance(buffer.op, memref.Cast)
        return () if is_view else self._aliases.merges.get(buffer, ())


def _greater(a: MixedIndex, b: MixedIndex) -> MixedIndex:
    if isinstance(a, int) and isinstance(b, int):
        return max(a, b)
    return emit(arith.MaxUI(as_value(a), as_value(b)))

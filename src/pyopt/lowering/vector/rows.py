"""Reads and writes one row of a transfer: at once if it is contiguous, and else lane by lane."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

from pyopt import ir
from pyopt.dialects import memref, scf, vector
from pyopt.ir import MixedIndex, Value
from pyopt.rewrite.emit import (
    Range,
    all_of,
    as_value,
    as_values,
    compare,
    emit,
    insert,
    known,
    loops_carrying,
    maximum,
    size_of,
    within,
)
from pyopt.rewrite.emit.vectors import part, spread

_Condition: TypeAlias = bool | Value
_Move: TypeAlias = Callable[[list[Value], MixedIndex, Sequence[Value]], Sequence[Value]]
"""Given the indices of an element in memory, its lane, and the loop-carried values, it returns their next values."""

_WHOLE_WIDTHS = (*range(1, 17), 32, 64, 128)
"""The elements that one instruction can move many of. Others have bytes of padding between them."""


class RowAccess:
    """The rows of a transfer's tile. A row is a 1-D vector, or one element of the base if the tile has no lanes.

    A position indexes `shape`, and a mask is that of one row.
    """

    def __init__(self, op: vector.TransferRead | vector.TransferWrite, unroll_limit: float) -> None:
        base, dims = op.base.type, op.permutation_map.positions
        sizes = {dim: size for dim, size in zip(dims, op.vector_type.static_shape, strict=False) if dim is not None}
        self._base, self._unroll_limit = op.base, unroll_limit
        self._starts = [known(index) for index in op.indices]
        self._ends = {
            dim: size_of(op.base, dim)
            for dim, promised in zip(dims, op.in_bounds, strict=True)
            if dim is not None and not promised and not _fits(self._starts[dim], sizes[dim], base.shape[dim])
        }
        self._outer = sorted(sizes)
        self._lanes = self._outer.pop() if sizes and not isinstance(base.element, ir.VectorType) else None
        self._width = 1 if self._lanes is None else sizes[self._lanes]
        self.shape = tuple([sizes[dim] for dim in self._outer])
        self.type = base.element if self._lanes is None else ir.VectorType((self._width,), base.element)
        self._contiguous = self._lanes == base.rank - 1 and has_dense_rows(base)
        self._inside = self._lanes_inside() if self._contiguous else None
        whole = self._contiguous and not self._ends and op.mask is None
        self._padding = [spread(op.padding, self.type)] if isinstance(op, vector.TransferRead) and not whole else []

    def read(self, position: Sequence[MixedIndex], mask: Value | None) -> Value:
        def load(indices: list[Value], lane: MixedIndex, row: Sequence[Value]) -> list[Value]:
            if self._contiguous:
                if lanes := _both(mask, self._inside):
                    return [emit(vector.MaskedLoad(self._base, indices, lanes, *row))]
                return [emit(vector.Load(self._base, indices, self.type))]
            element = emit(memref.Load(self._base, indices))
            return [element if self._lanes is None else emit(vector.Insert(element, *row, [lane]))]

        return self._visit(position, mask, self._padding, load)[0]

    def write(self, position: Sequence[MixedIndex], mask: Value | None, row: Value) -> None:
        def store(indices: list[Value], lane: MixedIndex, _: Sequence[Value]) -> list[Value]:
            if not self._contiguous:
                insert(memref.Store(row if self._lanes is None else part(row, [lane]), self._base, indices))
            elif lanes := _both(mask, self._inside):
                insert(vector.MaskedStore(self._base, indices, lanes, row))
            else:
                insert(vector.Store(row, self._base, indices))
            return []

        self._visit(position, mask, (), store)

    def _visit(
        self, position: Sequence[MixedIndex], mask: Value | None, inits: Sequence[Value], move: _Move
    ) -> Sequence[Value]:
        """Calls `move` for the whole row if it is contiguous, and else for each lane that takes part."""
        start = list(self._starts)
        for dim, offset in zip(self._outer, position, strict=True):
            start[dim] += offset

        def visit_lane(lane: MixedIndex, carried: Sequence[Value]) -> Sequence[Value]:
            indices = list(start)
            conditions: list[_Condition] = [] if mask is None else [part(mask, [lane])]
            if (dim := self._lanes) is not None:
                indices[dim] += lane
                conditions.append(self._is_inside(indices, dim))
            return _if(conditions, lambda: move(as_values(indices), lane, carried), carried)

        def visit_row() -> Sequence[Value]:
            if self._contiguous:
                return move(as_values(start), 0, inits)
            branches = mask is not None or self._lanes in self._ends
            if self._width > (1 if branches else self._unroll_limit):
                return loops_carrying([Range(0, self._width)], inits, lambda at, row: visit_lane(at[0], row))
            carried = inits
            for lane in range(self._width):
                carried = visit_lane(lane, carried)
            return carried

        return _if([self._is_inside(start, dim) for dim in self._outer], visit_row, inits)

    def _is_inside(self, indices: Sequence[MixedIndex], dim: int) -> _Condition:
        index, end = indices[dim], self._ends.get(dim)
        if end is None:
            return True
        if isinstance(index, int) and isinstance(end, int):
            return 0 <= index < end
        return compare("ult", index, end)

    def _lanes_inside(self) -> Value | None:
        """The mask of the lanes that lie within the base; None if all do."""
        if self._lanes not in self._ends:
            return None
        start, type = self._starts[self._lanes], ir.with_element(self.type, ir.I1)

        if not isinstance(start, int) or start < -self._width:
            start = maximum(
                start, -self._width
            )  # no lane is inside from there down, and the differences cannot overflow

        def before(index: MixedIndex) -> Value:
            return emit(vector.CreateMask([as_value(index - start)], type))

        lanes = before(self._ends[self._lanes])
        return lanes if isinstance(start, int) and start >= 0 else lanes ^ before(0)


def _fits(start: MixedIndex, count: int, size: int | None) -> bool:
    return isinstance(start, int) and size is not None and 0 <= start <= size - count


def has_dense_rows(type: ir.Type) -> bool:
    assert isinstance(type, ir.MemRefType)
    element = type.element
    is_number = isinstance(element, ir.IntegerType | ir.IndexType | ir.FloatType) and element.width in _WHOLE_WIDTHS
    return is_number and type.strided is not None and type.strided.strides[-1] == 1


def _both(first: Value | None, second: Value | None) -> Value | None:
    return first & second if first and second else first or second


def _if(
    conditions: Sequence[_Condition], then: Callable[[], Sequence[Value]], otherwise: Sequence[Value]
) -> Sequence[Value]:
    """Gives the values of `then` if all the conditions hold."""
    if False in conditions:
        return otherwise
    unknown = [condition for condition in conditions if isinstance(condition, Value)]
    if not unknown:
        return then()
    branch = insert(scf.If.build(all_of(unknown), [value.type for value in otherwise]))
    with within(branch.then_block):
        insert(scf.Yield(then()))
    if branch.else_block is not None:
        within(branch.else_block, scf.Yield(otherwise))
    return branch.results

"""Moves elements between a flat buffer and the lanes of a vector, and runs a payload on all lanes at once."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from pyopt import ir
from pyopt.dialects import arith, memref, vector
from pyopt.ir import MixedIndex, Op, Value
from pyopt.rewrite.emit.arithmetic import as_value, as_values, constant, emit, insert, minimum

WIDEST_SHUFFLED_STRIDE = 4
"""Up to here it pays to load the elements between those that are wanted."""


class Vectors:
    """Runs scalar ops on vectors of one shape. It reuses what it has emitted, so each block needs its own."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = shape
        self._spread: dict[Value, Value] = {}

    def type_for(self, type: ir.Type) -> ir.VectorType:
        return ir.VectorType(self.shape, ir.element_of(type))

    def spread(self, value: Value) -> Value:
        """Broadcasts a scalar to every lane. A vector stays as it is, and a constant integer stays a constant."""
        if not isinstance(value.type, ir.VectorType) and value not in self._spread:
            number, type = arith.constant_integer(value), self.type_for(value.type)
            self._spread[value] = emit(vector.Broadcast(value, type)) if number is None else constant(number, type)
        return self._spread.get(value, value)

    def run(self, ops: Iterable[Op], known: Mapping[Value, Value]) -> dict[Value, Value]:
        """Gives `known` with the results of elementwise ops added. An op that meets no vector stays scalar."""
        values = dict(known)
        for op in ops:
            operands = [values.get(operand, operand) for operand in op.operands]
            types: Iterable[ir.Type] = op.result_types
            if any(isinstance(operand.type, ir.VectorType) for operand in operands):
                operands, types = list(map(self.spread, operands)), map(self.type_for, types)
            twin = insert(op.create(operands, types, op.properties, op.attributes, location=op.location))
            values.update(zip(op.results, twin.results, strict=True))
        return values


class Lanes(Vectors):
    """`width` lanes, of which the first `count` are in use. The others touch no memory, and hold any number."""

    def __init__(self, width: int, count: MixedIndex) -> None:
        super().__init__((width,))
        self.width, self.count = width, count

    @cached_property
    def mask(self) -> Value | None:
        if self.count == self.width:
            return None
        return emit(vector.CreateMask([as_value(self.count)], self.type_for(ir.I1)))

    def load(self, buffer: Value, position: MixedIndex, stride: MixedIndex = 1) -> Value:
        if stride == 1:
            return read_vector(buffer, [position], self.shape, self.mask)
        if isinstance(stride, int) and 1 < stride <= WIDEST_SHUFFLED_STRIDE:
            reach = self.count * stride + (1 - stride)
            wide = Lanes(self.width << (stride - 1).bit_length(), reach).load(buffer, position)
            return emit(vector.Shuffle(wide, wide, range(0, self.width * stride, stride)))
        elements = [emit(memref.Load(buffer, [at])) for at in as_values(self.positions(position, stride))]
        return emit(vector.FromElements(elements, self.type_for(buffer.type)))

    def positions(self, first: MixedIndex, stride: MixedIndex) -> list[MixedIndex]:
        """Computes the position of each lane. The lanes that are not in use repeat the last."""
        last = self.count - 1
        return [first + minimum(lane, last) * stride for lane in range(self.width)]

    def load_transposed(self, buffer: Value, position: MixedIndex, stride: MixedIndex) -> list[Value]:
        """Gives what `load` would at `width` positions in a row, from one square of contiguous loads."""
        return _transposed([read_vector(buffer, [at], self.shape) for at in self.positions(position, stride)])

    def store(self, value: Value, buffer: Value, position: MixedIndex) -> None:
        insert(vector.TransferWrite(self.spread(value), buffer, [as_value(position)], in_bounds=[True], mask=self.mask))


def read_vector(buffer: Value, start: Sequence[MixedIndex], shape: tuple[int, ...], mask: Value | None = None) -> Value:
    """Reads a vector that lies within the buffer, but for the lanes that `mask` leaves out, which are zero."""
    type = ir.VectorType(shape, ir.element_of(buffer.type))
    indices, zero = as_values(start), constant(0, type.element)
    return emit(vector.TransferRead(buffer, indices, zero, type, in_bounds=[True] * len(shape), mask=mask))


def _transposed(rows: Sequence[Value]) -> list[Value]:
    """Each round interleaves the first half of the rows with the second, which rotates the bits of every position."""
    size = len(rows)
    half = size // 2
    masks = [[start + lane // 2 + size * (lane % 2) for lane in range(size)] for start in (0, half)]
    for _ in range(size.bit_length() - 1):
        rows = [emit(vector.Shuffle(rows[i], rows[i + half], mask)) for i in range(half) for mask in masks]
    return list(rows)

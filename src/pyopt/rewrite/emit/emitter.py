"""What the lowerings that change no type are written with: a rewriter for index arithmetic, and its driver."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import reduce

from pyopt import ir
from pyopt.dialects import arith, memref, tensor
from pyopt.ir import INDEX, MixedIndex, Op, Type, Value
from pyopt.rewrite import Patterns, Rewriter
from pyopt.rewrite.constant_pool import ConstantPool


def lower(root: Op, patterns: Patterns, ops: Iterable[Op] | None = None) -> None:
    """Try the patterns once on each of `ops`, by default those now within `root`. They are given an `Emitter`."""
    pool = ConstantPool(root)
    for op in root.walk() if ops is None else ops:
        if op is not root and not op.erased:
            for pattern in patterns.matching(type(op)):
                if pattern.rewrite(op, Emitter(op, pool)):
                    break


class Emitter(Rewriter):
    """Builds what stands for one op. Constants are shared within a function, and known indices stay Python ints."""

    def __init__(self, op: Op, pool: ConstantPool) -> None:
        super().__init__(op.block, op, op.location)
        self._op, self._pool = op, pool

    def constant(self, number: float, type: Type = INDEX) -> Value:
        constant = arith.Constant.of(number, type)
        constant.location = self.location
        return self._pool.place(constant, self._op).results[0]

    def value(self, index: MixedIndex) -> Value:
        return self.constant(index) if isinstance(index, int) else index

    def values(self, indices: Iterable[MixedIndex]) -> list[Value]:
        return [self.value(index) for index in indices]

    def size(self, shaped: Value, dim: int) -> MixedIndex:
        """The size of a tensor or memref in one dimension."""
        assert isinstance(shaped.type, ir.ShapedType)
        if (size := shaped.type.shape[dim]) is not None:
            return size
        query = tensor.Dim if isinstance(shaped.type, ir.TensorType) else memref.Dim
        return self.emit(query(shaped, self.constant(dim)))

    def add(self, a: MixedIndex, b: MixedIndex) -> MixedIndex:
        if isinstance(a, int):
            if isinstance(b, int):
                return _wrapped(a + b)
            a, b = b, a
        return a if b == 0 else self.emit(arith.AddI(a, self.value(b)))

    def multiply(self, a: MixedIndex, b: MixedIndex) -> MixedIndex:
        if isinstance(a, int):
            if isinstance(b, int):
                return _wrapped(a * b)
            a, b = b, a
        return 0 if b == 0 else a if b == 1 else self.emit(arith.MulI(a, self.value(b)))

    def compare(self, predicate: str, a: MixedIndex, b: MixedIndex) -> Value:
        """A number on the right stands for a constant of the type on the left."""
        a = self.value(a)
        return self.emit(arith.CmpI(predicate, a, self.constant(b, a.type) if isinstance(b, int) else b))

    def all_of(self, conditions: Sequence[Value]) -> Value:
        return reduce(lambda a, b: self.emit(arith.AndI(a, b)), conditions or [self.constant(1, ir.I1)])


def _wrapped(number: int) -> int:
    return ir.IntegerAttr(number, INDEX).value

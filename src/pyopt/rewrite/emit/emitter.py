"""What the lowerings that change no type are written with: a rewriter for index arithmetic, and its driver."""

from __future__ import annotations

from collections.abc import Iterable

from pyopt import ir
from pyopt.ir import INDEX, MixedIndex, Op, Type, Value
from pyopt.ir.graph.operators import ENTERED
from pyopt.rewrite import Patterns, Rewriter
from pyopt.rewrite.constant_pool import ConstantPool
from pyopt.rewrite.emit import arithmetic


def lower(root: Op, patterns: Patterns, ops: Iterable[Op] | None = None) -> None:
    """Try the patterns once on each of `ops`, by default those now within `root`. They are given an `Emitter`."""
    pool = ConstantPool(root)
    for op in root.walk() if ops is None else ops:
        if op is not root and not op.erased:
            for pattern in patterns.matching(type(op)):
                with Emitter(op, pool) as emitter:
                    if pattern.rewrite(op, emitter):
                        break


def emitter_for(op: Op) -> Emitter:
    """The current emitter if it stands before `op`, as in a pattern for it, and otherwise a new one there."""
    current, _ = ENTERED.get() or (None, None)
    if not isinstance(current, Emitter) or not current._pool.root.contains(op):
        return Emitter(op, ConstantPool(op.outermost()))
    return current if current.anchor is op and current.block is op.block else Emitter(op, current._pool)


class Emitter(Rewriter):
    """Builds what stands for one op. Constants are shared within a function, and known indices stay Python ints."""

    def __init__(self, op: Op, pool: ConstantPool) -> None:
        super().__init__(op.block, op, op.location)
        self._op, self._pool = op, pool

    def constant(self, number: float, type: Type = INDEX) -> Value:
        return self._pool.number(number, type, self._op, self.location)

    def value(self, index: MixedIndex) -> Value:
        return self.constant(index) if isinstance(index, int) else index

    def size(self, shaped: Value, dim: int) -> MixedIndex:
        """The size of a tensor or memref in one dimension."""
        with self:
            return arithmetic.size_of(shaped, dim)

    def add(self, a: MixedIndex, b: MixedIndex) -> MixedIndex:
        with self:
            return _wrapped(a + b)

    def multiply(self, a: MixedIndex, b: MixedIndex) -> MixedIndex:
        with self:
            return _wrapped(a * b)

    def compare(self, predicate: str, a: MixedIndex, b: MixedIndex) -> Value:
        with self:
            return arithmetic.compare(predicate, a, b)


def _wrapped(index: MixedIndex) -> MixedIndex:
    return ir.IntegerAttr(index, INDEX).value if isinstance(index, int) else index

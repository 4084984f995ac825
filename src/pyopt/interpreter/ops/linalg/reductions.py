"""Reductions that need no step for each element: `out = combine(out, term)`, where no term depends on an output."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pyopt import ir
from pyopt.dialects import linalg
from pyopt.interpreter.ops.common.payloads import Batch
from pyopt.runtime.numbers import Array, Integer, wrapped

_IN_ORDER = {"arith.addf": np.add, "arith.mulf": np.multiply}
"""These round at each step, so the order matters."""
_IN_ANY_ORDER = {
    "arith.addi", "arith.muli", "arith.andi", "arith.ori", "arith.xori", "arith.maxsi", "arith.minsi", "arith.maxui",
    "arith.minui", "arith.maximumf", "arith.minimumf", "arith.maxnumf", "arith.minnumf",
}  # fmt: skip
_PRODUCTS = {"arith.addf": "arith.mulf", "arith.addi": "arith.muli"}


class Reduction(NamedTuple):
    combiner: ir.Op
    term: ir.Value

    @staticmethod
    def match(op: linalg.Structured, output: int) -> Reduction | None:
        carried, result = op.argument_for(op.destination_indices[output]), op.yielded[output]
        combiner = result.op
        if combiner is None or carried.users != [combiner] or len(carried.uses) != 1 or len(result.uses) != 1:
            return None
        if not _is_plain(combiner) or not (combiner.name in _IN_ORDER or combiner.name in _IN_ANY_ORDER):
            return None
        term = combiner.operands[1 if combiner.operands[0] is carried else 0]
        return None if term in op.payload.arguments[len(op.inputs) :] else Reduction(combiner, term)

    @property
    def product(self) -> ir.Op | None:
        """The multiplication whose results are summed, if a matrix product can stand for the two."""
        op, type = self.term.op, self.term.type
        if op is None or op.parent is not self.combiner.parent or op.name != _PRODUCTS.get(self.combiner.name):
            return None
        suits = type in (ir.F32, ir.F64) or (isinstance(type, Integer) and 1 < type.width <= 64)
        return op if suits and _is_plain(op) and len(self.term.uses) == 1 else None

    def combine(self, a: Any, b: Any) -> Any:
        values = dict(zip(self.combiner.operands, (a, b), strict=True))
        Batch([self.combiner]).run(values)
        return values[self.combiner.results[0]]

    def fold(self, start: Array, terms: Array, loops: Sequence[int]) -> Any:
        """Combine the terms along these dimensions into `start`, with the result that loop order gives."""
        rows = np.moveaxis(terms, loops, range(-len(loops), 0)).reshape(start.size, -1)
        if self.combiner.name in _IN_ORDER:
            rows = np.concatenate([start.reshape(-1, 1), rows], axis=1)
            return _IN_ORDER[self.combiner.name].accumulate(rows, axis=1, out=rows)[:, -1].reshape(start.shape).copy()
        while (count := rows.shape[1]) > 1:
            half = count // 2
            pairs = self.combine(rows[:, :half], rows[:, half : 2 * half])
            rows = np.concatenate([pairs, rows[:, -1:]], axis=1) if count % 2 else pairs
        return self.combine(start, rows.reshape(start.shape))

    def contract(self, start: Array, a: Array, b: Array, loops: Sequence[int], sizes: Sequence[int]) -> Any:
        """Add the sum of `a * b` along these dimensions to `start`, in the order that suits BLAS."""
        a, b = (np.broadcast_to(x, np.broadcast_shapes(x.shape, _only(sizes, loops))) for x in (a, b))
        rest = [dim for dim in range(len(sizes)) if dim not in loops]
        rows = [dim for dim in rest if b.shape[dim] == 1]
        columns = [dim for dim in rest if a.shape[dim] == 1 and dim not in rows]
        batch = [dim for dim in rest if dim not in rows + columns]
        left = _grouped(a, batch, rows, [*loops, *columns])
        right = _grouped(b, batch, [*loops, *rows], columns)
        order = [*batch, *rows, *columns, *loops]
        shape = [1 if dim in loops else max(a.shape[dim], b.shape[dim]) for dim in order]
        return self.combine(start, _matmul(left, right, self.term.type).reshape(shape).transpose(np.argsort(order)))


def _is_plain(op: ir.Op) -> bool:
    """Whether the op gives no poison, and numpy rounds its type."""
    type = op.results[0].type
    return not getattr(op, "overflow", None) and not (isinstance(type, ir.FloatType) and type.name == "tf32")


def _only(sizes: Sequence[int], dims: Sequence[int]) -> tuple[int, ...]:
    return tuple(size if dim in dims else 1 for dim, size in enumerate(sizes))


def _grouped(array: Array, *groups: Sequence[int]) -> Array:
    """Merges each group of dimensions into one."""
    shape = [math.prod(array.shape[dim] for dim in group) for group in groups]
    return array.transpose([dim for group in groups for dim in group]).reshape(shape)


def _matmul(a: Array, b: Array, type: ir.Type) -> Any:
    if not isinstance(type, Integer):
        return a @ b
    bound = a.shape[-1] * math.prod(max(int(x.max()), -int(x.min())) for x in (a, b))
    exact = np.float64 if bound < 1 << 53 else np.int64  # BLAS has no integers
    return wrapped((a.astype(exact) @ b.astype(exact)).astype(np.int64), type)

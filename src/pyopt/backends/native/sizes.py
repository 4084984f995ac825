"""Which dynamic sizes of the arguments must agree. Native code would take that on trust, and run out of bounds.

Only the ops that run on every call are read, so no call is refused that the interpreter would finish.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from pyopt import ir
from pyopt.dialects import linalg, memref, tensor
from pyopt.dialects.arith import constant_integer
from pyopt.interpreter.numbers import Array
from pyopt.ir.registry import dialect_of


class _Dimension(NamedTuple):
    argument: int
    dim: int

    def __str__(self) -> str:
        return f"dimension {self.dim} of argument {self.argument}"


_Size: TypeAlias = _Dimension | int | None
"""None if the arguments do not tell."""

_SAME_SHAPE = (tensor.Cast, memref.Cast, memref.Copy, linalg.Softmax)


def _is_elementwise(op: ir.Op) -> bool:
    """A select on one condition is not: it may choose between tensors of different shapes."""
    return dialect_of(op.name) in ("arith", "math") and all(isinstance(t, ir.TensorType) for t in op.operand_types)


class SizeRules:
    def __init__(self, function: ir.FunctionLike) -> None:
        self._rules: dict[tuple[_Dimension, _Dimension | int], tuple[str, ir.Location]] = {}
        """Two sizes that must be equal, and the first op that needs it."""
        self._shapes: dict[ir.Value, Sequence[_Size]] = {}
        block = function.regions[0].entry
        for argument in block.arguments:
            if isinstance(type := argument.type, ir.ShapedType) and type.dynamic_dims:
                self._shapes[argument] = [
                    _Dimension(argument.index, dim) if size is None else size for dim, size in enumerate(type.shape)
                ]
        for op in block if self._shapes else ():
            self._follow(op)

    def check(self, arrays: Sequence[Array]) -> None:
        for (first, other), (name, location) in self._rules.items():
            given = arrays[first.argument].shape[first.dim]
            wanted = other if isinstance(other, int) else arrays[other.argument].shape[other.dim]
            if given != wanted:
                source = "" if isinstance(other, int) else f", as {other} is"
                raise ir.Error(
                    f"the shapes disagree: {first} is {given}, but '{name}' needs {wanted}{source}", location
                )

    def _follow(self, op: ir.Op) -> None:
        if isinstance(op, linalg.Structured):
            self._follow_loops(op)
        elif isinstance(op, tensor.Empty | memref.AllocLike):
            dynamic = map(self._size, op.dynamic_sizes)
            self._shapes[op.result] = [next(dynamic) if size is None else size for size in op.result.type.shape]
        elif isinstance(op, _SAME_SHAPE) or _is_elementwise(op):
            shapes = [self._shape(value) for value in (*op.operands, *op.results)]
            common = [self._equate(op, sizes) for sizes in zip(*filter(None, shapes), strict=False)]
            self._shapes.update((result, common) for result in op.results if isinstance(result.type, ir.ShapedType))

    def _follow_loops(self, op: linalg.Structured) -> None:
        loops: list[list[_Size]] = [[] for _ in range(op.num_loops)]
        for operand, map in zip(op.operands, op.indexing_maps, strict=True):
            for loop, size in zip(map.positions, self._shape(operand), strict=False):
                if loop is not None:
                    loops[loop].append(size)
        common = [self._equate(op, sizes) for sizes in loops]
        tied = [index for index in op.destination_indices if isinstance(op.operands[index].type, ir.TensorType)]
        for result, index in zip(op.results, tied, strict=True):
            dims = zip(op.indexing_maps[index].positions, self._shape(op.operands[index]), strict=False)
            self._shapes[result] = [size if loop is None else common[loop] for loop, size in dims]

    def _shape(self, value: ir.Value) -> Sequence[_Size]:
        return self._shapes.get(value) or (value.type.shape if isinstance(value.type, ir.ShapedType) else ())

    def _size(self, index: ir.Value) -> _Size:
        if isinstance(op := index.op, tensor.Dim | memref.Dim) and (dim := constant_integer(op.index)) is not None:
            return dict(enumerate(self._shape(op.source))).get(dim)
        return constant_integer(index)

    def _equate(self, op: ir.Op, sizes: Iterable[_Size]) -> _Size:
        """Require that the sizes be equal, and return one of them: a number if there is one."""
        known = sorted((size for size in sizes if size is not None), key=lambda size: isinstance(size, _Dimension))
        for size in known:
            if isinstance(size, _Dimension) and size != known[0]:
                self._rules.setdefault((size, known[0]), (op.name, op.location))
        return known[0] if known else None

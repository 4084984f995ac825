"""What the reshapes of tensors and memrefs have in common."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, TypeAlias

from pyopt import ir
from pyopt.dialects.common.shaped import spell_shape, verify_same_element
from pyopt.ir import MixedIndices, Op, Operand, Property, Result, kinds
from pyopt.ir.diagnostics import counted
from pyopt.ir.traits import Pure

Reassociation: TypeAlias = Sequence[Sequence[int]]
"""For each dimension of the collapsed shape, the consecutive dimensions of the expanded one that make it up."""


def collapsed_shape(shape: ir.Shape, reassociation: Reassociation) -> ir.Shape:
    return tuple(ir.static_product(shape[dim] for dim in group) for group in reassociation)


def matching_groups(
    old: Sequence[Any], new: Sequence[Any], count: Callable[[Sequence[Any]], object]
) -> tuple[Reassociation, Reassociation]:
    """Cuts two shapes wherever `count` finds that their dimensions so far hold equally many elements."""
    cuts = [(0, 0)]
    for i in range(1, len(old)):
        cuts += [(i, j) for j in range(cuts[-1][1] + 1, len(new)) if count(old[:i]) == count(new[:j])][:1]
    ends = zip(*cuts, (len(old), len(new)), strict=True)
    old_groups, new_groups = (tuple(tuple(range(*pair)) for pair in pairwise(side)) for side in ends)
    return old_groups, new_groups


class Regrouping(Op, traits=[Pure]):
    """Splits or merges dimensions, and keeps the order of the elements. With no groups, every size is 1."""

    source: Operand[ir.ShapedType] = Operand()
    reassociation = Property(kinds.ArrayOf(kinds.ArrayOf(kinds.Integer())))

    def _verify_groups(self, collapsed: ir.ShapedType, expanded: ir.ShapedType) -> None:
        groups = self.reassociation
        verify_same_element(self, collapsed, expanded)
        if collapsed.rank > expanded.rank:
            raise self.error(f"needs the rank of {collapsed} to be at most that of {expanded}")
        if len(groups) != collapsed.rank:
            raise self.error(f"needs {counted(collapsed.rank, 'group')} for {collapsed}, but has {len(groups)}")
        if not groups:
            # MLIR trusts a dynamic size of a tensor to be 1, but not that of a memref.
            allowed = {1, None} if isinstance(expanded, ir.TensorType) else {1}
            if not allowed.issuperset(expanded.shape):
                raise self.error(f"needs every size of {expanded} to be 1, since {collapsed} has rank 0")
        elif not all(groups) or [dim for group in groups for dim in group] != list(range(expanded.rank)):
            listed = [list(group) for group in groups]
            raise self.error(f"needs groups that list each dimension of {expanded} once and in order, not {listed}")
        elif (shape := collapsed_shape(expanded.shape, groups)) != collapsed.shape:
            raise self.error(f"groups {expanded} into the shape {spell_shape(shape)}, which is not that of {collapsed}")


class Collapse(Regrouping):
    """Merges each group of dimensions of `source` into one."""

    result: Result[ir.ShapedType] = Result()
    format = "$source $reassociation attr-dict `:` type($source) `into` type($result)"

    def verify(self) -> None:
        self._verify_groups(self.result.type, self.source.type)

    def size_of_result(self, result: ir.Value, dim: int) -> ir.LinearForm:
        sizes = [ir.LinearForm.size(self.source, each) for each in self.reassociation[dim]]
        return math.prod(sizes, start=ir.LinearForm(1))


class Expand(Regrouping):
    """Splits each dimension of `source` into a group, whose sizes are in `output_shape`."""

    output_shape = MixedIndices("static_output_shape")
    result: Result[ir.ShapedType] = Result()
    format = "$source $reassociation `output_shape` $output_shape attr-dict `:` type($source) `into` type($result)"

    @property
    def result_sizes(self) -> tuple[ir.MixedIndex, ...]:
        """`output_shape`, but the type's size wherever that is static. For tensors, MLIR lets the two disagree."""
        pairs = zip(self.result.type.shape, self.output_shape, strict=True)
        return tuple(stated if size is None else size for size, stated in pairs)

    def verify(self) -> None:
        result = self.result.type
        self._verify_groups(self.source.type, result)
        if len(self.output_shape) != result.rank:
            have = len(self.output_shape)
            raise self.error(f"needs {counted(result.rank, 'size')} in its output shape for {result}, but has {have}")

    def size_of_result(self, result: ir.Value, dim: int) -> ir.LinearForm:
        return ir.LinearForm.of(self.result_sizes[dim])


class RuntimeReshape(Op):
    """The elements of `source` in a shape whose sizes are the elements of `shape`."""

    source: Operand[ir.ContainerType] = Operand()
    shape: Operand[ir.ShapedType] = Operand()
    result: Result[ir.ContainerType] = Result()
    format = "$source `(` $shape `)` attr-dict `:` functional-type(operands, results)"

    def verify(self) -> None:
        result = self.result.type
        verify_same_element(self, self.source.type, result)
        if isinstance(result, ir.ShapedType) and self.shape.type.size != result.rank:
            raise self.error(
                f"needs a shape of exactly {counted(result.rank, 'size')} for {result}, not {self.shape.type}"
            )

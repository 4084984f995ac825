"""Sinks transposes through the ops that use them, so that a layout spreads through a network and transposes cancel.

    %t = transpose(%a)  NHWC to NCHW            %r = relu(%a)
    %r = relu(%t)                               %t = transpose(%r)

The next convolution reads `%r` through its indexing map, and `%t` is then dead.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from pyopt import ir
from pyopt.dialects import linalg, tensor
from pyopt.ir import Op, Value
from pyopt.rewrite.emit import current_rewriter
from pyopt.rewrite.emit.arithmetic import sizes_of
from pyopt.rewrite.emit.indices import result_size
from pyopt.rewrite.emit.tensors import Tensor, as_shape, concatenate, empty, filled, pad, reshape, transpose
from pyopt.transforms.linalg.forms.generalize import generalize, generic_like

_T = TypeVar("_T")


class Layouts:
    """The transposes that are to sink. Its methods build at the insertion point, which is before the op."""

    def __init__(self) -> None:
        self._views: dict[Value, tuple[Tensor, list[int]]] = {}
        """For the result of such a transpose: its source, and the result's dimensions in the order of the source's."""

    def restored(self, source: Tensor, order: Sequence[int]) -> Tensor:
        """The tensor in its usual layout, given one whose dimension `i` is its dimension `order[i]`."""
        result = transpose(source, _inverse(order))
        if result is not source:
            self._views[result] = source, list(order)
        return result

    def reaches(self, op: Op) -> bool:
        return not self._views.keys().isdisjoint(op.operands)

    def laid_out(self, value: Tensor, order: Sequence[int]) -> Tensor:
        """Undoes `restored`."""
        source, own = self._views.get(value, (value, list(range(len(order)))))
        return transpose(source, [own.index(dim) for dim in order])

    def absorb(self, op: linalg.Structured) -> linalg.Generic:
        """Has an op read the sources, through its indexing maps."""
        generic = generalize(op)
        maps = list(generic.indexing_maps)
        for at, input in enumerate(generic.inputs):
            if input in self._views:
                source, order = self._views[input]
                maps[at] = maps[at].replace(results=_permuted(maps[at].results, order))
                generic.set_operand(at, source)
        generic.indexing_maps = tuple(maps)
        return generic

    def follow(self, op: linalg.Generic, read: ir.AffineMap) -> None:
        """Has an op write its results in the order in which it reads an input through this map."""
        places: dict[int | None, int] = {loop: at for at, result in enumerate(read.results) for loop in result.dims}
        maps, outputs, orders = list(op.indexing_maps), list(op.outputs), []
        for index, output in enumerate(op.outputs):
            at, sizes = len(op.inputs) + index, sizes_of(output)
            loops = maps[at].positions
            order = [dim for _, dim in sorted((places.get(loop, -1), dim) for dim, loop in enumerate(loops))]
            long = [dim for dim in order if sizes[dim] != 1]
            orders.append(order := order if long != sorted(long) and len(loops) == len(read.results) else sorted(order))
            if order == sorted(order):
                continue
            maps[at] = maps[at].replace(results=_permuted(maps[at].results, order))
            if isinstance(output.op, linalg.Fill):
                outputs[index] = filled(_permuted(sizes, order), output.op.inputs[0])
            elif not op.payload_uses(at) and maps[at].is_permutation:
                outputs[index] = empty(_permuted(sizes, order), output.type.element)
            else:
                outputs[index] = self.laid_out(output, order)
        new = generic_like(op, [*op.inputs, *outputs], maps, op.iterator_types)
        current_rewriter().replace(op, list(map(self.restored, new.results, orders)))

    def sink_reshape(self, op: tensor.ExpandShape | tensor.CollapseShape) -> None:
        """A collapse stops a layout unless the dimensions that it merges lie together."""
        (source, order), groups = self._views[op.source], op.reassociation
        if isinstance(op, tensor.ExpandShape):
            new_order = [dim for each in order for dim in groups[each]]
        else:
            new_order = sorted(range(len(groups)), key=lambda dim: order.index(groups[dim][0]))
            if [dim for each in new_order for dim in groups[each]] != order:
                return
        sizes = [result_size(op.result, dim) for dim in new_order]
        moved = as_shape(reshape(source, sizes), tuple(_permuted(op.result.type.shape, new_order)))
        current_rewriter().replace(op, self.restored(moved, new_order))

    def sink_through(self, op: tensor.Pad | tensor.Concat) -> None:
        order = next(self._views[each][1] for each in op.operands if each in self._views)
        if isinstance(op, tensor.Concat):
            moved = concatenate([self.laid_out(each, order) for each in op.inputs], order.index(op.dim))
        elif (value := op.body.entry.terminator.operands[0]).block is not op.body.entry:
            moved = pad(self.laid_out(op.source, order), value, _permuted(op.low, order), _permuted(op.high, order))
        else:
            return
        moved = as_shape(moved, tuple(_permuted(op.result.type.shape, order)))
        current_rewriter().replace(op, self.restored(moved, order))


def _permuted(items: Sequence[_T], order: Sequence[int]) -> list[_T]:
    return [items[dim] for dim in order]


def _inverse(order: Sequence[int]) -> list[int]:
    return [order.index(dim) for dim in range(len(order))]

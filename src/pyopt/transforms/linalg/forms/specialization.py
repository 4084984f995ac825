"""Finds the named op that a generic one spells out: each candidate is built aside, and compared with it."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import permutations, product
from typing import Any

from pyopt import ir
from pyopt.dialects import linalg, tensor
from pyopt.dialects.linalg.einsum import Einsum, row_maps
from pyopt.dialects.linalg.named import Named
from pyopt.dialects.linalg.windows import Windowed
from pyopt.ir import Op, Value
from pyopt.ir.registry import OP_CLASSES
from pyopt.ir.traits import Commutative
from pyopt.manager import Pass
from pyopt.rewrite import Rewriter
from pyopt.rewrite.emit import emit, insert
from pyopt.rewrite.emit.emitter import emitter_for
from pyopt.transforms.base import TransformError
from pyopt.transforms.linalg.common.arguments import as_structured
from pyopt.transforms.linalg.forms.generalize import replace_results
from pyopt.transforms.linalg.forms.unit_dims import drop_loops
from pyopt.transforms.linalg.matching.regular import kept_loops
from pyopt.transforms.linalg.matching.subscripts import linear_subscripts

_LONGEST_PAYLOAD = 12
"""No named op has more ops."""


class LinalgSpecializeGenericOps(Pass, name="linalg-specialize-generic-ops"):
    """Turn each `linalg.generic` that spells out a named op into that op."""

    def run(self, op: Op) -> None:
        for generic in op.walk(linalg.Generic, post_order=True):
            try:
                specialize(generic)
            except TransformError:
                _specialize_unfolded(generic)


def _specialize_unfolded(op: linalg.Generic) -> None:
    """An elementwise op on tensors may spell out a named one, once its inputs are transposed and broadcast apart."""
    maps, types = op.indexing_maps, op.operand_types
    is_static = all(isinstance(type, ir.TensorType) and not type.dynamic_dims for type in types)
    if not (is_static and len(op.outputs) == 1 and maps[-1].is_identity) or len(set(maps)) == 1:
        return
    if not all(map.is_projected_permutation for map in maps) or any(op.walk(linalg.Index)):
        return
    before, inputs = op.previous, op.inputs
    with ir.Builder.before(op):
        unfolded = [_unfolded(value, map, op.loop_ranges) for value, map in zip(inputs, maps, strict=False)]
        twin = insert(
            linalg.Generic(unfolded, op.outputs, maps[-1:] * len(maps), op.iterator_types, ir.clone_region(op.body))
        )
    try:
        named = specialize(twin)
    except TransformError:
        while op.previous is not None and op.previous is not before:
            op.previous.erase()
    else:
        replace_results(op, named.results, named)


def _unfolded(value: Value[Any], map: ir.AffineMap, sizes: ir.Shape) -> Value:
    """The value with one dimension for each loop, in their order."""
    own, every = [loop or 0 for loop in map.positions], range(len(sizes))

    def empty(loops: Iterable[int]) -> Value:
        return emit(tensor.Empty([], value.type.replace(shape=tuple(sizes[loop] for loop in loops))))

    if own != sorted(own):
        value = emit(linalg.Transpose([value], [empty(sorted(own))], [own.index(loop) for loop in sorted(own)]))
    added = [loop for loop in every if loop not in own]
    return emit(linalg.Broadcast([value], [empty(every)], added)) if added else value


def specialize(op: Op) -> linalg.Structured:
    """Replace a generic op by the named op that computes the same, and return that."""
    op = as_structured(op)
    if not isinstance(op, linalg.Generic):
        return op
    if len(op.outputs) == 1 and len(list(op.payload)) <= _LONGEST_PAYLOAD:
        for kind, inputs, fields in _candidates(op):
            with suppress(ir.Error):
                named = kind(inputs, op.outputs, **fields)
                if _is_same(named, op):
                    Rewriter(op.block, op, op.location).replace(op, named)
                    return named
    raise TransformError(op, "which spells out no named op")


def decompose_window(op: Op) -> linalg.Structured:
    """Replace a convolution or pooling whose window and output have size 1 along an axis by one without that axis."""
    op = as_structured(op)
    windows = [result.dims for result in op.indexing_maps[0].results if len(result.dims) > 1]
    flat = [loops for loops in windows if all(op.loop_ranges[loop] == 1 for loop in loops)]
    if len(windows) < 2 or not flat:
        raise TransformError(op, "which has no window of several axes, with size 1 along one")
    with emitter_for(op) as emitter:
        generic, results = drop_loops(op, flat[0], by_slices=True)
        emitter.replace(op, results)
    with suppress(TransformError):
        return specialize(generic)
    return generic


@cache
def _kinds() -> list[type[Named]]:
    """The more special come first. The ops that take any maps would say no more than a generic one."""
    named = [kind for kind in OP_CLASSES.values() if issubclass(kind, Named)]
    return [kind for kind in named if kind not in (linalg.Elementwise, linalg.Contract)]


def _candidates(op: linalg.Generic) -> Iterator[tuple[type[Named], Sequence[Value], dict[str, Any]]]:
    """Each gives a class, the inputs and the other fields."""
    reduces = len(kept_loops(op)) < op.num_loops
    if not op.inputs and op.yielded[0].block is not op.payload:
        yield linalg.Fill, op.yielded, {}
    if 0 < len(op.inputs) <= 4:
        for order in permutations(range(len(op.inputs))):
            inputs, maps = [op.inputs[at] for at in order], [op.indexing_maps[at] for at in (*order, -1)]
            source, target = maps[0].positions, maps[-1].positions
            for kind in (kind for kind in _kinds() if issubclass(kind, Einsum) == reduces):
                if kind is linalg.Transpose:
                    if sorted(source, key=str) == sorted(target, key=str):
                        yield kind, inputs, {"permutation": list(map(source.index, target))}
                elif kind is linalg.Broadcast:
                    yield kind, inputs, {"dimensions": [dim for dim, loop in enumerate(target) if loop not in source]}
                elif issubclass(kind, Windowed):
                    if (steps := _window_steps(op, maps[0])) and len(steps["strides"]) == sum(
                        map(str.isupper, kind.row)
                    ):
                        yield kind, inputs, steps
                else:
                    yield kind, inputs, {}
                    if "cast" in kind.schema.fields:
                        yield kind, inputs, {"cast": "cast_unsigned"}
                    if kind in (linalg.Matmul, linalg.BatchMatmul) and len(maps) == 3:
                        yield from ((kind, inputs, {"indexing_maps": each}) for each in _transposed_maps(kind))


def _transposed_maps(kind: Any) -> Iterator[list[ir.AffineMap]]:
    *factors, output = row_maps(kind.row)
    choices = ([map, map.replace(results=(*map.results[:-2], *map.results[:-3:-1]))] for map in factors)
    return ([left, right, output] for left, right in product(*choices))


def _window_steps(op: linalg.Generic, map: ir.AffineMap) -> dict[str, list[int]]:
    kept, (subscripts,) = kept_loops(op), linear_subscripts((map,)) or ([],)
    windows = [sorted(each.factors.items(), key=lambda it: it[0] not in kept) for each in subscripts]
    steps = [(window[0][1], window[1][1]) for window in windows if len(window) == 2]
    return {"strides": [each[0] for each in steps], "dilations": [each[1] for each in steps]} if steps else {}


def _is_same(named: linalg.Structured, op: linalg.Generic) -> bool:
    """Otherwise the named op lets go of its operands."""
    with suppress(ir.Error):
        named.verify()
        if _meaning(named) == _meaning(op):
            return True
    named.erase()
    return False


def _meaning(op: linalg.Structured) -> Hashable:
    """What an op computes, whatever the order of its loops, of its inputs, and of commuting operands."""
    subscripts = linear_subscripts(op.indexing_maps)
    if subscripts is None or [len(map.results) for map in op.indexing_maps] != _ranks(op):
        return op
    places = list(zip(op.operands, subscripts, strict=True))
    names = {
        loop: frozenset((value, dim, it.factors.get(loop)) for value, own in places for dim, it in enumerate(own))
        for loop in range(op.num_loops)
    }

    def element(at: int) -> Hashable:
        value, own = places[at]
        if not isinstance(value.type, ir.TensorType | ir.MemRefType):
            return value
        dims = tuple((it.constant, frozenset((names[loop], n) for loop, n in it.factors.items())) for it in own)
        return value, dims, at >= len(op.inputs)

    def term(value: Value) -> Hashable:
        if value.block is not op.payload:
            return value
        if value.op is None:
            return element(value.index)
        operands = list(map(term, value.op.operands))
        key = frozenset(operands) if Commutative in value.op.traits else tuple(operands)
        return value.op.name, key, value.type, value.index, frozenset(value.op.properties.items())

    effects = tuple(each for each in op.payload if not ir.has_no_effects(each))
    return term(op.yielded[0]), element(len(places) - 1), frozenset(names.values()), op.num_loops, effects


def _ranks(op: linalg.Structured) -> list[int]:
    return [len(linalg.operand_shape(type)) for type in op.operand_types]

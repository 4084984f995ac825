"""Vectorizes an op with one dimension for each of its loops, in their order, as MLIR does.

A vector may be longer than its loop, and a mask then leaves out the lanes beyond. With the vector size 8:

    linalg.add ins(%a, %b) outs(%c)        %m = vector.create_mask %n : vector<8xi1>
      : tensor<?xf32>                =>    %x = vector.mask %m { vector.transfer_read %a[0] }
                                           %y = vector.mask %m { vector.transfer_read %b[0] }
                                           vector.mask %m { vector.transfer_write %x + %y, %c[0] }

A loop that is longer than its vector is refused if constants show that, and is otherwise a fault at run time.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from pyopt import ir
from pyopt.analysis import ValueBounds
from pyopt.dialects import affine, arith, linalg, tensor, vector
from pyopt.ir import MixedIndex, Op, Value
from pyopt.ir.linear import Atom
from pyopt.ir.traits import Elementwise
from pyopt.rewrite.emit import as_values, constant, dense_strides, emit, select, size_of
from pyopt.rewrite.emit.arithmetic import emit_size
from pyopt.rewrite.emit.emitter import emitter_for
from pyopt.rewrite.emit.indices import expand_map
from pyopt.rewrite.emit.lanes import Vectors
from pyopt.rewrite.emit.vectors import mask_for, masked, spread, transposed
from pyopt.transforms.base import TransformError
from pyopt.transforms.linalg.common.arguments import as_structured
from pyopt.transforms.linalg.common.legality import check_order
from pyopt.transforms.linalg.forms.generalize import replace_results
from pyopt.transforms.linalg.matching.payloads import combiners_of
from pyopt.transforms.linalg.matching.regular import domain_of, kept_loops
from pyopt.transforms.linalg.models.linalg import check_payload
from pyopt.transforms.linalg.vectorization.tiles import Vectorized

_ZERO = ir.AffineConstant(0)


def vector_shape(op: Op, sizes: Sequence[ir.DimSize | MixedIndex], given: Sequence[int]) -> tuple[int, ...]:
    """The vector sizes that were given for some loops or dimensions, or else the constant bounds of those."""
    shape = tuple(given) or tuple(ValueBounds().upper_bound(size) or 0 for size in sizes)
    if not given and min(shape, default=1) <= 0:
        raise TransformError(op, "which has a size with no constant bound; give vector sizes, or tile it first")
    known = map(ValueBounds().constant, sizes)
    if len(shape) != len(sizes) or any(own < (size or 1) for own, size in zip(shape, known, strict=True)):
        raise TransformError(op, f"which does not fit the vector sizes {list(given)}")
    return shape


def vectorize_masked(op: Op, vector_sizes: Sequence[int] = (), *, assume_disjoint: bool = False) -> Vectorized:
    """Replace a structured op whose subscripts are all loops or 0. A `tensor.extract` in it may become a gather."""
    op = as_structured(op)
    _check(op)
    check_order(op, assume_disjoint=assume_disjoint)
    shape = vector_shape(op, domain_of(op), vector_sizes)
    with emitter_for(op):
        writes = _Nest(op, shape).build()
    replace_results(op, [result for write in writes for result in write.results], writes[0])
    return Vectorized(writes)


def _check(op: linalg.Structured) -> None:
    check_payload(op)
    for map in op.indexing_maps:
        if not map.replace(results=tuple(each for each in map.results if each is not _ZERO)).is_projected_permutation:
            raise TransformError(op, "which has a subscript that is neither a loop of its own nor 0")
    for nested in op.payload:
        is_known = isinstance(nested, arith.Select | arith.Constant | linalg.Index | linalg.Yield | tensor.Extract)
        if not (is_known or Elementwise in nested.traits or isinstance(nested, affine.Apply)):
            raise TransformError(op, f"whose payload has a '{nested.name}'")
    values = [*op.payload.arguments, *(result for nested in op.payload for result in nested.results)]
    if not op.outputs or not all(isinstance(it.type, ir.IntegerType | ir.IndexType | ir.FloatType) for it in values):
        raise TransformError(op, "whose payload has values that cannot be lanes of a vector")
    whole = _unreduced_outputs(op)
    written = {frozenset(op.indexing_maps[at].positions) - {None} for at in op.destination_indices if at not in whole}
    if len(written) > 1 or (written and not combiners_of(op, reassociate=True, skipped=whole)):
        raise TransformError(op, "whose outputs are not each reduced by one kind, over the same loops")


def _unreduced_outputs(op: linalg.Structured) -> list[int]:
    return [at for at in op.destination_indices if set(op.indexing_maps[at].positions) >= set(range(op.num_loops))]


class _Nest:
    def __init__(self, op: linalg.Structured, shape: tuple[int, ...]) -> None:
        self._op, self._shape, self._vectors = op, shape, Vectors(shape)
        self._loops, self._kept = tuple(range(op.num_loops)), tuple(kept_loops(op))
        self._unreduced = _unreduced_outputs(op)
        self._sizes = list(map(emit_size, domain_of(op)))
        self._mask = cache(self._new_mask)
        self._values: dict[Value, Value] = {}

    def _new_mask(self, loops: tuple[int, ...]) -> Value | None:
        return mask_for([self._sizes[loop] for loop in loops], [self._shape[loop] for loop in loops])

    def build(self) -> list[Op]:
        op, values = self._op, self._values
        for argument in op.payload.arguments:
            if argument.uses:
                values[argument] = self._read(argument.index)
        combiners = {it.op: it for it in combiners_of(op, reassociate=True, skipped=self._unreduced)}
        reduced = [loop for loop in self._loops if loop not in self._kept]
        for nested in list(op.payload)[:-1]:
            if combiner := combiners.get(nested):
                (old,) = (values[each] for each in nested.operands if each is not combiner.term)
                reduction = vector.MultiReduction(combiner.kind, self._whole(combiner.term), old, reduced)
                values[nested.results[0]] = masked(reduction, self._mask(self._loops)).results[0]
            else:
                self._compute(nested)
        return [self._write(at, value) for at, value in zip(op.destination_indices, op.yielded, strict=True)]

    def _whole(self, value: Value) -> Value:
        return self._vectors.spread(self._values.get(value, value))

    def _place(self, operand: int) -> tuple[ir.VectorType, list[Value], ir.AffineMap, Value | None]:
        """An input is broadcast along the loops that do not move it."""
        base, positions = self._op.operands[operand], self._op.indexing_maps[operand].positions
        loops = self._loops if operand < len(self._op.inputs) or operand in self._unreduced else self._kept
        results = tuple(ir.AffineDim(positions.index(loop)) if loop in positions else _ZERO for loop in loops)
        type = ir.VectorType(tuple(self._shape[loop] for loop in loops), ir.element_of(base.type))
        mask = self._mask(tuple(loop for loop in positions if loop is not None))
        return type, as_values([0] * len(positions)), ir.AffineMap(len(positions), 0, results), mask

    def _read(self, operand: int) -> Value:
        base = self._op.operands[operand]
        if not isinstance(base.type, ir.TensorType | ir.MemRefType):
            return base
        type, origin, map, mask = self._place(operand)
        read = vector.TransferRead(base, origin, constant(0, type.element), type, map, [True] * type.rank)
        value = masked(read, mask).results[0]
        return value if type.rank else emit(vector.Extract(value, []))

    def _write(self, operand: int, yielded: Value) -> Op:
        type, origin, map, mask = self._place(operand)
        value, base = spread(self._values.get(yielded, yielded), type), self._op.operands[operand]
        return masked(vector.TransferWrite(value, base, origin, map, [True] * type.rank), mask)

    def _compute(self, op: Op) -> None:
        values = self._values
        operands = [values.get(each, each) for each in op.operands]
        if isinstance(op, linalg.Index):
            values[op.result] = self._positions(op.dim)
        elif isinstance(op, tensor.Extract):
            values[op.result] = self._extract(op.tensor, operands[1:], list(map(self._growth, op.indices)))
        elif isinstance(op, affine.Apply):
            inputs = list(map(self._vectors.spread, operands)) if any(map(_is_vector, operands)) else operands
            (values[op.result],) = as_values(expand_map(op.map, inputs))
        else:
            local = dict(zip(op.operands, operands, strict=True))
            if op.speculatability() is not ir.Speculatability.ALWAYS and (mask := self._mask(self._loops)):
                local[op.operands[-1]] = select(mask, self._whole(op.operands[-1]), 1)  # a divisor or an exponent
            computed = self._vectors.run([op], local)
            values.update((result, computed[result]) for result in op.results)

    def _positions(self, loop: int) -> Value:
        """A vector is broadcast along new leading dimensions, so the loop's comes last at first."""
        if self._shape[loop] == 1:
            return constant(0)
        order = [*(other for other in self._loops if other != loop), loop]
        steps = emit(vector.Step(ir.VectorType((self._shape[loop],), ir.INDEX)))
        whole = spread(steps, ir.VectorType(tuple(self._shape[each] for each in order), ir.INDEX))
        return transposed(whole, order, self._loops)

    def _growth(self, index: Value) -> dict[int, int] | None:
        """How much an index grows with each loop that has several lanes; None unless that is constant."""
        growth: dict[int, int] = {}
        for atom, factor in ValueBounds(index_wraps=False).form(index).coefficients.items():
            if isinstance(atom, Value) and isinstance(atom.op, linalg.Index) and atom.op.parent_op is self._op:
                growth[atom.op.dim] = growth.get(atom.op.dim, 0) + factor
            elif any(_is_vector(self._values.get(leaf, leaf)) for leaf in _values_in(atom)):
                return None
        return {loop: factor for loop, factor in growth.items() if factor and self._shape[loop] != 1}

    def _extract(self, source: Value, indices: Sequence[Value], growths: Sequence[dict[int, int] | None]) -> Value:
        """A transfer serves if each index stays, or follows a loop of its own. Anything else is a gather."""
        type = self._vectors.type_for(source.type)
        zero, dims = constant(0, type.element), {loop: at for at, own in enumerate(growths) for loop in own or ()}
        is_regular = all(own is not None and list(own.values()) in ([], [1]) for own in growths)
        if is_regular and len(dims) == sum(map(bool, growths)):
            first = [emit(vector.Extract(it, [0] * type.rank)) if _is_vector(it) else it for it in indices]
            results = tuple(ir.AffineDim(dims[loop]) if loop in dims else _ZERO for loop in self._loops)
            read = vector.TransferRead(
                source, first, zero, type, ir.AffineMap(len(first), 0, results), [True] * type.rank
            )
            return masked(read, self._mask(tuple(sorted(dims, key=dims.__getitem__)))).results[0]
        *outer, lanes = indices
        if any(map(_is_vector, outer)):
            strides = as_values(dense_strides([size_of(source, dim) for dim in range(len(indices))]))
            terms = [self._vectors.spread(a) * self._vectors.spread(b) for a, b in zip(indices, strides, strict=True)]
            source = emit(tensor.CollapseShape.of(source, [range(len(indices))]))
            outer, lanes = [], sum(terms[1:], terms[0])
        mask = self._mask(self._loops) or constant(1, ir.with_element(type, ir.I1))
        offsets = [*outer, constant(0)]
        return emit(vector.Gather(source, offsets, self._vectors.spread(lanes), mask, constant(0, type)))


def _is_vector(value: Value) -> bool:
    return isinstance(value.type, ir.VectorType)


def _values_in(atom: Atom) -> list[Value]:
    return [leaf for leaf in ir.LinearForm.of(atom).leaves() if isinstance(leaf, Value)]

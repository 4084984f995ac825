"""Products and reductions of vectors."""

from __future__ import annotations

from typing import Any

from pyopt import ir
from pyopt.dialects.arith import FAST_MATH
from pyopt.dialects.vector.attributes import (
    COMBINING_KIND,
    ITERATOR_TYPE,
    NonzeroRankVector,
    mask_type,
    scalar_of,
    shape_of,
    vector_or_scalar,
    verify_kind,
    verify_same_element,
)
from pyopt.dialects.vector.masks import Maskable
from pyopt.ir import Op, Operand, OptionalOperand, Property, Result, kinds
from pyopt.ir.constraints import AnyFloat, AnyVector, Constraint
from pyopt.ir.diagnostics import counted
from pyopt.ir.traits import Elementwise, Pure
from pyopt.syntax import Directive, Draft, Printer

_Row = AnyVector.where("of rank 1", lambda type: type.rank == 1)
_Scalar: Constraint = Constraint("a scalar", lambda type: not isinstance(type, ir.ContainerType))


class FMA(Op, name="vector.fma", traits=[Elementwise, Pure]):
    """`lhs * rhs + acc`, rounded once."""

    lhs = Operand(AnyVector.of(AnyFloat))
    rhs = Operand(AnyVector, like="lhs")
    acc = Operand(AnyVector, like="lhs")
    result = Result(AnyVector, like="lhs")
    format = "$lhs `,` $rhs `,` $acc attr-dict `:` type($lhs)"


class Reduction(Maskable, name="vector.reduction", traits=[Pure]):
    """Combines all elements, and `acc`, into a scalar."""

    kind = Property(COMBINING_KIND)
    vector = Operand(AnyVector.where("of rank 0 or 1", lambda type: type.rank <= 1))
    acc = OptionalOperand(like=lambda op: op.vector.type.element)
    dest = Result(like=lambda op: op.vector.type.element)
    fastmath = Property(FAST_MATH, default=frozenset())
    format = "$kind `,` $vector (`,` $acc^)? (`fastmath` `` $fastmath^)? attr-dict `:` type($vector) `into` type($dest)"

    @property
    def mask_type(self) -> ir.VectorType:
        return mask_type(self.vector.type.shape)

    def verify(self) -> None:
        verify_kind(self, self.kind, self.dest.type)


def _reduced_type(op: MultiReduction) -> ir.Type:
    source = op.source.type
    return vector_or_scalar((n for dim, n in enumerate(source.shape) if dim not in op.reduction_dims), source.element)


class MultiReduction(Maskable, name="vector.multi_reduction", traits=[Pure]):
    """Combines `source` along `reduction_dims`, and the outcome with `acc`."""

    kind = Property(COMBINING_KIND)
    source = Operand(NonzeroRankVector)
    acc = Operand(like=_reduced_type)
    reduction_dims = Property(kinds.IntegerArray())
    dest = Result(like="acc")
    format = "$kind `,` $source `,` $acc attr-dict $reduction_dims `:` type($source) `to` type($dest)"

    @property
    def mask_type(self) -> ir.VectorType:
        return mask_type(self.source.type.shape)

    def verify(self) -> None:
        if not all(0 <= dim < self.source.type.rank for dim in self.reduction_dims):
            raise self.error(f"reduces {list(self.reduction_dims)}, which are not all dimensions of {self.source.type}")


class _AccumulatorAndAttributes(Directive):
    """The attributes are printed only after an accumulator, and then `kind` always is."""

    rule = '["," VALUE] [DICTIONARY]'

    def parse(self, draft: Draft, *children: Any) -> None:
        draft.fields["acc"], attributes = children
        draft.attributes.update(attributes.items if attributes else ())

    def print(self, printer: Printer, op: OuterProduct) -> str:
        return f", {printer.value(op.acc)}{printer.dictionary(op.properties | op.attributes)}" if op.acc else ""


def _product_type(op: OuterProduct) -> ir.Type:
    return ir.VectorType(op.lhs.type.shape + shape_of(op.rhs.type), op.lhs.type.element)


class OuterProduct(Maskable, name="vector.outerproduct", traits=[Pure]):
    """Each element of `lhs` times `rhs`, which is a vector or a scalar, combined with `acc` by `kind`."""

    lhs = Operand(_Row)
    rhs = Operand(_Row | _Scalar)
    acc = OptionalOperand(AnyVector, like=_product_type)
    kind = Property(COMBINING_KIND, default="add")
    result = Result(AnyVector, like=_product_type)
    _rest = _AccumulatorAndAttributes()
    format = "$lhs `,` $rhs `` $_rest `:` type($lhs) `,` type($rhs)"

    @property
    def mask_type(self) -> ir.VectorType:
        return mask_type(self.result.type.shape)

    def verify(self) -> None:
        verify_same_element(self, self.lhs.type, self.rhs.type)
        verify_kind(self, self.kind, self.lhs.type.element)


class _ContractionTrait(Directive):
    """The dictionary that opens a contraction, in which iterator types are strings."""

    rule = "ATTRIBUTE"
    covers = ("indexing_maps", "iterator_types", "kind")

    def parse(self, draft: Draft, *children: Any) -> None:
        entries = dict(children[0].items) if isinstance(children[0], ir.DictionaryAttr) else {}
        words = entries.pop("iterator_types", None)
        if not isinstance(words, ir.ArrayAttr):
            raise draft.error("must open with a dictionary that holds the array 'iterator_types'")
        draft.fields["iterator_types"] = [w.value if isinstance(w, ir.StringAttr) else w for w in words.elements]
        draft.attributes.update(entries)

    def print(self, printer: Printer, op: Contract) -> str:
        words = ir.ArrayAttr(tuple(map(ir.StringAttr, op.iterator_types)))
        return printer.dictionary(op.properties | {"iterator_types": words}, prefix="")


class _FactorTypes(Directive):
    """The types of `lhs` and `rhs`. MLIR ignores any that follow, and some files give that of `acc`."""

    rule = 'TYPE "," list{TYPE}'

    def parse(self, draft: Draft, *children: Any) -> None:
        draft.types.update(lhs=children[0], rhs=children[1][0])

    def print(self, printer: Printer, op: Contract) -> str:
        return printer.types([op.lhs.type, op.rhs.type])


class Contract(Maskable, name="vector.contract", traits=[Pure]):
    """Combines the products of `lhs` and `rhs` into `acc`, over the loops that `indexing_maps` describe."""

    lhs = Operand(NonzeroRankVector)
    rhs = Operand(NonzeroRankVector)
    acc = Operand()
    indexing_maps = Property(kinds.ArrayOf(kinds.AFFINE_MAP))
    iterator_types = Property(kinds.ArrayOf(ITERATOR_TYPE))
    kind = Property(COMBINING_KIND, default="add")
    result = Result(like="acc")
    _trait = _ContractionTrait()
    _factors = _FactorTypes()
    format = "$_trait $lhs `,` $rhs `,` $acc attr-dict `:` $_factors `into` type($result)"

    @property
    def loop_sizes(self) -> tuple[int, ...]:
        """The trip count of each loop."""
        sizes = self._sizes_by_loop()
        return tuple(sizes[loop] for loop in range(len(self.iterator_types)))

    @property
    def mask_type(self) -> ir.VectorType:
        return mask_type(self.loop_sizes)

    def verify(self) -> None:
        verify_same_element(self, self.lhs.type, self.rhs.type)
        if isinstance(element := self.lhs.type.element, ir.IntegerType) and element.sign:
            raise self.error(f"needs signless integers, not {element}")
        self._verify_maps()
        self._sizes_by_loop()
        lhs, rhs, _ = (set(map.positions) for map in self.indexing_maps)
        loops = set(range(len(self.iterator_types)))
        contracted = {loop for loop in loops if self.iterator_types[loop] == "reduction"} & lhs & rhs
        if not contracted:
            raise self.error("needs a reduction loop that both 'lhs' and 'rhs' use")
        if unused := loops - lhs - rhs:
            raise self.error(f"has a loop d{min(unused)} that neither 'lhs' nor 'rhs' uses")
        if isinstance(self.acc.type, ir.VectorType) == (loops == contracted):
            wanted = "a scalar, since it contracts every loop" if loops == contracted else "a vector"
            raise self.error(f"needs 'acc' to be {wanted}, not {self.acc.type}")
        verify_kind(self, self.kind, scalar_of(self.acc.type))

    def _verify_maps(self) -> None:
        if len(self.indexing_maps) != len(self.operands):
            raise self.error(f"needs an indexing map for each of its 3 operands, but has {len(self.indexing_maps)}")
        loops = len(self.iterator_types)
        for map, type in zip(self.indexing_maps, self.operand_types, strict=True):
            rank = len(shape_of(type))
            if not map.is_projected_permutation or (map.num_dims, len(map.results)) != (loops, rank):
                wanted = f"picks {rank} distinct of {counted(loops, 'loop')}"
                raise self.error(f"needs a map with no symbols that {wanted} for {type}, not {map}")

    def _sizes_by_loop(self) -> dict[int | None, int]:
        sizes: dict[int | None, int] = {}
        for map, type in zip(self.indexing_maps, self.operand_types, strict=True):
            for loop, size in zip(map.positions, shape_of(type), strict=True):
                if sizes.setdefault(loop, size) != size:
                    raise self.error(f"has a loop d{loop} of size {sizes[loop]}, which is {size} in {type}")
        return sizes


class Scan(Op, name="vector.scan", traits=[Pure]):
    """The running totals along a dimension, and the last one. Only an exclusive scan starts from `initial_value`."""

    kind = Property(COMBINING_KIND)
    source = Operand(AnyVector)
    initial_value = Operand(AnyVector)
    reduction_dim = Property(kinds.Integer())
    inclusive = Property(kinds.Boolean())
    dest = Result(AnyVector, like="source", hint="dest")
    accumulated_value = Result(AnyVector, like="initial_value", hint="accumulated_value")
    format = "$kind `,` $source `,` $initial_value attr-dict `:` type($source) `,` type($initial_value)"

    def verify(self) -> None:
        source, dim = self.source.type, self.reduction_dim
        if not 0 <= dim < source.rank:
            raise self.error(f"cannot run along dimension {dim} of {source}")
        if self.initial_value.type is not (rest := source.replace(shape=source.shape[:dim] + source.shape[dim + 1 :])):
            raise self.error(f"needs an initial value of type {rest}, not {self.initial_value.type}")
        verify_kind(self, self.kind, source.element)

"""Matrix products and their kin. `einsum` explains the rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from pyopt.dialects.linalg.einsum import Einsum, multiply_add, row_maps
from pyopt.dialects.linalg.loop_nest import IteratorType, iterators
from pyopt.dialects.linalg.named import CAST, NAMED_FORMAT, Named, StatedMaps
from pyopt.dialects.linalg.scalars import BINARY, Scalars
from pyopt.dialects.linalg.structured import AFFINE_MAPS
from pyopt.ir import AffineMap, Property, Value
from pyopt.ir.effects import has_no_effects
from pyopt.syntax import Draft

_MULTIPLY_ADD = set(zip(BINARY["mul"], BINARY["add"], strict=True))


class Contraction(Named):
    """Adds to each element of the output a sum of products of the two inputs' elements."""

    def verify_regions(self) -> None:
        super().verify_regions()
        for map in self.indexing_maps:
            if not map.is_projected_permutation:
                raise self.error(f"needs each result of an indexing map to be a different loop, unlike {map}")
        if not self._multiplies_and_adds():
            raise self.error("needs a payload that adds the product of its inputs to its output")

    def _multiplies_and_adds(self) -> bool:
        lhs, rhs, output = self.payload.arguments
        add = _unconverted(self.yielded[0]).op
        terms = [_unconverted(term) for term in add.operands] if add else []
        if add is None or len(terms) != 2 or output not in terms:
            return False
        multiply = terms[1 - terms.index(output)].op
        if multiply is None or (multiply.name, add.name) not in _MULTIPLY_ADD:
            return False
        return set(map(_unconverted, multiply.operands)) == {lhs, rhs}


def _unconverted(value: Value) -> Value:
    while (op := value.op) is not None and len(op.operands) == 1 and has_no_effects(op):
        value = op.operands[0]
    return value


class _Remappable(Contraction):
    indexing_maps = Property(AFFINE_MAPS)
    cast = CAST
    _maps = StatedMaps()
    format = f"`` $_maps {NAMED_FORMAT}"

    @classmethod
    def _arity(cls, properties: Mapping[str, Any]) -> int:
        return 2

    def _compute(self, scalars: Scalars, inputs: Sequence[Value], output: Value) -> Value:
        return multiply_add(scalars, inputs, output, self.cast == "cast_unsigned")

    def verify(self) -> None:
        super().verify()
        if len(self.indexing_maps) != len(self.operands):
            raise self.error(f"needs 3 indexing maps, but has {len(self.indexing_maps)}")


class _RequiredMaps(StatedMaps):
    rule = f"[{StatedMaps.rule}] next_token"
    optional = False

    def parse(self, draft: Draft, *children: Any) -> None:
        maps, position = children
        if maps is None:
            raise draft.error("must open with 'indexing_maps = [...]'", position)
        super().parse(draft, maps)


class Contract(_Remappable, name="linalg.contract"):
    """Any contraction. The loops that the output's map lacks are the reductions."""

    default_maps = None
    _maps = _RequiredMaps()

    @property
    def iterator_types(self) -> tuple[IteratorType, ...]:
        output = self.indexing_maps[-1]
        return iterators(output.num_dims, output.positions)

    def verify(self) -> None:
        super().verify()
        lhs, rhs, output = (map.positions for map in self.indexing_maps)
        reductions = [loop for loop in range(self.num_loops) if loop not in output]
        for loop in reductions:
            if loop not in lhs or loop not in rhs:
                raise self.error(f"must use loop d{loop} to index either both inputs or the output")
        if not reductions:
            raise self.error("needs a loop to sum over: one that indexes both inputs but not the output")


class _Matmul(_Remappable, Einsum):
    """Other indexing maps than the row's may transpose or broadcast an input."""

    _choices: ClassVar[tuple[str, ...]]
    """For each operand that is restricted, the ways to index it, in the letters of the row."""

    @property
    def default_maps(self) -> tuple[AffineMap, ...]:
        return row_maps(self.row)

    def _complete(self) -> None:
        if "indexing_maps" not in self.properties:
            self.indexing_maps = self.default_maps
        super()._complete()

    def verify(self) -> None:
        super().verify()
        if self.indexing_maps == self.default_maps:
            return
        loops = self.row.partition(":")[0]
        for operand, choices in enumerate(self._choices):
            allowed = [AffineMap.projection(len(loops), [loops.index(x) for x in word]) for word in choices.split()]
            if (map := self.indexing_maps[operand]) not in allowed:
                listed = " or ".join(f"({', '.join(f'd{loop}' for loop in choice.positions)})" for choice in allowed)
                raise self.error(f"must index operand {operand} by {listed}, not with {map}")


class Matmul(_Matmul, name="linalg.matmul"):
    row = "mnk: mk kn -> mn"
    _choices = "mk km k", "kn nk k"


class BatchMatmul(_Matmul, name="linalg.batch_matmul"):
    row = "bmnk: bmk bkn -> bmn"
    _choices = "bmk bkm bk mk k", "bkn bnk bk kn k", "bmn"


class BatchReduceMatmul(_Matmul, name="linalg.batch_reduce_matmul"):
    row = "bmnk: bmk bkn -> mn"
    _choices = "bmk bkm bk mk k", "bkn bnk bk kn k", "mn"

    def _compute(self, scalars: Scalars, inputs: Sequence[Value], output: Value) -> Value:
        return multiply_add(scalars, inputs, output)  # MLIR gives `cast` no effect on this op


class _Fixed(Contraction, Einsum): ...


# fmt: off
# ruff: noqa: E701
class Dot(_Fixed, name="linalg.dot"): row = "k: k k -> -"
class Matvec(_Fixed, name="linalg.matvec"): row = "mk: mk k -> m"
class Vecmat(_Fixed, name="linalg.vecmat"): row = "nk: k kn -> n"
class BatchMatvec(_Fixed, name="linalg.batch_matvec"): row = "bmk: bmk bk -> bm"
class BatchVecmat(_Fixed, name="linalg.batch_vecmat"): row = "bnk: bk bkn -> bn"
class Mmt4D(_Fixed, name="linalg.mmt4d"): row = "mnkpqr: mkpr nkqr -> mnpq"
class BatchMmt4D(_Fixed, name="linalg.batch_mmt4d"): row = "bmnkpqr: bmkpr bnkqr -> bmnpq"
class QuantizedMatmul(Einsum, name="linalg.quantized_matmul"): row = "mnk: mk kn - - -> mn"
class QuantizedBatchMatmul(Einsum, name="linalg.quantized_batch_matmul"): row = "bmnk: bmk bkn - - -> bmn"
# fmt: on

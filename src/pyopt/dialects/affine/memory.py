"""The ops of `affine` that touch memory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from pyopt import ir
from pyopt.dialects.affine.indices import MapOp
from pyopt.dialects.affine.maps import AppliedMap
from pyopt.dialects.affine.validity import verify_inputs
from pyopt.ir import Effect, Op, Operand, Operands, Property, Result, Value, kinds
from pyopt.ir.constraints import AnyVector, RankedMemRef
from pyopt.ir.diagnostics import counted
from pyopt.ir.traits import NonLocalVerifier
from pyopt.syntax import Directive, Draft, Printer

_Vector = AnyVector.where("of rank 1 or more", lambda type: type.rank)


class _Subscripts(Directive):
    """`[%i + 1, symbol(%n)]`."""

    rule = '"[" subscripts "]"'
    covers = ("map",)

    def parse(self, draft: Draft, *children: Any) -> None:
        draft.fields["map"], draft.fields["map_operands"] = children[0]

    def print(self, printer: Printer, op: MapOp) -> str:
        return f"[{printer.subscripts(*op.applied)}]"


# These two are listed last among an op's bases, which puts their fields first.
class _HasMemRef(Op):
    memref = Operand(RankedMemRef)


class _HasValue(Op):
    value = Operand()


class Access(MapOp, _HasMemRef):
    """An op on the element of `memref` whose indices are the results of the map."""

    _subscripts = _Subscripts()

    def verify(self) -> None:
        super().verify()
        type, count = self.memref.type, len(self.map.results)
        if count != type.rank:
            raise self.error(f"needs {counted(type.rank, 'subscript')} for {type}, but has {count}")
        self._verify_inputs()

    def _verify_inputs(self) -> None:
        verify_inputs(self, self.map_operands, self.map.num_dims)


class _ScalarAccess(Access, ir.ElementAccess):
    def subscripts(self) -> list[ir.LinearForm]:
        return self.applied.forms


class Load(_ScalarAccess, name="affine.load"):
    memref = Operand(RankedMemRef, effects=[Effect.READ])
    result = Result(like=lambda op: op.memref.type.element)
    format = "$memref `` $_subscripts attr-dict `:` type($memref)"


class Store(_ScalarAccess, _HasValue, name="affine.store"):
    value = Operand(like=lambda op: op.memref.type.element)
    memref = Operand(RankedMemRef, effects=[Effect.WRITE])
    format = "$value `,` $memref `` $_subscripts attr-dict `:` type($memref)"


def _verify_elements(op: Access, vector: ir.VectorType) -> None:
    if vector.element is not op.memref.type.element:
        raise op.error(f"needs {op.memref.type} and {vector} to have the same element type")


class VectorLoad(Access, name="affine.vector_load"):
    memref = Operand(RankedMemRef, effects=[Effect.READ])
    result = Result(_Vector)
    format = "$memref `` $_subscripts attr-dict `:` type($memref) `,` type($result)"

    def verify(self) -> None:
        super().verify()
        _verify_elements(self, self.result.type)


class VectorStore(Access, _HasValue, name="affine.vector_store"):
    value = Operand(_Vector)
    memref = Operand(RankedMemRef, effects=[Effect.WRITE])
    format = "$value `,` $memref `` $_subscripts attr-dict `:` type($memref) `,` type($value)"

    def verify(self) -> None:
        super().verify()
        _verify_elements(self, self.value.type)


class _Either(kinds.Boolean):
    """A boolean that is written as one of two words."""

    def __init__(self, false: str, true: str) -> None:
        self._words = false, true
        self.rule = f'!"{false}" | "{true}"'

    def parse(self, *children: Any) -> ir.Attribute:
        return self.encode(children[0] == self._words[True])

    def print(self, attribute: ir.IntegerAttr, spell: ir.Spell) -> str:
        return self._words[attribute.value]


class Prefetch(Access, name="affine.prefetch"):
    """A hint to bring an element into the cache, and with a higher `locality`, to keep it longer."""

    is_write = Property(_Either("read", "write"), key="isWrite")
    locality = Property(kinds.Integer(ir.I32, "from 0 to 3", lambda n: 0 <= n <= 3), key="localityHint")
    is_data = Property(_Either("instr", "data"), key="isDataCache")
    format = """
        $memref `` $_subscripts `,` $is_write `,` `locality` `<` $locality `>` `,` $is_data attr-dict `:` type($memref)
    """

    def _verify_inputs(self) -> None:
        verify_inputs(self, self.map_operands, len(self.map_operands))


class _DmaOperands(Directive):
    """`%buffer[%i], %tag[0], %count : memref<8xf32>, memref<1xi32>`."""

    rule = """
        list{dma_operand} ":" list{TYPE}
        dma_operand: VALUE ["[" subscripts "]"]
    """

    def parse(self, draft: Draft, *children: Any) -> None:
        operands, types = children
        assert issubclass(draft.op_class, _Dma)
        keys = draft.op_class.map_keys
        subscripted = [subscripts is not None for _, subscripts in operands]
        if len(types) != len(keys) or subscripted != [True] * len(keys) + [False] * (len(operands) - len(keys)):
            raise draft.error(f"must open with {counted(len(keys), 'memref')}, each with subscripts and a type")
        inputs: list[Value] = []
        for key, (memref, (map, indices)), type in zip(keys, operands, types, strict=False):
            draft.attributes[key] = map
            inputs += draft.resolve([memref], type) + draft.resolve(indices, ir.INDEX)
        draft.fields["inputs"] = inputs + draft.resolve([name for name, _ in operands[len(keys) :]], ir.INDEX)

    def print(self, printer: Printer, op: _Dma) -> str:
        places = [f"{printer.value(memref)}[{printer.subscripts(*applied)}]" for memref, applied in op.places]
        types = printer.types([memref.type for memref, _ in op.places])
        return f"{', '.join(places)}, {printer.values(op.counts)} : {types}"


class _Dma(Op, traits=[NonLocalVerifier]):
    """`inputs` are each memref followed by the operands of its map, and then `counts`.

    The maps are among the op's attributes, not its properties, since that is where MLIR keeps them.
    """

    inputs = Operands()
    _operands = _DmaOperands()
    format = "$_operands"
    map_keys: ClassVar[tuple[str, ...]]
    count_lengths: ClassVar[tuple[int, ...]]

    def _maps(self) -> list[ir.AffineMap]:
        maps = []
        for key in self.map_keys:
            if not isinstance(map := self.attributes.get(key), ir.AffineMap):
                raise self.error(f"needs the attribute '{key}', which is an affine map")
            maps.append(map)
        return maps

    @property
    def places(self) -> list[tuple[Value, AppliedMap]]:
        """Each memref with its indices. The last is the tag."""
        places, start = [], 0
        for map in self._maps():
            end = start + 1 + map.num_inputs
            places.append((self.inputs[start], AppliedMap(map, self.inputs[start + 1 : end])))
            start = end
        return places

    @property
    def counts(self) -> tuple[Value, ...]:
        """The number of elements; then, for a strided transfer, the stride and the elements in each stride."""
        return self.inputs[sum(1 + map.num_inputs for map in self._maps()) :]

    def verify(self) -> None:
        if len(self.counts) not in self.count_lengths:
            wanted = " or ".join(map(str, self.count_lengths))
            raise self.error(f"needs {wanted} of its operands to follow the tag, not {len(self.counts)}")
        for memref, (_, indices) in self.places:
            if not isinstance(memref.type, ir.MemRefType):
                raise self.error(f"works on ranked memrefs, not {memref.type}")
            verify_inputs(self, indices, len(indices))

    def effects(self) -> Sequence[tuple[Effect, Value | None]]:
        tag = self.places[-1][0]
        return [(Effect.READ, tag), (Effect.WRITE, tag)]


class DmaStart(_Dma, name="affine.dma_start"):
    """Starts a copy from the first of `places` to the second."""

    map_keys = ("src_map", "dst_map", "tag_map")
    count_lengths = (1, 3)

    def effects(self) -> Sequence[tuple[Effect, Value | None]]:
        (source, _), (dest, _), _ = self.places
        return [(Effect.READ, source), (Effect.WRITE, dest), *super().effects()]


class DmaWait(_Dma, name="affine.dma_wait"):
    """Waits for the copy that was started with the same tag."""

    map_keys = ("tag_map",)
    count_lengths = (1,)

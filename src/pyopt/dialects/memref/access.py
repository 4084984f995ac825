"""The ops that read and write the elements of memrefs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from pyopt import ir
from pyopt.dialects.common.shaped import ALIGNMENT, verify_alike, verify_indices
from pyopt.ir import Effect, Op, Operand, Operands, OptionalProperty, Property, Result, Value, kinds
from pyopt.ir.constraints import AnyFloat, AnyMemRef, Index, RankedMemRef, SignlessInteger
from pyopt.ir.traits import Pure, Terminator, has_parent
from pyopt.syntax import Directive, Draft, Printer

ATOMIC_KIND = kinds.IntegerEnum(
    "addf addi andi assign maximumf maxnumf maxs maxu minimumf minnumf mins minu mulf muli ori xori"
)


class Load(ir.ElementAccess, name="memref.load"):
    memref = Operand(RankedMemRef, effects=[Effect.READ])
    indices = Operands(Index)
    result = Result(like=lambda op: op.memref.type.element)
    nontemporal = Property(kinds.Boolean(), default=False, stored=False)
    alignment = OptionalProperty(ALIGNMENT)
    format = "$memref `[` $indices `]` attr-dict `:` type($memref)"

    def verify(self) -> None:
        verify_indices(self, self.indices, self.memref.type)


class Store(ir.ElementAccess, name="memref.store"):
    value = Operand(like=lambda op: op.memref.type.element)
    memref = Operand(RankedMemRef, effects=[Effect.WRITE])
    indices = Operands(Index)
    nontemporal = Property(kinds.Boolean(), default=False, stored=False)
    alignment = OptionalProperty(ALIGNMENT)
    format = "$value `,` $memref `[` $indices `]` attr-dict `:` type($memref)"

    def verify(self) -> None:
        verify_indices(self, self.indices, self.memref.type)


class AtomicRMW(ir.ElementAccess, name="memref.atomic_rmw"):
    """Combines `value` into an element in one indivisible step, and gives what the element held before."""

    kind = Property(ATOMIC_KIND)
    value = Operand(SignlessInteger | AnyFloat, like=lambda op: op.memref.type.element)
    memref = Operand(RankedMemRef, effects=[Effect.READ, Effect.WRITE])
    indices = Operands(Index)
    result = Result(like="value")
    format = (
        "$kind $value `,` $memref `[` $indices `]` attr-dict "
        "`:` `(` type($value) `,` type($memref) `)` `->` type($result)"
    )

    def verify(self) -> None:
        verify_indices(self, self.indices, self.memref.type)
        needed = AnyFloat if self.kind.endswith("f") else SignlessInteger
        if self.kind != "assign" and not needed.accepts(self.value.type):
            raise self.error(f"needs {needed.description} for '{self.kind}', not {self.value.type}")


class GenericAtomicRMW(ir.ElementAccess, name="memref.generic_atomic_rmw"):
    """Replaces an element by what `body` makes of it, in one indivisible step, and gives what it held before."""

    memref = Operand(RankedMemRef.of(SignlessInteger | AnyFloat), effects=[Effect.READ, Effect.WRITE])
    indices = Operands(Index)
    body = ir.Body("memref.atomic_yield")
    result = Result(like=lambda op: op.memref.type.element)
    format = "$memref `[` $indices `]` `:` type($memref) $body attr-dict"

    def verify(self) -> None:
        verify_indices(self, self.indices, self.memref.type)
        if self.body.entry.argument_types != self.result_types:
            raise self.error(f"needs a body that takes one {self.result.type}")
        if wrong := next((op for op in self.body.entry if op.regions or not ir.has_no_effects(op)), None):
            raise wrong.error("cannot be in the body of an atomic update, which takes no regions or side effects")


class AtomicYield(Op, name="memref.atomic_yield", traits=[Pure, Terminator, has_parent("memref.generic_atomic_rmw")]):
    value = Operand(SignlessInteger | AnyFloat)
    format = "$value attr-dict `:` type($value)"

    def verify(self) -> None:
        if self.operand_types != (wanted := self.block.region.op.result_types):
            raise self.error(f"must give {wanted[0]}, not {self.value.type}")


class Copy(Op, name="memref.copy"):
    """Copies between buffers of one shape, whatever their layouts."""

    source = Operand(AnyMemRef, effects=[Effect.READ])
    target = Operand(AnyMemRef, effects=[Effect.WRITE])
    format = "$source `,` $target attr-dict `:` type($source) `to` type($target)"

    def verify(self) -> None:
        verify_alike(self, self.source.type, self.target.type)


class Prefetch(Op, name="memref.prefetch"):
    """A hint that an element will be used soon. It counts as a write, so that it is not removed as dead."""

    memref = Operand(RankedMemRef, effects=[Effect.WRITE])
    indices = Operands(Index)
    access = Property(kinds.IntegerEnum("read write", ir.I1), key="isWrite")
    locality = Property(kinds.Integer(ir.I32, "from 0 to 3", lambda hint: 0 <= hint <= 3), key="localityHint")
    cache = Property(kinds.IntegerEnum("instr data", ir.I1), key="isDataCache")
    format = (
        "$memref `[` $indices `]` `,` $access `,` `locality` `<` $locality `>` `,` $cache attr-dict `:` type($memref)"
    )

    def verify(self) -> None:
        verify_indices(self, self.indices, self.memref.type)


class Address(NamedTuple):
    """An element of a buffer."""

    memref: Value[ir.MemRefType]
    indices: tuple[Value, ...]


class Transfer(NamedTuple):
    """The operands of `memref.dma_start`. `striding` is nothing, or a stride and the elements moved in each."""

    source: Address
    target: Address
    num_elements: Value
    tag: Address
    striding: tuple[Value, ...]


class _TransferSyntax(Directive):
    """`%source[%i], %target[%j], %count, %tag[%k], %stride, %run {attributes} : three memref types`."""

    rule = """
        address "," address "," VALUE "," address ["," list{VALUE}] [DICTIONARY] ":" TYPE "," TYPE "," TYPE
        address: VALUE "[" items{VALUE} "]"
    """

    def parse(self, draft: Draft, *children: Any) -> None:
        source, target, count, tag, striding, attributes, *types = children
        addresses = []
        for (memref, indices), type in zip((source, target, tag), types, strict=True):
            addresses.append(draft.resolve([memref], type) + draft.resolve(indices, ir.INDEX))
        draft.fields["arguments"] = [*addresses[0], *addresses[1], count, *addresses[2], *(striding or ())]
        draft.attributes.update(attributes.items if attributes else ())

    def print(self, printer: Printer, op: DmaStart) -> str:
        transfer = op.transfer
        addresses = transfer.source, transfer.target, transfer.tag
        source, target, tag = (f"{printer.value(memref)}[{printer.values(indices)}]" for memref, indices in addresses)
        parts = [source, target, printer.value(transfer.num_elements), tag, *map(printer.value, transfer.striding)]
        return f"{', '.join(parts)}{printer.attributes(op)} : {printer.types([a.memref.type for a in addresses])}"


class DmaStart(Op, name="memref.dma_start"):
    """Starts a copy, which is complete once `memref.dma_wait` has been run on its tag."""

    arguments = Operands()
    _transfer = _TransferSyntax()
    format = "$_transfer"

    @property
    def transfer(self) -> Transfer:
        """The operands by role. Only the ranks of the memrefs say where one role ends."""
        source, rest = self._address("source", self.operands)
        target, rest = self._address("target", rest)
        tag, striding = self._address("tag", rest[1:])
        return Transfer(source, target, rest[0], tag, striding)

    def _address(self, role: str, operands: tuple[Value[Any], ...]) -> tuple[Address, tuple[Value, ...]]:
        if not operands or not isinstance(type := operands[0].type, ir.MemRefType):
            raise self.error(f"needs a ranked memref as its {role}, not {operands[0].type if operands else 'nothing'}")
        indices = operands[1 : 1 + type.rank]
        verify_indices(self, indices, type)
        return Address(operands[0], indices), operands[1 + type.rank :]

    def effects(self) -> Sequence[tuple[Effect, Value | None]]:
        source, target, _, tag, _ = self.transfer
        return [(Effect.READ, source.memref), (Effect.WRITE, target.memref), (Effect.WRITE, tag.memref)]

    def verify(self) -> None:
        source, target, count, tag, striding = self.transfer
        if len(striding) not in (0, 2):
            raise self.error("needs both a stride and a number of elements for each, or neither")
        for value in (*source.indices, *target.indices, count, *tag.indices, *striding):
            if value.type is not ir.INDEX:
                raise self.error(f"needs its subscripts and counts to be index, not {value.type}")


class DmaWait(Op, name="memref.dma_wait"):
    """Waits for the copy that has this tag. Its effects are unknown, since it may complete a write to any buffer."""

    tag_memref = Operand(RankedMemRef)
    tag_indices = Operands(Index)
    num_elements = Operand(Index)
    format = "$tag_memref `[` $tag_indices `]` `,` $num_elements attr-dict `:` type($tag_memref)"

    def verify(self) -> None:
        verify_indices(self, self.tag_indices, self.tag_memref.type)

"""Making masks, and running an op under one."""

from __future__ import annotations

from typing import Any, ClassVar

from pyopt import ir
from pyopt.dialects.common.returns import Returning
from pyopt.dialects.vector.attributes import MaskVector
from pyopt.ir import Body, Op, Operand, Operands, OptionalOperand, Property, Result, Results, kinds
from pyopt.ir.constraints import AnyVector, Bool, Index
from pyopt.ir.diagnostics import counted, listed
from pyopt.ir.traits import Pure, RecursiveEffects
from pyopt.syntax import Directive, Draft, Printer


class ConstantMask(Op, name="vector.constant_mask", traits=[Pure]):
    """True where every index is less than its entry in `mask_dim_sizes`."""

    mask_dim_sizes = Property(kinds.IntegerArray())
    result = Result(AnyVector.of(Bool))
    format = "$mask_dim_sizes attr-dict `:` type($result)"

    def verify(self) -> None:
        sizes, type = self.mask_dim_sizes, self.result.type
        _verify_size_count(self, len(sizes), type)
        if not all(0 <= size <= limit for size, limit in zip(sizes, type.static_shape or (1,), strict=True)):
            raise self.error(f"has the sizes {list(sizes)}, which do not fit within {type}")
        if any(sizes) and not all(sizes):
            raise self.error(f"selects nothing with the sizes {list(sizes)}, so they must all be 0")


class CreateMask(Op, name="vector.create_mask", traits=[Pure]):
    """As `ConstantMask`, with sizes that are computed and may lie outside the vector."""

    mask_dim_sizes = Operands(Index)
    result = Result(AnyVector.of(Bool))
    format = "$mask_dim_sizes attr-dict `:` type($result)"

    BOUNDED: ClassVar = "pyopt.bounded"
    """With this attribute, a size beyond the vector is a fault: the lanes stand for a whole loop."""

    @property
    def is_bounded(self) -> bool:
        return self.BOUNDED in self.attributes

    def verify(self) -> None:
        _verify_size_count(self, len(self.mask_dim_sizes), self.result.type)


def _verify_size_count(op: Op, count: int, type: ir.VectorType) -> None:
    if count != (wanted := type.rank or 1):
        raise op.error(f"needs {counted(wanted, 'size')} for {type}, but has {count}")


class Maskable(Op):
    """An op that may stand within `vector.mask`."""

    supports_passthru: ClassVar[bool] = False

    @property
    def mask_type(self) -> ir.VectorType:
        """The type that a mask for this op must have."""
        raise NotImplementedError

    @property
    def masking_op(self) -> Mask | None:
        """The `vector.mask` that holds this op."""
        parent = self.parent_op
        return parent if isinstance(parent, Mask) else None


class Yield(Returning, name="vector.yield"): ...


class _MaskRegion(Directive):
    """`{ op }`, on one line. The op's results have no names, and their yield is implied."""

    rule = "REGION"

    def parse(self, draft: Draft, *children: Any) -> None:
        region = draft.fields["mask_region"] = children[0]
        if region.empty:
            region.insert(ir.Block())
        block = region.entry
        if not isinstance(block.last, Yield):
            block.insert(Yield(block.last.results if block.last else (), location=draft.location))

    def print(self, printer: Printer, op: Mask) -> str:
        return f"{{ {printer.inline(op.masked_op or op.mask_region.entry.terminator)} }}"


class Mask(Op, name="vector.mask", traits=[RecursiveEffects]):
    """Runs one op on the lanes where `mask` is true. The other lanes of its result come from `passthru`."""

    mask = Operand(MaskVector)
    passthru = OptionalOperand()
    outputs = Results()
    mask_region = Body("vector.yield")
    _region = _MaskRegion()
    format = "$mask (`,` $passthru^)? $_region attr-dict `:` type($mask) arrow-type($outputs)"

    @staticmethod
    def around(op: Maskable, mask: ir.Value, passthru: ir.Value | None = None) -> Mask:
        """A mask that holds `op`, which must not be in a block yet."""
        block = ir.Block(ops=[op, Yield(op.results, location=op.location)])
        return Mask(mask, passthru, op.result_types, block, location=op.location)

    @property
    def masked_op(self) -> Op | None:
        """None if the region holds only its yield."""
        return self.mask_region.entry.terminator.previous

    def verify(self) -> None:
        block, masked = self.mask_region.entry, self.masked_op
        if block.arguments:
            raise self.error("cannot have block arguments")
        if masked is not None and masked is not block.first:
            raise self.error("can mask only one op")
        if (yielded := block.terminator.operand_types) != self.result_types:
            raise self.error(f"gives {listed(self.result_types)}, but its region yields {listed(yielded)}")
        if self.passthru is not None and self.result_types != (self.passthru.type,):
            raise self.error(f"gives {listed(self.result_types)}, but its passthru is {self.passthru.type}")
        if masked is not None and masked.results != block.terminator.operands:
            raise self.error(f"must yield exactly the results of '{masked.name}'")

    def verify_regions(self) -> None:
        masked = self.masked_op
        if masked is None or (isinstance(masked, ir.Unregistered) and masked.name.startswith("vector.")):
            return
        if not isinstance(masked, Maskable):
            raise self.error(f"cannot mask '{masked.name}'")
        if self.mask.type is not masked.mask_type:
            raise self.error(f"needs a mask of type {masked.mask_type} for '{masked.name}', not {self.mask.type}")
        if self.passthru is not None and not masked.supports_passthru:
            raise self.error(f"cannot have a passthru for '{masked.name}'")

"""The intrinsics that touch memory or have other effects."""

from __future__ import annotations

from typing import Any

from pyopt import ir
from pyopt.dialects.llvm.intrinsics import Intrinsic
from pyopt.dialects.llvm.types import PTR, Pointer, Vector, by_default
from pyopt.ir import Effect, Flag, Operand, OperandGroups, OptionalOperand, OptionalProperty, Property, Result, kinds
from pyopt.ir.constraints import Bool, SignlessInteger
from pyopt.ir.diagnostics import counted
from pyopt.syntax import Directive, Draft, Printer
from pyopt.syntax.tokens import quote

_ALIGNMENT = kinds.Integer(ir.I32, "that is a power of two", lambda n: n >= 0 and n & (n - 1) == 0)


def _up_to(most: int) -> kinds.Integer:
    return kinds.Integer(ir.I32, f"from 0 to {most}", lambda number: 0 <= number <= most)


class _Transfer(Intrinsic):
    """Copies `length` bytes."""

    dest = Operand(Pointer, effects=[Effect.WRITE])
    source = Operand(Pointer, effects=[Effect.READ])
    length = Operand(SignlessInteger)
    volatile = Property(kinds.Boolean(), key="isVolatile", default=False)
    overloads = ("dest", "source", "length")
    immediates = ("volatile",)


class Memcpy(_Transfer, name="llvm.intr.memcpy"):
    """The two ranges are the same or apart."""


class Memmove(_Transfer, name="llvm.intr.memmove"):
    """The two ranges may overlap."""


class Memset(Intrinsic, name="llvm.intr.memset"):
    dest = Operand(Pointer, effects=[Effect.WRITE])
    value = Operand(ir.I8)
    length = Operand(SignlessInteger)
    volatile = Property(kinds.Boolean(), key="isVolatile", default=False)
    overloads = ("dest", "length")
    immediates = ("volatile",)


class MaskedLoad(Intrinsic, name="llvm.intr.masked.load"):
    """The lanes that `mask` leaves out are not read; they come from `pass_through`, or are poison."""

    address = Operand(Pointer, effects=[Effect.READ])
    mask = Operand(Vector.of(Bool))
    pass_through = OptionalOperand()
    alignment = Property(_ALIGNMENT)
    result = Result(Vector, like="pass_through")
    nontemporal = Flag()
    format = "$address `,` $mask (`,` $pass_through^)? attr-dict `:` functional-type(operands, results)"
    overloads = ("result", "address")

    def verify(self) -> None:
        if self.mask.type.shape != self.result.type.shape:
            raise self.error(f"cannot mask {self.result.type} with {self.mask.type}")


class MaskedStore(Intrinsic, name="llvm.intr.masked.store"):
    value = Operand(Vector)
    address = Operand(Pointer, effects=[Effect.WRITE])
    mask = Operand(like=lambda op: ir.with_element(op.value.type, ir.I1))
    alignment = Property(_ALIGNMENT)
    format = "$value `,` $address `,` $mask attr-dict `:` type($value) `,` type($mask) `into` type($address)"
    overloads = ("value", "address")


class Prefetch(Intrinsic, name="llvm.intr.prefetch"):
    """`write` and `data` are 0 or 1; `locality` is from 0, for none, to 3."""

    address = Operand(Pointer)
    write = Property(_up_to(1), key="rw")
    locality = Property(_up_to(3), key="hint")
    data = Property(_up_to(1), key="cache")
    overloads = ("address",)
    immediates = ("write", "locality", "data")


class StackSave(Intrinsic, name="llvm.intr.stacksave"):
    result = Result(Pointer, like=by_default(lambda op: PTR))
    format = "attr-dict `:` type($result)"
    overloads = ("result",)


class StackRestore(Intrinsic, name="llvm.intr.stackrestore"):
    """Frees what `llvm.alloca` has given since `saved` was taken."""

    saved = Operand(Pointer)
    format = "$saved attr-dict `:` type($saved)"
    overloads = ("saved",)


class _Bundles(Directive):
    """`["align"(%p, %n : !llvm.ptr, i64)]`."""

    rule = """
        "[" items{llvm_bundle} "]"
        llvm_bundle: STRING "(" [typed_values] ")"
    """
    covers = ("op_bundle_tags",)

    def parse(self, draft: Draft, *children: Any) -> None:
        draft.fields["tags"] = [tag for tag, _ in children[0]] or None
        draft.fields["bundles"] = [values or () for _, values in children[0]]

    def print(self, printer: Printer, op: Assume) -> str:
        pairs = zip(op.tags or (), op.bundles, strict=True)
        texts = [f"{quote(tag)}({printer.typed_values(values) if values else ''})" for tag, values in pairs]
        return f"[{', '.join(texts)}]"

    def is_present(self, op: Assume) -> bool:
        return bool(op.bundles)


class Assume(Intrinsic, name="llvm.intr.assume"):
    """Promises `condition`, and for each bundle what its tag says of it: `align` takes a pointer and a number."""

    condition = Operand(ir.I1)
    tags = OptionalProperty(kinds.ArrayOf(kinds.String()), key="op_bundle_tags")
    bundles = OperandGroups("op_bundle_sizes")
    _bundles = _Bundles()
    format = "$condition ($_bundles^)? `:` type($condition) attr-dict"

    def verify(self) -> None:
        if len(self.tags or ()) != len(self.bundles):
            raise self.error(f"has {counted(len(self.bundles), 'bundle')}, but {counted(len(self.tags or ()), 'tag')}")


class Trap(Intrinsic, name="llvm.intr.trap"):
    """Ends the program."""

    format = "attr-dict"

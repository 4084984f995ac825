"""The terminators that stay within a function."""

from __future__ import annotations

from typing import Any

from pyopt import ir
from pyopt.dialects._switches import pack_cases, unpack_cases, verify_cases
from pyopt.dialects.llvm.types import AnyValue
from pyopt.ir import Op, Operand, OperandGroups, Operands, OptionalProperty, Successor, Successors, kinds
from pyopt.ir.constraints import SignlessInteger
from pyopt.ir.diagnostics import counted
from pyopt.ir.traits import Pure, Terminator
from pyopt.syntax import Directive, Draft, Printer

_WEIGHTS = kinds.IntegerArray(ir.I32)


def _verify_weights(op: CondBr | Switch) -> None:
    if op.weights is not None and len(op.weights) != len(op.successors):
        weights = counted(len(op.weights), "weight")
        raise op.error(f"has {counted(len(op.successors), 'successor')}, but {weights}")


class Br(ir.Branch, name="llvm.br", traits=[Pure]):
    dest = Successor()
    dest_operands = Operands(AnyValue)
    forwards = ("dest_operands",)
    format = "$dest (`(` $dest_operands^ `:` type($dest_operands) `)`)? attr-dict"


class CondBr(ir.Branch, name="llvm.cond_br", traits=[Pure]):
    condition = Operand(ir.I1)
    true_dest = Successor()
    true_operands = Operands(AnyValue)
    false_dest = Successor()
    false_operands = Operands(AnyValue)
    weights = OptionalProperty(_WEIGHTS, key="branch_weights")
    forwards = ("true_operands", "false_operands")
    format = """$condition (`weights` `(` $weights^ `)`)? `,`
        $true_dest (`(` $true_operands^ `:` type($true_operands) `)`)? `,`
        $false_dest (`(` $false_operands^ `:` type($false_operands) `)`)? attr-dict"""

    def verify(self) -> None:
        _verify_weights(self)


class _Cases(Directive):
    """`[1: ^a(%x : f32), 2: ^b]`, a case to a line."""

    rule = """
        "[" items{llvm_case} "]"
        llvm_case: integer ":" SUCCESSOR ["(" typed_values ")"]
    """
    covers = ("case_values",)

    def parse(self, draft: Draft, *children: Any) -> None:
        cases, type = children[0], draft.types["flag"]
        if not isinstance(type, ir.IntegerType):
            raise draft.error(f"needs an integer to choose by, not {type}")
        for number, _, _ in cases:
            if not -(1 << type.width) <= 2 * number < 2 << type.width:
                raise draft.error(f"has the case {number}, which does not fit in {type}")
        draft.fields.update(
            case_values=pack_cases([number for number, _, _ in cases], type),
            case_dests=[dest for _, dest, _ in cases],
            case_operands=[values or () for _, _, values in cases],
        )

    def print(self, printer: Printer, op: Switch) -> str:
        lines = []
        for case, dest, values in zip(op.cases, op.case_dests, op.case_operands, strict=True):
            passed = f"({printer.typed_values(values)})" if values else ""
            lines.append(f"\n{printer.indent}  {case.signed}: {printer.label(dest)}{passed}")
        return f"[{','.join(lines)}\n{printer.indent}]"


class Switch(ir.Branch, name="llvm.switch", traits=[Pure]):
    flag = Operand(SignlessInteger)
    default_dest = Successor()
    default_operands = Operands(AnyValue)
    case_values = OptionalProperty(kinds.Attr("a vector of integers", ir.DenseElementsAttr))
    case_dests = Successors()
    case_operands = OperandGroups("case_operand_segments")
    weights = OptionalProperty(_WEIGHTS, key="branch_weights")
    forwards = ("default_operands", "case_operands")
    _cases = _Cases()
    format = """$flag `:` type($flag) `,`
        $default_dest (`(` $default_operands^ `:` type($default_operands) `)`)? $_cases attr-dict"""

    @property
    def cases(self) -> list[ir.IntegerAttr]:
        """The value for each of `case_dests`."""
        return unpack_cases(self.case_values, self.flag.type, len(self.case_dests))

    def verify(self) -> None:
        _verify_weights(self)
        verify_cases(self, self.case_values, self.flag.type, len(self.case_dests))


class Unreachable(Op, name="llvm.unreachable", traits=[Terminator]):
    format = "attr-dict"

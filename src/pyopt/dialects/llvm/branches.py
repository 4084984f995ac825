"""The terminators that stay within a function."""

from __future__ import annotations

from typing import Any

from pyopt import ir
from pyopt.dialects.common.branches import ConditionalJump, Jump, MultiwayJump, pack_cases
from pyopt.dialects.llvm.types import AnyValue
from pyopt.ir import Op, Operand, Operands, OptionalProperty, kinds
from pyopt.ir.constraints import SignlessInteger
from pyopt.ir.diagnostics import counted
from pyopt.ir.traits import Terminator
from pyopt.syntax import Directive, Draft, Printer


def _verify_weights(op: CondBr | Switch) -> None:
    if op.weights is not None and len(op.weights) != len(op.successors):
        weights = counted(len(op.weights), "weight")
        raise op.error(f"has {counted(len(op.successors), 'successor')}, but {weights}")


class Br(Jump, name="llvm.br"):
    dest_operands = Operands(AnyValue)


class CondBr(ConditionalJump, name="llvm.cond_br"):
    true_operands = Operands(AnyValue)
    false_operands = Operands(AnyValue)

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


class Switch(MultiwayJump, name="llvm.switch"):
    flag = Operand(SignlessInteger)
    default_operands = Operands(AnyValue)
    weights = OptionalProperty(kinds.IntegerArray(ir.I32), key="branch_weights")
    _cases = _Cases()
    format = """$flag `:` type($flag) `,`
        $default_dest (`(` $default_operands^ `:` type($default_operands) `)`)? $_cases attr-dict"""

    def verify(self) -> None:
        _verify_weights(self)
        super().verify()


class Unreachable(Op, name="llvm.unreachable", traits=[Terminator]):
    format = "attr-dict"

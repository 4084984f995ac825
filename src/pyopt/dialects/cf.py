"""The `cf` dialect: branches between blocks, and assertions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pyopt import ir
from pyopt.dialects.common.branches import ConditionalJump, Jump, MultiwayJump, pack_cases
from pyopt.ir import Op, Operand, Property, kinds
from pyopt.syntax import Directive, Draft, Printer

__all__ = ["Assert", "Br", "CondBr", "Switch"]


class Assert(Op, name="cf.assert"):
    """Ends the program with `message` unless `condition` holds. Its effects are unknown, so no pass removes it."""

    condition = Operand(ir.I1)
    message = Property(kinds.String(), key="msg")
    format = "$condition `,` $message attr-dict"


class Br(Jump, name="cf.br"): ...


class CondBr(ConditionalJump, name="cf.cond_br"):
    def verify(self) -> None:
        if self.weights and (len(self.weights) != 2 or not any(self.weights)):
            raise self.error(f"needs two weights that are not both zero, not {list(self.weights)}")


class _Cases(Directive):
    """`[default: ^a, 4: ^b(%x : f32)]`, a line for each."""

    rule = """
        "[" "default" ":" switch_target ("," switch_case)* "]"
        switch_case: integer ":" switch_target
        switch_target: SUCCESSOR ["(" typed_values ")"]
    """
    covers = ("case_values",)

    def parse(self, draft: Draft, *children: Any) -> None:
        default, *cases = children
        type = draft.types["flag"]
        if not isinstance(type, ir.IntegerType):
            raise draft.error(f"needs 'flag' to be an integer, not {type}")
        draft.fields["default_dest"], draft.fields["default_operands"] = default
        draft.fields["case_values"] = pack_cases([number for number, _ in cases], type)
        draft.fields["case_dests"] = [dest for _, (dest, _) in cases]
        draft.fields["case_operands"] = [operands or () for _, (_, operands) in cases]

    def print(self, printer: Printer, op: Switch) -> str:
        labels = ["default", *(str(case.unsigned) for case in op.cases)]
        lines = []
        for label, dest, operands in zip(labels, op.successors, (op.default_operands, *op.case_operands), strict=True):
            passed = f"({printer.typed_values(operands)})" if operands else ""
            lines.append(f"\n{printer.indent}  {label}: {printer.label(dest)}{passed}")
        return "[" + ",".join(lines) + (f"\n{printer.indent}]" if op.case_dests else "]")


class Switch(MultiwayJump, name="cf.switch"):
    """Goes to the first case whose value equals `flag`, and otherwise to the default."""

    _cases = _Cases()
    format = "$flag `:` type($flag) `,` $_cases attr-dict"

    @staticmethod
    def build(
        flag: ir.Value[ir.IntegerType],
        default_dest: ir.Block,
        default_operands: Sequence[ir.Value],
        cases: Sequence[tuple[int, ir.Block, Sequence[ir.Value]]],
    ) -> Switch:
        """Each case is a value, a block and the operands for it."""
        numbers, dests, operands = zip(*cases, strict=True) if cases else ((), (), ())
        return Switch(flag, default_dest, default_operands, pack_cases(numbers, flag.type), dests, operands)

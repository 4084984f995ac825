"""What the branches of `cf` and `llvm` have in common."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt import ir
from pyopt.ir import Operand, OperandGroups, Operands, OptionalProperty, Successor, Successors, kinds
from pyopt.ir.constraints import AnyInteger
from pyopt.ir.diagnostics import counted
from pyopt.ir.traits import Pure


def pack_cases(numbers: Sequence[int], type: ir.IntegerType) -> ir.DenseElementsAttr | None:
    scalars = [ir.IntegerAttr(number, type) for number in numbers]
    return ir.DenseElementsAttr.of(ir.VectorType((len(scalars),), type), scalars) if scalars else None


class Jump(ir.Branch, traits=[Pure]):
    dest = Successor()
    dest_operands = Operands()
    forwards = ("dest_operands",)
    format = "$dest (`(` $dest_operands^ `:` type($dest_operands) `)`)? attr-dict"


class ConditionalJump(ir.Branch, traits=[Pure]):
    condition = Operand(ir.I1)
    true_dest = Successor()
    true_operands = Operands()
    false_dest = Successor()
    false_operands = Operands()
    weights = OptionalProperty(kinds.IntegerArray(ir.I32), key="branch_weights")
    forwards = ("true_operands", "false_operands")
    format = """
        $condition (`weights` `(` $weights^ `)`)? `,`
        $true_dest (`(` $true_operands^ `:` type($true_operands) `)`)? `,`
        $false_dest (`(` $false_operands^ `:` type($false_operands) `)`)? attr-dict
    """


class MultiwayJump(ir.Branch, traits=[Pure]):
    """Goes to the first case whose value equals `flag`, and otherwise to the default."""

    flag = Operand(AnyInteger)
    default_dest = Successor()
    default_operands = Operands()
    case_values = OptionalProperty(kinds.Attr("a dense constant", ir.DenseElementsAttr))
    case_dests = Successors()
    case_operands: OperandGroups[ir.Type] = OperandGroups("case_operand_segments")
    forwards = ("default_operands", "case_operands")

    @property
    def cases(self) -> list[ir.IntegerAttr]:
        """The value for each of `case_dests`."""
        if (values := self.case_values) is None:
            return []
        words = values.words() * (len(self.case_dests) if values.is_splat else 1)
        return [ir.IntegerAttr(word, self.flag.type) for word in words]

    def verify(self) -> None:
        values, type, count = self.case_values, self.flag.type, len(self.case_dests)
        if values is not None and values.type.element is not type:
            raise self.error(f"switches on {type}, but its case values are {values.type.element}")
        if (given := 0 if values is None else values.type.size or 0) != count:
            raise self.error(f"has {counted(given, 'case value')}, but {counted(count, 'block')} for them")

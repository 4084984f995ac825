"""The passes that lower `complex`."""

from __future__ import annotations

from functools import partial
from typing import Literal

from pyopt import ir
from pyopt.dialects import complex as dialect
from pyopt.lowering.complex.formulas import FORMULAS, Formulas, Parts, divide_plainly
from pyopt.lowering.llvm.complex import formula_patterns
from pyopt.lowering.llvm.driver import lower_to_llvm
from pyopt.manager import Pass, option
from pyopt.rewrite import Pattern, Patterns, Rewriter
from pyopt.rewrite.emit import emit, lower


class _Dividing(Pass):
    complex_range: Literal["basic", "improved", "none"] = option(
        default="improved", help="Unless 'improved', divide by the plain formula, which overflows early."
    )

    def _formulas(self) -> Formulas:
        return FORMULAS if self.complex_range == "improved" else FORMULAS | {"complex.div": divide_plainly}


class ConvertComplexToStandard(_Dividing, name="convert-complex-to-standard"):
    """Spell out complex arithmetic in `arith` and `math`, between `complex.re`, `im` and `create`."""

    def run(self, op: ir.Op) -> None:
        formulas = self._formulas()
        lower(op, Patterns([Pattern("formula", tuple(formulas), partial(_spell_out, formulas))]))


def _spell_out(formulas: Formulas, op: ir.Op, rewriter: Rewriter) -> bool:
    result = formulas[op.name](*(Parts(emit(dialect.Re(z)), emit(dialect.Im(z))) for z in op.operands))
    return rewriter.replace(op, dialect.Create(*result) if isinstance(result, Parts) else result)


class ConvertComplexToLLVM(_Dividing, name="convert-complex-to-llvm"):
    """Lower complex numbers to structs of the LLVM dialect. Functions such as `exp` leave ops of `math`."""

    def run(self, op: ir.Op) -> None:
        lower_to_llvm(op, ["complex"], patterns=formula_patterns(self._formulas(), benefit=2))

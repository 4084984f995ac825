"""The terminator that many dialects end their regions with."""

from __future__ import annotations

from pyopt.ir import Op, Operands
from pyopt.ir.traits import Pure, ReturnLike, Terminator


class Returning(Op, traits=[Pure, ReturnLike, Terminator]):
    """Hands `values` to the op that holds it."""

    values = Operands()
    format = "attr-dict ($values^ `:` type($values))?"

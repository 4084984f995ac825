"""Hypothesis strategies."""

from __future__ import annotations

from hypothesis import strategies as st

from pyopt.checking.programs import random_program
from pyopt.ir.limits import reserve_stack

reserve_stack()  # now, since Hypothesis warns if the first parse raises the recursion limit within a test


@st.composite
def tensor_programs(draw: st.DrawFn, size: int = 6) -> str:
    """The text of a valid tensor program that has no fault on any arguments. It shrinks to fewer, simpler statements.

    `size` bounds the statements at the top of a function.
    """
    return random_program(lambda count: draw(st.integers(0, count - 1)), size)

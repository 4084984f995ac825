"""Hypothesis strategies."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pyopt import lazy
from pyopt.ir.limits import reserve_stack

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy


def tensor_programs(size: int = 6) -> SearchStrategy[str]:
    """Draws the text of a valid tensor program that has no fault on any arguments.

    It shrinks to fewer, simpler statements.

    `size` bounds the statements at the top of a function.
    """
    from hypothesis import strategies as st  # golden files, which share this package, do not need it

    with lazy.importing():
        from pyopt.checking.programs import random_program

    @st.composite
    def programs(draw: st.DrawFn) -> str:
        return random_program(lambda count: draw(st.integers(0, count - 1)), size)

    reserve_stack()  # now, since Hypothesis warns if the first parse raises the recursion limit within a test
    return programs()

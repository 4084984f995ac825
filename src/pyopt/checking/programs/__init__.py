"""Random tensor programs that are valid, terminate, and read nothing undefined, but share buffers in awkward ways."""

from __future__ import annotations

from collections.abc import Callable

from pyopt.checking.programs import control, dataflow, statements  # noqa: F401 (they register)
from pyopt.checking.programs.writer import Program

__all__ = ["random_program"]


def random_program(choose: Callable[[int], int], size: int = 12) -> str:
    """The text of a module with a `@main`, whose arguments may have any values.

    `choose(n)` gives a number below `n`, as `Random(seed).randrange` does. Smaller numbers give simpler programs, so
    a property tester can shrink them. `size` bounds the statements at the top of a function.
    """
    program = Program(choose, size)
    control.function(program, "main", size)
    return "".join(program.texts)

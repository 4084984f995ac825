"""Random tensor programs that are valid, terminate, and read nothing undefined, whatever their arguments."""

from __future__ import annotations

from collections.abc import Callable

from pyopt.checking.programs import control, dataflow, networks, statements  # noqa: F401 (they register)
from pyopt.checking.programs.writer import ProgramText


def random_program(choose: Callable[[int], int], size: int = 12) -> str:
    """Writes the text of a module whose `@main` shares small integer tensors in awkward ways.

    `choose(n)` gives a number below `n`, as `Random(seed).randrange` does. Smaller numbers give simpler programs, so
    a property tester can shrink them. `size` bounds the statements at the top of a function.
    """
    program = ProgramText(choose, size)
    control.function(program, "main", size)
    return "".join(program.texts)


def random_network(choose: Callable[[int], int], size: int = 12) -> str:
    """Writes layers on floats, for tiling and vectorization.

    It chooses as `random_program` does; shapes grow with `size`.
    """
    return networks.network(ProgramText(choose, size))

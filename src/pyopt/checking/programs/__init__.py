"""Random programs that are valid and end. Only those of scalar arithmetic may fault, on some arguments."""

from __future__ import annotations

from collections.abc import Callable

from pyopt.checking.programs import buffers, control, dataflow, networks, scalars, statements, vectors  # noqa: F401 (they register)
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


def random_arithmetic(choose: Callable[[int], int], size: int = 12) -> str:
    """Writes integer and float arithmetic on scalars, with constants at the edges of their types."""
    return scalars.scalar_function(ProgramText(choose, size))


def random_loops(choose: Callable[[int], int], size: int = 12) -> str:
    """Writes affine loops and branches over memrefs and their views."""
    return buffers.buffer_function(ProgramText(choose, size))


def random_vectors(choose: Callable[[int], int], size: int = 12) -> str:
    """Writes shuffles, reductions, products, masks and transfers."""
    return vectors.vector_function(ProgramText(choose, size))


def random_mixture(choose: Callable[[int], int], size: int = 12) -> str:
    """Writes a `random_program` that also reads and writes a memref."""
    program = ProgramText(choose, size)
    program.statements = [*program.statements, *buffers.MIXED_STATEMENTS]
    control.function(program, "main", size, [buffers.SHARED])
    return "".join(program.texts)

"""What is to be compiled, and what comes of it: machine code, and all that a caller must know of it."""

from __future__ import annotations

from typing import NamedTuple

from pyopt import ir
from pyopt.lowering.runtime_checks import Fault
from pyopt.runtime.numbers import Array


class BuildRequest(NamedTuple):
    """A function, in a module that may be changed."""

    function: ir.FunctionLike
    seen: ir.FunctionType
    """The type that callers see."""
    signature: ir.FunctionType
    """The type of the function, or of what it was lowered from."""
    bound: dict[int, Array]
    """The arguments that callers do not give, by their position in `signature`."""
    donated: list[int]
    """By position among the arguments that callers give."""
    returned: dict[int, int]
    """The results that the function lacks, each with the donated argument that holds it."""


class Frame(NamedTuple):
    """The block of memory through which arguments go in and results come out."""

    size: int
    alignment: int
    inputs: list[int]
    results: list[int]


class Artifact(NamedTuple):
    """Plain data, which can be saved."""

    name: str
    location: ir.Location
    seen: ir.FunctionType
    signature: ir.FunctionType
    bound: dict[int, Array]
    donated: list[int]
    returned: dict[int, int]
    code: bytes
    """An object file."""
    entry: str
    imports: list[str]
    constants: dict[str, Array]
    """The data of the globals that the code only declares."""
    frame: Frame
    alignment: int
    """What the code assumes of the arrays that it is given."""
    written: list[int]
    """The arguments that the code may write, by their position in `signature`."""
    mutable: list[int]
    """Those of them that `mutate=True` is about."""
    failures: list[Fault | tuple[str, ir.Location]]
    calls_c: bool
    has_state: bool
    keeps_pointers: bool

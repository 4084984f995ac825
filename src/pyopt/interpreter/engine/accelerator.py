"""How a real GPU takes the place of the simulated one, while the interpreter still runs the host's code."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

from pyopt import ir
from pyopt.interpreter.engine.threads import Launch
from pyopt.interpreter.memory.descriptors import Descriptor
from pyopt.interpreter.memory.memrefs import MemRef


class Accelerator(Protocol):
    """A buffer of the device is still a `MemRef`, so that views and lifetimes are checked, but its bytes go unused."""

    def allocate(self, buffer: MemRef) -> None: ...

    def free(self, buffer: MemRef) -> None: ...

    def copy(self, source: MemRef, target: MemRef, op: ir.Op) -> None:
        """Copies between two buffers, of which either or both may be on the device."""

    def describe(self, buffer: MemRef) -> Descriptor:
        """Gives the descriptor of a buffer, with the device's addresses."""

    def launch(self, launch: Launch, kernel: ir.FunctionLike, arguments: Sequence[Any]) -> None:
        """Runs a lowered kernel to its end. There is one argument for each of its parameters."""

"""How a real GPU takes the place of the simulated one, while the interpreter still runs the host's code."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

from pyopt import ir
from pyopt.interpreter.memrefs import MemRef


class Accelerator(Protocol):
    """A buffer of the device is still a `MemRef`, so that views and lifetimes are checked, but its bytes go unused."""

    def allocate(self, buffer: MemRef) -> None: ...

    def free(self, buffer: MemRef) -> None: ...

    def copy(self, source: MemRef, target: MemRef, op: ir.Op) -> None:
        """Either or both may be on the device."""

    def launch(
        self, op: ir.Op, grid: Sequence[int], block: Sequence[int], shared_bytes: int, operands: Sequence[Any]
    ) -> None:
        """Runs the kernel of a `gpu.launch_func` to its end."""

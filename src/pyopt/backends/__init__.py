"""From the LLVM dialect to LLVM IR, to machine code, and to a function that Python calls."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from pyopt import ir, lazy
from pyopt.backends.machine_code import to_assembly, to_llvm_ir, to_object

if TYPE_CHECKING:
    from pyopt.backends.native import NativeFunction

__all__ = ["compile", "to_assembly", "to_llvm_ir", "to_object"]


def compile(
    module: ir.Op,
    *,
    entry: str | None = None,
    signature: ir.FunctionType | None = None,
    pipeline: str | None = None,
    threads: int | None = None,
    checked: bool = True,
) -> NativeFunction:
    """Machine code for a function of `module`, which may be at any level and is left as it is.

    `entry` is by default `main`, or else the only public function. `signature` is the type that the function had
    before another tool lowered it. `pipeline` lowers what is above the LLVM dialect, and is by default `cpu-pipeline`.
    Large parallel loops run on `threads` threads, by default one for each core that the process may use.
    Unless `checked` is false, a call raises where shapes disagree, an index is out of bounds or a divisor is zero.
    """
    if sys.platform.startswith(("win", "cygwin", "emscripten", "wasi")):
        raise ir.Error(f"the native engine needs a POSIX system, not {sys.platform}; use the interpreter, or WSL")
    if sys.maxsize < 1 << 32 or sys.byteorder != "little":
        raise ir.Error("the native engine needs a 64-bit, little-endian machine; use the interpreter")
    with lazy.importing():
        from pyopt.backends.native import NativeFunction  # it needs numpy, and the rest does not

    return NativeFunction(module, entry, signature, pipeline, threads, checked)

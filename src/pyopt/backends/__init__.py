"""From the LLVM dialect to LLVM IR, to machine code, and to a function that Python calls."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from pyopt import ir, lazy
from pyopt.backends.machine_code import to_assembly, to_llvm_ir, to_object

if TYPE_CHECKING:
    from pyopt.backends.native import NativeFunction

__all__ = ["compile", "load", "to_assembly", "to_llvm_ir", "to_object"]


def compile(
    module: ir.Op,
    *,
    entry: str | None = None,
    signature: ir.FunctionType | None = None,
    pipeline: str | None = None,
    threads: int | None = None,
    checked: bool = True,
    constants: Mapping[int, Any] | None = None,
    donate: int | Iterable[int] = (),
) -> NativeFunction:
    """Machine code for a function of `module`, which may be at any level and is left as it is.

    `entry` is by default `main`, or else the only public function. `signature` is the type that the function had
    before another tool lowered it. `pipeline` lowers what is above the LLVM dialect. The default is `cpu-pipeline`,
    with weights laid out for its kernels and temporaries in one arena; a pipeline that is named gets neither.
    Large parallel loops run on `threads` threads, by default one for each core that the process may use.
    Unless `checked` is false, a call raises where shapes disagree, an index is out of bounds or a divisor is zero.

    `constants` binds arguments, by position, to copies of these arrays, and calls give the rest. What depends only on
    them is computed now. A call may overwrite the arrays that it is given for the positions in `donate`, and return
    them as results.
    """
    _check_platform()
    if threads is not None and threads < 1:
        raise ir.Error(f"native code needs at least 1 thread, not {threads}")
    if not isinstance(constants := {} if constants is None else constants, Mapping):
        raise TypeError("constants takes a dictionary from the positions of arguments to their arrays")
    if isinstance(module, ir.FunctionLike):
        entry, module = module.sym_name, module.outermost()
    donated = [donate] if isinstance(donate, int) else list(donate)
    with lazy.importing():  # they need numpy, and the rest does not
        from pyopt.backends.native import NativeFunction
        from pyopt.backends.native.building import Settings, build, is_lowered
        from pyopt.backends.native.cores import available_cores
        from pyopt.backends.native.profiling import Profiler
        from pyopt.backends.specialization import specialize

    with _collector_paused():
        request = specialize(module, entry, signature, constants, donated, tunes=pipeline is None)
        settings = Settings(pipeline, threads or available_cores(), checked)
        profiler = None if pipeline or is_lowered(module) else Profiler(module, request, settings)
        return NativeFunction(build(request, settings), profiler)


def load(path: str | os.PathLike[str]) -> NativeFunction:
    """The function that `save` wrote to a file. That is a program, so load only a file that you would run."""
    _check_platform()
    with lazy.importing():
        from pyopt.backends.native import NativeFunction, storage

    return NativeFunction(storage.load(path))


@contextmanager
def _collector_paused() -> Iterator[None]:
    """The IR lives until the end, so Python's collector would search the growing heap again and again for nothing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _check_platform() -> None:
    if sys.platform.startswith(("win", "cygwin", "emscripten", "wasi")):
        raise ir.Error(f"the native engine needs a POSIX system, not {sys.platform}; use the interpreter, or WSL")
    if sys.maxsize < 1 << 32 or sys.byteorder != "little":
        raise ir.Error("the native engine needs a 64-bit, little-endian machine; use the interpreter")

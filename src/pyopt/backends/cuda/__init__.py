"""Runs a program with its kernels on an NVIDIA GPU. The interpreter runs the host's part."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import Any, TextIO

from pyopt import ir
from pyopt.backends.cuda.accelerator import CudaAccelerator
from pyopt.backends.cuda.driver import Driver
from pyopt.backends.device import compile_kernels, gather_kernels, has_kernels
from pyopt.dialects import nvvm
from pyopt.interpreter import Outcome, execute
from pyopt.lowering.gpu.devices import newest_nvidia_chip
from pyopt.manager import PassManager

__all__ = ["load"]


class Program:
    """A function of a list of arguments. Any thread may call it, and calls take turns."""

    def __init__(
        self, driver: Driver, functions: Mapping[ir.SymbolRefAttr, object], run_host: Callable[..., Outcome]
    ) -> None:
        self._driver, self._functions, self._run_host = driver, functions, run_host
        self._lock, self._is_closed = threading.Lock(), False
        self.kernel_seconds = 0.0
        """How long the last call waited for its launches."""

    def __call__(self, arguments: Sequence[Any]) -> Outcome:
        with self._lock:
            if self._is_closed:
                raise ir.Error("the program has been unloaded from the GPU; call it within its 'with' block")
            with self._driver.current(), closing(CudaAccelerator(self._driver, self._functions)) as accelerator:
                outcome = self._run_host(arguments, accelerator=accelerator)
            self.kernel_seconds = accelerator.kernel_seconds
            return outcome

    def close(self) -> None:
        """Waits for a call in progress, and refuses later ones."""
        with self._lock:
            self._is_closed = True


@contextmanager
def load(
    module: ir.Op, *, entry: str | None = None, signature: ir.FunctionType | None = None, stream: TextIO | None = None
) -> Iterator[Program]:
    """Compiles a copy of `module`, which may be at any level, for the first GPU, and unloads it at the end."""
    with ExitStack() as stack:
        driver, lowered = stack.enter_context(Driver.opened()), module.clone()
        PassManager.parse(f"gpu-pipeline{{chip={newest_nvidia_chip(driver.capability)} remarks=false}}").run(lowered)
        functions = {}
        if has_kernels(lowered):
            kernels = gather_kernels(lowered)
            if not isinstance(kernels.target, nvvm.Target):
                raise ir.Error(f"the kernels are for {kernels.target}, which CUDA cannot run", module.location)
            loaded = stack.enter_context(driver.loaded(compile_kernels(kernels, "asm"), kernels.names.values()))
            functions = {symbol: loaded[name] for symbol, name in kernels.names.items()}
        run_host = partial(execute, lowered, entry=entry, signature=signature, stream=stream)
        yield stack.enter_context(closing(Program(driver, functions, run_host)))

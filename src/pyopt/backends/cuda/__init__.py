"""Runs a program with its kernels on an NVIDIA GPU. The interpreter runs the host's part."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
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


@contextmanager
def load(
    module: ir.Op, *, entry: str | None = None, signature: ir.FunctionType | None = None, stream: TextIO | None = None
) -> Iterator[Callable[[Sequence[Any]], Outcome]]:
    """Compiles a copy of `module`, which may be at any level, for the first GPU. Gives a function of the arguments."""
    with Driver.opened() as driver:
        lowered = module.clone()
        PassManager.parse(f"gpu-pipeline{{chip={newest_nvidia_chip(driver.capability)} remarks=false}}").run(lowered)
        functions = {}
        if has_kernels(lowered):
            kernels = gather_kernels(lowered)
            if not isinstance(kernels.target, nvvm.Target):
                raise ir.Error(f"the kernels are for {kernels.target}, which CUDA cannot run", module.location)
            image = driver.call("cuModuleLoadData", compile_kernels(kernels, "asm") + b"\0")
            functions = {
                name: driver.call("cuModuleGetFunction", image, own.encode()) for name, own in kernels.names.items()
            }

        def run(arguments: Sequence[Any]) -> Outcome:
            accelerator = CudaAccelerator(driver, functions)
            return execute(lowered, arguments, entry=entry, signature=signature, stream=stream, accelerator=accelerator)

        yield run

"""The CUDA driver, through NVIDIA's `cuda-bindings`, with every return code checked."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from pyopt import ir


class Driver:
    """`api` is the module `cuda.bindings.driver`, whose functions return a code and then their results."""

    def __init__(self, api: Any) -> None:
        self.api = api
        try:
            self.call("cuInit", 0)
            self._device = self.call("cuDeviceGet", 0)
        except (ir.Error, RuntimeError, OSError) as failure:
            reason = failure.message if isinstance(failure, ir.Error) else "its driver is not installed"
            raise ir.Error(f"there is no NVIDIA GPU to run on: {reason}") from None

    @staticmethod
    @contextmanager
    def opened() -> Iterator[Driver]:
        """With a context on the first GPU, which takes its memory and its code with it at the end."""
        try:
            api = import_module("cuda.bindings.driver")
        except ImportError:
            raise ir.Error('running on a GPU needs the "cuda" extra: in a clone, pip install ".[cuda]"') from None
        driver = Driver(api)
        context = driver.call("cuDevicePrimaryCtxRetain", driver._device)
        try:
            driver.call("cuCtxSetCurrent", context)
            yield driver
        finally:
            driver.call("cuDevicePrimaryCtxRelease", driver._device)

    @property
    def capability(self) -> int:
        """90 for `sm_90`."""
        names = (f"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_{part}" for part in ("MAJOR", "MINOR"))
        major, minor = (
            self.call("cuDeviceGetAttribute", getattr(self.api.CUdevice_attribute, name), self._device)
            for name in names
        )
        return int(10 * major + minor)

    def call(self, name: str, *arguments: object) -> Any:
        """The function's result, if it has one."""
        code, *results = getattr(self.api, name)(*arguments)
        if int(code):
            raise ir.Error(f"{name} failed with {code.name}")
        return next(iter(results), None)

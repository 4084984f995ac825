"""The CUDA driver, through NVIDIA's `cuda-bindings`.

Return codes are checked, except in clean-up: after a kernel's fault every call fails, and would hide that fault.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from pyopt import ir

_LOG_BYTES = 16 * 1024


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
        self._context = self.call("cuDevicePrimaryCtxRetain", self._device)

    @staticmethod
    @contextmanager
    def opened() -> Iterator[Driver]:
        """Holds the primary context of the first GPU, which other libraries in the process may share."""
        try:
            api = import_module("cuda.bindings.driver")
        except ImportError:
            raise ir.Error('running on a GPU needs the "cuda" extra: in a clone, pip install ".[cuda]"') from None
        driver = Driver(api)
        try:
            yield driver
        finally:
            api.cuDevicePrimaryCtxRelease(driver._device)

    @contextmanager
    def current(self) -> Iterator[None]:
        """Makes the context current in this thread, and then gives the thread its own back."""
        callers = self.call("cuCtxGetCurrent")
        self.call("cuCtxSetCurrent", self._context)
        try:
            yield
        finally:
            self.api.cuCtxSetCurrent(callers)

    @contextmanager
    def loaded(self, ptx: bytes, names: Iterable[str]) -> Iterator[dict[str, object]]:
        """Has the driver compile PTX, and gives the kernels of these names."""
        with self.current():
            try:
                image = self.call("cuModuleLoadData", ptx + b"\0")
            except ir.Error as failure:
                raise failure.note(f"the driver's compiler says: {self._compiler_log(ptx) or 'nothing'}") from None
        try:
            with self.current():
                functions = {name: self.call("cuModuleGetFunction", image, name.encode()) for name in names}
            yield functions
        finally:
            with self.current():
                self.api.cuModuleUnload(image)

    def _compiler_log(self, ptx: bytes) -> str:
        """Loads the code once more, this time with a buffer for the errors."""
        log, option = bytearray(_LOG_BYTES), self.api.CUjit_option
        options = [option.CU_JIT_ERROR_LOG_BUFFER, option.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]
        code, image = self.api.cuModuleLoadDataEx(ptx + b"\0", len(options), options, [log, len(log)])
        if not int(code):
            self.api.cuModuleUnload(image)
        return log.partition(b"\0")[0].decode(errors="replace").strip()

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

"""Loads machine code into this process, and gives it the symbols that it leaves undefined."""

from __future__ import annotations

import ctypes
import itertools
import os
import threading
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any

from pyopt import ir
from pyopt.backends import host
from pyopt.backends.native.helpers import helper

FAIL = "pyopt.fail"
"""Takes a positive number and a message or null, and leaves the call."""

SHARE = "pyopt.share"
"""Takes a function of `(frame, part, parts)`, a frame and a number of threads, and calls it for every part."""

CLAIM_STACK = "pyopt.claim_stack"
"""Takes a count, the size of each and a number as for `FAIL`. It returns the count if the stack has that much room."""

_ALLOCATOR = ("aligned_alloc", "calloc", "free", "malloc")
_RUNTIME_SYMBOLS = {
    **{name: f"pyopt.{name}" for name in _ALLOCATOR},
    "_mlir_memref_to_llvm_alloc": "pyopt.malloc",
    "_mlir_memref_to_llvm_aligned_alloc": "pyopt.aligned_alloc",
    "_mlir_memref_to_llvm_free": "pyopt.free",
    FAIL: FAIL,
    SHARE: SHARE,
    CLAIM_STACK: CLAIM_STACK,
}
_UNSUPPORTED = ("realloc", "reallocarray", "posix_memalign")
"""They would mix the C library's heap with the runtime's."""
_SYSTEM_LIBRARIES = ("libm.so.6", "libgcc_s.so.1")
"""Where they exist, they hold the math functions, and the routines for 128-bit numbers."""


class Loader:
    """There is one for the process. `run(entry, frame, ledger, stack)` calls a function that it has loaded."""

    def __init__(self) -> None:
        for library in _SYSTEM_LIBRARIES:
            with suppress(OSError):
                ctypes.CDLL(library, ctypes.RTLD_GLOBAL)
        self._process = ctypes.CDLL(None)
        self._jit = host.binding().create_lljit_compiler(host.machine(), use_jit_link=True, suppress_errors=True)
        self._numbers = itertools.count()
        context = host.binding().create_context()
        code = host.read_support("runtime", context)
        code.link_in(host.read_support("threads", context))
        self._runtime = self._link(code, {}, "pyopt.start", "pyopt.empty_pool", "pyopt.run", *_RUNTIME_SYMBOLS.values())
        if ctypes.CFUNCTYPE(ctypes.c_int)(self._runtime["pyopt.start"])():
            raise ir.Error("the native engine cannot start: the process has no thread-local storage left")
        empty_pool = ctypes.CFUNCTYPE(None)(self._runtime["pyopt.empty_pool"])
        empty_pool()
        os.register_at_fork(after_in_child=empty_pool)  # a child has none of its parent's threads
        self.run = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 4)(self._runtime["pyopt.run"])

    def provides(self, name: str) -> bool:
        if name in _RUNTIME_SYMBOLS or name in host.SUPPORT_FUNCTIONS or helper(name):
            return True
        try:
            return name not in _UNSUPPORTED and self._process[name] is not None
        except (AttributeError, ValueError):
            return False

    def load(self, code: Any, data: Mapping[str, int], entry: str) -> Any:
        """The library, which lasts as long as this object. Indexing it by `entry` gives that function's address."""
        imports = {name: self._runtime[own] for name, own in _RUNTIME_SYMBOLS.items()}
        for function in code.functions:
            if function.is_declaration and (callback := helper(function.name)):
                imports[function.name] = ctypes.cast(callback, ctypes.c_void_p).value
        return self._link(code, {**imports, **data}, entry)

    def _link(self, code: Any, imports: Mapping[str, int], *exports: str) -> Any:
        library = host.binding().JITLibraryBuilder().add_object_img(host.machine().emit_object(code))
        for name, address in imports.items():
            library.import_symbol(name, address)
        for name in exports:
            library.export_symbol(name)
        try:
            return library.add_current_process().link(self._jit, f"pyopt{next(self._numbers)}")
        except RuntimeError as failure:
            raise ir.Error(f"the native code cannot be linked: {str(failure).strip()}") from None


_starting = threading.Lock()
_the_loader = cache(Loader)


def loader() -> Loader:
    with _starting:
        return _the_loader()

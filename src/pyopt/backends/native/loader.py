"""Loads machine code into this process, and gives it the symbols that it leaves undefined."""

from __future__ import annotations

import ctypes
import os
import threading
import weakref
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from typing import Any

from pyopt import ir
from pyopt.backends import host
from pyopt.backends.machine_code import SUPPORT_FUNCTIONS
from pyopt.backends.native.helpers import helper
from pyopt.backends.native.profiles import MARK
from pyopt.backends.tools import binding

FAIL = "pyopt.fail"
"""Takes a positive number and a message or null, and leaves the call."""

MALLOC = "pyopt.malloc"
"""Allocates on the heap of the call, whatever the module means by `malloc`."""

SHARE = "pyopt.share"
"""Takes a function of `(frame, part, parts)`, a frame and a number of threads, and calls it for every part."""

CLAIM_STACK = "pyopt.claim_stack"
"""Takes a count, the size of each and a number as for `FAIL`. It returns the count if that much stack is left."""

WATCH, IS_LIVE = "pyopt.watch", "pyopt.is_live"
"""The first gives a handle for an allocated pointer, which `free` also takes. The second tells whether it is freed."""

FORMAT = "pyopt.asprintf"
"""The C library's `asprintf`, under a name that no program declares."""

_ALLOCATOR = ("aligned_alloc", "calloc", "free", "malloc")
_RUNTIME_SYMBOLS = {
    **{name: f"pyopt.{name}" for name in _ALLOCATOR},
    "_mlir_memref_to_llvm_alloc": "pyopt.malloc",
    "_mlir_memref_to_llvm_aligned_alloc": "pyopt.aligned_alloc",
    "_mlir_memref_to_llvm_free": "pyopt.free",
    **{name: name for name in (FAIL, MALLOC, SHARE, CLAIM_STACK, WATCH, IS_LIVE)},
}
_UNSUPPORTED = ("realloc", "reallocarray", "posix_memalign")
"""These functions would mix the C library's heap with the runtime's."""
_SYSTEM_LIBRARIES = ("libm.so.6", "libgcc_s.so.1")
"""Where they exist, they hold the math functions, and the routines for 128-bit numbers."""


class Library:
    """Machine code that stays loaded as long as this object. Indexing it by an export gives that address."""

    def __init__(self, code: bytes, imports: Mapping[str, int], *exports: str) -> None:
        builder = binding().JITLibraryBuilder().add_object_img(code)
        for name, address in imports.items():
            builder.import_symbol(name, address)
        for name in exports:
            builder.export_symbol(name)
        # A JIT never forgets a library that it has linked, so each library has its own.
        jit = binding().create_lljit_compiler(host.machine(), use_jit_link=True, suppress_errors=True)
        try:
            tracker = builder.add_current_process().link(jit, "pyopt")
        except RuntimeError as failure:
            raise ir.Error(f"the native code cannot be linked: {str(failure).strip()}") from None
        self._addresses: dict[str, int] = {name: tracker[name] for name in exports}
        weakref.finalize(self, _unload, tracker, jit).atexit = False  # other threads may still run it then

    def __getitem__(self, name: str) -> int:
        return self._addresses[name]


def _unload(tracker: Any, jit: Any) -> None:
    tracker.close()
    jit.close()


class Loader:
    """There is one for the process. `run(entry, frame, ledger, stack)` calls a function that it has loaded."""

    def __init__(self) -> None:
        for library in _SYSTEM_LIBRARIES:
            with suppress(OSError):
                ctypes.CDLL(library, ctypes.RTLD_GLOBAL)
        self._process = ctypes.CDLL(None)
        context = binding().create_context()
        code = host.read_support("runtime", context)
        code.link_in(host.read_support("threads", context))
        exports = "pyopt.start", "pyopt.empty_pool", "pyopt.run", *_RUNTIME_SYMBOLS.values()
        self._runtime = Library(host.machine().emit_object(code), {}, *exports)
        if ctypes.CFUNCTYPE(ctypes.c_int)(self._runtime["pyopt.start"])():
            raise ir.Error("the native engine cannot start: the process has no thread-local storage left")
        empty_pool = ctypes.CFUNCTYPE(None)(self._runtime["pyopt.empty_pool"])
        empty_pool()
        os.register_at_fork(after_in_child=empty_pool)  # a child has none of its parent's threads
        self.run = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 4)(self._runtime["pyopt.run"])

    def has_c_symbol(self, name: str) -> bool:
        try:
            return name not in _UNSUPPORTED and self._process[name] is not None
        except (AttributeError, ValueError):
            return False

    def load(self, code: bytes, undefined: Iterable[str], data: Mapping[str, int], entry: str) -> Library:
        imports = {name: self._runtime[own] for name, own in _RUNTIME_SYMBOLS.items()}
        callbacks = {name: helper(name) for name in undefined}
        for name, callback in {**callbacks, FORMAT: self._process.asprintf}.items():
            if callback:
                imports[name] = ctypes.cast(callback, ctypes.c_void_p).value or 0
        return Library(code, {**imports, **data}, entry)


def is_engine_symbol(name: str) -> bool:
    """Whether the engine itself defines the name, and does not look for it in the process."""
    return name in (*_RUNTIME_SYMBOLS, MARK) or name in SUPPORT_FUNCTIONS or helper(name) is not None


_starting = threading.Lock()
_the_loader = cache(Loader)


def loader() -> Loader:
    with _starting:
        return _the_loader()

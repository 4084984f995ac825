"""Keeps what native code prints in order with what Python and the C library print."""

from __future__ import annotations

import codecs
import ctypes
import io
import sys
import threading
from contextlib import suppress

_LIBC = ctypes.CDLL(None)
_C_STDOUT = ctypes.c_void_p.in_dll(_LIBC, "stdout" if sys.platform == "linux" else "__stdoutp")


class _Call(threading.local):
    """The state of the call that runs on this thread."""

    calls_c = False
    decoder: codecs.IncrementalDecoder | None = None
    """Made at the first write. It joins a character that `putchar` prints byte by byte."""


_call = _Call()


class OrderedOutput:
    """Surrounds a call. A program that calls C functions may also print through the C library's own buffer."""

    def __init__(self, calls_c: bool) -> None:
        self._calls_c = calls_c

    def __enter__(self) -> None:
        _call.calls_c, _call.decoder = self._calls_c, None
        if self._calls_c:
            with suppress(AttributeError, OSError, ValueError):  # a program that prints nothing needs no `sys.stdout`
                sys.stdout.flush()

    def __exit__(self, *_: object) -> None:
        if self._calls_c:
            _LIBC.fflush(_C_STDOUT)


def write(data: bytes) -> int:
    """Prints to `sys.stdout`, and returns the number of bytes. A stream of UTF-8 gets them unchanged."""
    stream = sys.stdout
    if _call.decoder is None:
        stream.flush()
        _call.decoder = codecs.getincrementaldecoder("utf-8")("replace")
    if _call.calls_c:
        _LIBC.fflush(_C_STDOUT)
    if isinstance(stream, io.TextIOWrapper) and stream.encoding.lower() == "utf-8":
        stream.buffer.write(data)
    else:
        stream.write(_call.decoder.decode(data))
    if _call.calls_c or (b"\n" in data and getattr(stream, "line_buffering", False)):
        stream.flush()
    return len(data)


def write_formatted(text: int | None, length: int) -> int:
    """Prints and frees what `asprintf` has made. A negative length is its failure."""
    if length < 0 or text is None:
        return length
    data = ctypes.string_at(text, length)
    _LIBC.free(ctypes.c_void_p(text))
    return write(data)

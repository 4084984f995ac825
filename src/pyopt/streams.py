"""Reads an input, and writes an output so that a failure loses nothing."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, TextIO

from pyopt.ir import Error, Source
from pyopt.syntax.parsing.files import decode, read_file

_STANDARD_STREAMS = {"-": "stdout", "/dev/stdout": "stdout", "/dev/stderr": "stderr"}
"""These may lead to a log that the shell appends to, which must not be replaced."""


def read_input(path: str) -> Source:
    if path != "-":
        return read_file(path)
    if sys.stdin.isatty():
        print("Reading standard input; end it with Ctrl-D.", file=sys.stderr)
    try:
        return decode(sys.stdin.buffer.read(), "<stdin>")
    except OSError as error:
        raise Error(f"cannot read standard input: {error.strerror}") from None


@contextmanager
def open_output(path: str) -> Iterator[BinaryIO]:
    """Opens the output. A file is replaced atomically, and only if the block succeeds."""
    try:
        if stream := _STANDARD_STREAMS.get(path):
            with _bytes_of(getattr(sys, stream)) as file:
                yield file
        elif os.path.exists(path) and not os.path.isfile(path):  # a device or a pipe cannot be replaced
            with open(path, "wb") as file:
                yield file
        else:
            with _replacing(os.path.realpath(path)) as file:
                yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Error(f"cannot write {'standard output' if path == '-' else repr(path)}: {error.strerror}") from None


@contextmanager
def _bytes_of(stream: TextIO) -> Iterator[BinaryIO]:
    stream.flush()
    try:
        yield stream.buffer
    finally:
        stream.buffer.flush()


@contextmanager
def _replacing(path: str) -> Iterator[BinaryIO]:
    with suppress(FileNotFoundError):
        os.close(os.open(path, os.O_WRONLY))  # renaming alone would replace a read-only file
    temporary = f"{path}.{os.urandom(4).hex()}.tmp"
    try:
        with open(temporary, "xb") as file:
            yield file
        with suppress(FileNotFoundError):
            os.chmod(temporary, os.stat(path).st_mode)
        os.replace(temporary, path)
    finally:
        with suppress(FileNotFoundError):
            os.remove(temporary)

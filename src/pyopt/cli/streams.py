"""The input and output of a command."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from pyopt.ir import Error, Source
from pyopt.syntax.files import decode, read_file


def read_input(path: str) -> Source:
    if path != "-":
        return read_file(path)
    if sys.stdin.isatty():
        print("Reading standard input; end it with Ctrl-D.", file=sys.stderr)
    return decode(sys.stdin.buffer.read(), "<stdin>")


@contextmanager
def open_output(path: str) -> Iterator[BinaryIO]:
    """A file is replaced at once, and only if the block succeeds."""
    try:
        if path == "-":
            sys.stdout.flush()
            try:
                yield sys.stdout.buffer
            finally:
                sys.stdout.buffer.flush()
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
def _replacing(path: str) -> Iterator[BinaryIO]:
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

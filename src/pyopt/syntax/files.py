"""From the bytes of a file to verified IR."""

from __future__ import annotations

import os

from pyopt.ir import Error, Op, Source, verify
from pyopt.syntax.parser import read_source


def decode(data: bytes, name: str) -> Source:
    return Source(data.decode(errors="surrogateescape"), name)


def read_file(path: str | os.PathLike[str]) -> Source:
    try:
        with open(path, "rb") as file:
            return decode(file.read(), os.fspath(path))
    except OSError as error:
        raise Error(f"cannot read '{os.fspath(path)}': {error.strerror}") from None


def parse_source(source: Source, *, allow_unregistered: bool = False) -> Op:
    module = read_source(source, allow_unregistered)
    verify(module)
    return module


def parse(text: str, *, name: str = "<string>", allow_unregistered: bool = False) -> Op:
    """The verified module that `text` holds or implies. `name` stands for the file in diagnostics."""
    return parse_source(Source(text, name), allow_unregistered=allow_unregistered)


def parse_file(path: str | os.PathLike[str], *, allow_unregistered: bool = False) -> Op:
    """As `parse`, from a file."""
    return parse_source(read_file(path), allow_unregistered=allow_unregistered)

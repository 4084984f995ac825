"""From the bytes of a file to verified IR."""

from __future__ import annotations

import json
import os
import re

from pyopt import lazy
from pyopt.ir import Error, Op, Position, Source
from pyopt.syntax.parsing.parser import read_source

_NOT_TEXT = {
    b"ML\xefR": "MLIR bytecode; pyopt reads text, which `mlir-opt` prints when given this file",
    b"BC\xc0\xde": "LLVM bitcode, not MLIR; `mlir-translate --import-llvm` converts it",
    b"\x1f\x8b": "compressed with gzip; unpack it first",
    b"PK\x03\x04": "a zip archive, such as an .npz or a saved model, not MLIR",
    b"\x7fELF": "an object file or program, not MLIR",
    b"{\\rtf": "rich text; save it as plain text",
}


def decode(data: bytes, name: str) -> Source:
    """Text is UTF-8 unless its start says otherwise. Bytes that are not UTF-8 are kept as they are, as MLIR does."""
    for magic, what in _NOT_TEXT.items():
        if data.startswith(magic):
            raise Error(f"this file is {what}", Position(Source("", name), 0))
    try:
        # Like JSON, MLIR starts with ASCII, so a byte order mark or the pattern of zero bytes tells the encoding.
        return _source(data.decode(json.detect_encoding(data), "surrogateescape"), name)
    except UnicodeDecodeError as error:
        message = f"this file starts as {error.encoding.upper()}, but byte {error.start} does not fit; save it as UTF-8"
        raise Error(message, Position(Source("", name), 0)) from None


def _source(text: str, name: str) -> Source:
    text = text.removeprefix("\ufeff")
    return Source(text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text, name)


def read_file(path: str | os.PathLike[str]) -> Source:
    try:
        with open(path, "rb") as file:
            return decode(file.read(), os.fspath(path))
    except OSError as error:
        raise Error(f"cannot read '{os.fspath(path)}': {error.strerror}") from None


def parse_source(source: Source, *, allow_unregistered: bool = False) -> Op:
    try:
        return read_source(source, allow_unregistered)
    except Error as error:
        with lazy.importing():
            from pyopt.syntax.parsing.hints import explained

        raise explained(error, source) from None


def parse(text: str, *, name: str = "<string>", allow_unregistered: bool = False) -> Op:
    """The verified module that `text` holds or implies. `name` stands for the file in diagnostics."""
    if not isinstance(text, str):
        raise TypeError(f"parse takes MLIR text, not {type(text).__name__}; parse_file takes a path")
    if not text.isascii() and (half := re.search("[\ud800-\udc7f\udd00-\udfff]", text)):  # the others escape bytes
        raise Error("this is half of a surrogate pair, not a character", Position(Source(text, name), half.start()))
    return parse_source(_source(text, name), allow_unregistered=allow_unregistered)


def parse_file(path: str | os.PathLike[str], *, allow_unregistered: bool = False) -> Op:
    """As `parse`, from a file."""
    return parse_source(read_file(path), allow_unregistered=allow_unregistered)

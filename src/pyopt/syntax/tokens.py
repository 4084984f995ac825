"""The one regular expression that splits MLIR into tokens, and the spelling of strings."""

from __future__ import annotations

import re

from pyopt.ir.diagnostics import Error

SPACE = r"[ \t\r\n]*+(?://[^\n]*+[ \t\r\n]*+)*+"
QUOTED = r'"[^"\\\n]*+(?:\\.[^"\\\n]*+)*+"'
_SUFFIX = r"(?:\d+|[\w$.\-]+)"
VALUE_NAME = rf"%{_SUFFIX}"
_WORD = r"[A-Za-z_][\w$.]*"

_KINDS = {
    "VALUE": rf"{VALUE_NAME}(?:\#\d+)?",
    "INTEGER_TYPE": r"[su]?i\d+(?![\w$.])",
    "WORD": _WORD,
    "PUNCTUATION": r"->|::|\{-\#|\#-\}|\.\.\.|[(){}\[\]<>,:=+\-*?|]",
    "FLOAT": r"\d+\.\d*(?:[eE][-+]?\d+)?",
    "INTEGER": r"0x[0-9a-fA-F]+|\d+",
    "STRING": '"',  # only its start, since a string of weights is too long to copy
    "LABEL": rf"\^{_SUFFIX}",
    "SYMBOL": rf"@(?:{_WORD}|{QUOTED})",
    "HASH": rf"\#{_SUFFIX}",
    "BANG": rf"!{_SUFFIX}",
    "END": r"\Z",
    "STRAY": r".",
}
# A token's kind is the number of the group that it matches.
VALUE, INTEGER_TYPE, WORD, PUNCTUATION, FLOAT, INTEGER, STRING, LABEL, SYMBOL, HASH, BANG, END, STRAY = range(1, 14)

next_token = re.compile(f"{SPACE}(?:{'|'.join(f'({kind})' for kind in _KINDS.values())})", re.ASCII | re.DOTALL).match
quoted = re.compile(QUOTED).match
is_word = re.compile(_WORD, re.ASCII).fullmatch

_ESCAPES = {b'"': b'"', b"\\": b"\\", b"n": b"\n", b"t": b"\t"}


def unquote(token: str) -> str:
    if "\\" not in token:
        return token[1:-1]
    raw = re.sub(rb"\\([0-9a-fA-F]{2}|.)", _unescape, token[1:-1].encode(errors="surrogateescape"))
    return raw.decode(errors="surrogateescape")


def _unescape(escape: re.Match[bytes]) -> bytes:
    code = escape[1]
    if len(code) == 2:
        return bytes([int(code, 16)])
    if code not in _ESCAPES:
        raise Error(rf"a string may escape \n, \t, \", \\ or two hex digits, but not '{code.decode(errors='replace')}'")
    return _ESCAPES[code]


def quote(text: str) -> str:
    """A string literal in ASCII."""
    raw = text.encode(errors="surrogateescape").replace(b"\\", b"\\\\")
    return '"' + re.sub(rb"[^ !#-~]", lambda byte: b"\\%02X" % byte[0][0], raw).decode() + '"'


def word_or_string(text: str) -> str:
    """A name as a dictionary key or a symbol spells it."""
    return text if is_word(text) else quote(text)

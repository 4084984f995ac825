"""C's `printf`."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from pyopt import ir
from pyopt.interpreter import CannotRunError, Machine
from pyopt.interpreter.library.c import read_string
from pyopt.interpreter.library.routines import provides
from pyopt.interpreter.values.poison import Undefined

_CONVERSION = re.compile(r"%([-+ #0]*)(\*|\d*)(?:\.(\*|\d*))?(hh|h|ll|l|j|z|t|)(.?)", re.DOTALL)
_WIDTHS = {"hh": 8, "h": 16, "": 32}
_MAX_FIELD = 1 << 16


@provides("printf", "word ...", "word")
def _printf(machine: Machine, call: ir.Op, address: int, *arguments: Any) -> int:
    def string(address: int) -> str:
        return read_string(machine.memory, address, call)

    text = format_as_c(string(address), arguments, string)
    machine.output.write(text)
    return len(text.encode())


def format_as_c(format: str, arguments: Iterable[Any], string: Callable[[int], str]) -> str:
    """Returns what `printf` writes. `string` gives the text at an address."""
    rest = iter(arguments)
    return _CONVERSION.sub(lambda found: _converted(found, rest, string), format)


def _converted(found: re.Match[str], arguments: Iterator[Any], string: Callable[[int], str]) -> str:
    def take(kind: type[Any]) -> Any:
        value = next(arguments, None)
        if isinstance(value, Undefined):
            raise value.fault()
        if not isinstance(value, kind):
            raise ir.Error(f"'{found[0]}' needs {'a float' if kind is float else 'an integer'} as its argument")
        return value

    def count(text: str) -> int:
        number = take(int) if text == "*" else int(text[:9] or 0)
        if abs(number) > _MAX_FIELD:
            raise CannotRunError(f"'{found[0]}' asks for more than the limit of {_MAX_FIELD} characters")
        return int(number)

    flags, length, letter = found[1], found[4], found[5]
    width, precision = count(found[2]), -1 if found[3] is None else count(found[3])
    if width < 0:
        flags += "-"
    value: Any
    if letter == "%":
        return "%"
    if letter and letter in "eEfFgG":
        value = take(float)
        flags = flags if math.isfinite(value) else flags.replace("0", "")
    elif letter and letter in "diuoxX":
        bits = _WIDTHS.get(length, 64)
        least = -1 << (bits - 1) if letter in "di" else 0
        value = (take(int) - least) % (1 << bits) + least
        flags = flags if precision < 0 else flags.replace("0", "")
        flags = flags if least else flags.replace("+", "").replace(" ", "")
        if "#" in flags and (letter == "o" or not value):  # Python writes 0o, and 0x even before a zero
            flags, precision = flags.replace("#", ""), max(precision, len(f"{value:o}") + bool(value))
    elif letter in ("c", "s", "p"):
        word = take(int)
        value = string(word) if letter == "s" else chr(word % 256) if letter == "c" else hex(word % (1 << 64))
        letter = "s"
    else:
        raise CannotRunError(f"the conversion '{found[0]}' is not supported")
    digits = f".{precision}" if precision >= 0 else ""
    return str(f"%{flags}{abs(width) or ''}{digits}{letter}" % value)

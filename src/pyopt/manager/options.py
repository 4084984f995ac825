"""The typed options of a pass, and their spelling in pipeline text."""

from __future__ import annotations

import re
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

from pyopt.ir import Error

_TRUTHS = {"": True, "1": True, "true": True, "0": False, "false": False}


class Option:
    """`name` is the option in text; by default, the field's name with dashes."""

    def __init__(self, default: object, help: str, name: str) -> None:
        self.default = default
        self.help = help
        self.name = name


def option(*, default: Any, help: str, name: str = "") -> Any:
    """Declares an option. Its annotation may be bool, int, float, str, a Literal, a tuple of one, or one `| None`."""
    return Option(default, help, name)


def is_supported(hint: Any) -> bool:
    hint = _without_none(hint)
    if get_origin(hint) is Literal:
        return all(isinstance(choice, str) for choice in get_args(hint))
    return is_supported(get_args(hint)[0]) if get_origin(hint) is tuple else hint in (bool, int, float, str)


def describe(hint: Any) -> str:
    """What a value looks like, for help and errors."""
    hint = _without_none(hint)
    if get_origin(hint) is Literal:
        return "|".join(get_args(hint))
    return f"{describe(get_args(hint)[0])},..." if get_origin(hint) is tuple else str(hint.__name__)


def accepts(hint: Any, value: object) -> bool:
    if value is None:
        return _without_none(hint) is not hint
    hint = _without_none(hint)
    if get_origin(hint) is tuple:
        return isinstance(value, tuple) and all(accepts(get_args(hint)[0], item) for item in value)
    return (
        value in get_args(hint)
        if get_origin(hint) is Literal
        else isinstance(value, hint | int if hint is float else hint)
    )


def from_text(hint: Any, name: str, text: str) -> object:
    hint = _without_none(hint)
    if get_origin(hint) is tuple:
        return tuple(from_text(get_args(hint)[0], name, item.strip()) for item in text.split(",") if item.strip())
    try:
        if get_origin(hint) is Literal:
            return get_args(hint)[get_args(hint).index(text)]
        return _TRUTHS[text.lower()] if hint is bool else hint(text)
    except (KeyError, ValueError):
        raise Error(f"the option '{name}' takes {describe(hint)}, not '{text}'") from None


def to_text(value: object) -> str:
    if isinstance(value, tuple):
        return f"{{{','.join(map(to_text, value))}}}"
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return f"{{{text}}}" if re.search(r"[\s,]", text) else text


def _without_none(hint: Any) -> Any:
    return get_args(hint)[0] if get_origin(hint) in (Union, UnionType) else hint

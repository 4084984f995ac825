"""Tells what the interpreter cannot do from what the program does wrong."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

from pyopt import ir

_E = TypeVar("_E", bound=ir.Error)


class CannotRunError(ir.Error):
    """The run met a limit, or something that the interpreter lacks. The program may well be right."""


def restated(kind: type[_E], cause: ir.Error, lead: str = "") -> _E:
    """Makes an error with the place and the notes of another, whose message follows `lead`."""
    error = kind(lead + cause.message, cause.location)
    error.notes = list(cause.notes)
    return error


def refusal(op: ir.Op, message: str) -> CannotRunError:
    """Makes an error as `op.error` does, for what is no fault of the program."""
    return CannotRunError(op.error(message).message, op.location)


@contextmanager
def refusing() -> Iterator[None]:
    """Turns an error that leaves the block into a `CannotRunError`."""
    try:
        yield
    except ir.MisuseError:
        raise
    except ir.Error as error:
        raise restated(CannotRunError, error) from None

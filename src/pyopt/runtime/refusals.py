"""Tells what the interpreter cannot do from what the program does wrong."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from pyopt import ir


class CannotRunError(ir.Error):
    """The run met a limit, or something that the interpreter lacks. The program may well be right."""


def refusal(op: ir.Op, message: str) -> CannotRunError:
    """`op.error`, for what is no fault of the program."""
    return CannotRunError(op.error(message).message, op.location)


@contextmanager
def refusing() -> Iterator[None]:
    """An error that leaves the block is no fault of the program."""
    try:
        yield
    except ir.MisuseError:
        raise
    except ir.Error as error:
        refused = CannotRunError(error.message, error.location)
        refused.notes = error.notes
        raise refused from None

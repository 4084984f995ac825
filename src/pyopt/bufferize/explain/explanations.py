"""The reason for each allocation and copy that bufferization adds."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, NamedTuple, TypeAlias

from pyopt import lazy
from pyopt.ir import Diagnostic, Location, Value

Cause: TypeAlias = Literal[
    "conflict", "read-only", "parallel", "copy-before-write", "loop-yield", "layout", "function-boundary",
    "new-tensor", "requested",
]  # fmt: skip


class Reason(NamedTuple):
    """`definition`, `write` and `read` are the places that make up a conflict, as far as they apply."""

    cause: Cause
    because: str
    advice: str
    definition: Location | None = None
    write: Location | None = None
    read: Location | None = None

    @property
    def notes(self) -> tuple[Diagnostic, ...]:
        places = {"defined here": self.definition, "written here": self.write, "read here": self.read}
        located = [Diagnostic("note", text, place) for text, place in places.items() if place is not None]
        return *located, Diagnostic("note", f"to avoid it, {self.advice}")


class Explanation(NamedTuple):
    """`value` is the name in the source text. `bytes` is None for a dynamic size."""

    location: Location
    value: str
    allocates: bool
    copies: bool
    bytes: int | None
    reason: Reason

    @property
    def diagnostic(self) -> Diagnostic:
        """The remark that `--explain-copies` prints."""
        reason = self.reason
        action = (
            ("is copied to a new buffer" if self.allocates else "is copied") if self.copies else "gets a new buffer"
        )
        size = "dynamic size" if self.bytes is None else f"{self.bytes} bytes"
        message = f"{self.value} {action} ({size}) because {reason.because} [{reason.cause}]"
        return Diagnostic("remark", message, self.location, reason.notes)


class Explanations(list[Explanation]):
    """A list that shows as its remarks, in a REPL and in a notebook."""

    def __repr__(self) -> str:
        return "\n".join(each.diagnostic.render() for each in self) or "no allocation and no copy"

    def _repr_html_(self) -> str:
        with lazy.importing():
            from html import escape

        return f"<pre>{escape(repr(self))}</pre>"


_collected: ContextVar[list[Explanation] | None] = ContextVar("explanations", default=None)


@contextmanager
def explain_copies() -> Iterator[list[Explanation]]:
    """Gives a list, to which the passes run within add an explanation for each allocation and copy."""
    found = Explanations()
    token = _collected.set(found)
    try:
        yield found
    finally:
        _collected.reset(token)
        if (outer := _collected.get()) is not None:
            outer += found


def is_explaining() -> bool:
    return _collected.get() is not None


def record(explain: Callable[[], Explanation]) -> None:
    """`explain` is called only if someone is listening."""
    if (found := _collected.get()) is not None:
        found.append(explain())


def name_of(value: Value) -> str:
    if value.name:
        return value.name
    return f"the result of '{value.op.name}'" if value.op else f"block argument {value.index}"

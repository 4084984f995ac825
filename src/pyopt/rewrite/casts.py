"""Clears away the casts that partial conversions leave between converted and unconverted code."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.dialects.builtin import UnrealizedConversionCast
from pyopt.ir import Op, Value


def reconcile_casts(root: Op) -> None:
    """Remove the conversion casts that undo one another, and those that are unused."""
    reconcile(list(root.walk(UnrealizedConversionCast)))


def reconcile(casts: Sequence[Op]) -> list[Op]:
    """Does so for these casts, and returns those that remain."""
    for cast in casts:
        if (origin := _origin(cast)) is not None:
            for result, value in zip(cast.results, origin, strict=True):
                result.replace_uses(value)
    pending = list(casts)
    while pending:
        cast = pending.pop()
        if not cast.erased and not any(result.uses for result in cast.results):
            pending += [value.op for value in cast.operands if isinstance(value.op, UnrealizedConversionCast)]
            cast.erase()
    return [cast for cast in casts if not cast.erased]


def _origin(cast: Op) -> Sequence[Value] | None:
    """The values further up a chain of casts that already have the types that this one gives."""
    seen: set[Op] = set()
    link: Op | None = cast
    while isinstance(link, UnrealizedConversionCast) and link not in seen:
        if link.operand_types == cast.result_types:
            return link.operands
        seen.add(link)
        source = link.operands[0].op if link.operands else None
        link = source if source is not None and source.results == link.operands else None
    return None

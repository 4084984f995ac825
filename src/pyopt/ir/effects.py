"""What ops do to memory."""

from __future__ import annotations

import enum
from collections.abc import Iterator
from typing import TYPE_CHECKING

from pyopt.ir.traits import Pure, RecursiveEffects, Terminator

if TYPE_CHECKING:
    from pyopt.ir.graph.operation import Op
    from pyopt.ir.graph.values import Value


class Effect(enum.Enum):
    READ = enum.auto()
    WRITE = enum.auto()
    ALLOCATE = enum.auto()
    FREE = enum.auto()
    UNKNOWN = enum.auto()
    """Anything at all, including output and ending the program."""


def all_effects(op: Op) -> Iterator[tuple[Effect, Value | None]]:
    """The effects of `op` and of what it runs, each with its buffer where that is known."""
    yield from op.effects()
    if RecursiveEffects in op.traits:
        for region in op.regions:
            for block in region:
                for nested in block:
                    yield from all_effects(nested)


def has_no_effects(op: Op) -> bool:
    return next(all_effects(op), None) is None


def is_removable(op: Op) -> bool:
    """Whether `op` could be deleted once its results are unused: it at most reads and allocates."""
    if Terminator in op.traits:
        return False
    plain = Pure in op.traits and not op.regions
    return plain or all(effect is Effect.READ or effect is Effect.ALLOCATE for effect, _ in all_effects(op))


def is_dead(op: Op) -> bool:
    for result in op.results:
        if result._uses:
            return False
    return is_removable(op)

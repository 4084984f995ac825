"""Facts that hold for every op of a class. Ask with `Pure in op.traits`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from pyopt.ir.builtin.types import ContainerType, ShapedType, shapes_compatible
from pyopt.ir.registry import op_name

if TYPE_CHECKING:
    from pyopt.ir.graph.operation import Op

__all__ = [
    "AffineScope", "AllocationScope", "Approximate", "Commutative", "ConstantLike", "CorrectlyRounded", "Elementwise",
    "ExclusiveRegions", "GraphRegions", "ImpliedRegions", "Isolated", "Loop", "MayFault", "NoEffects", "NoTerminator",
    "NonLocalVerifier", "ParallelLoop", "Pure", "Reassociable", "RecursiveEffects", "ReturnLike", "StackAllocation",
    "SymbolScope", "Terminator", "Trait", "has_parent",
]  # fmt: skip


class Trait:
    """`verify` raises `op.error(...)` if the op breaks the trait's rule."""

    def __init__(self, meaning: str, verify: Callable[[Op], None] | None = None) -> None:
        self.meaning = meaning
        self.verify = verify

    def __repr__(self) -> str:
        return f"<trait: {self.meaning}>"


def has_parent(*parents: str | type[Op]) -> Trait:
    """The op may stand only directly within one of these ops."""
    names = list(map(op_name, parents))

    def verify(op: Op) -> None:
        parent = op.parent_op
        if parent is None or parent.name not in names:
            place = f", not within '{parent.name}'" if parent else ""
            raise op.error(f"must be directly within {' or '.join(map(repr, names))}{place}")

    return Trait(f"stands within {', '.join(names)}", verify)


def _verify_last(op: Op) -> None:
    if op.next is not None:
        raise op.error("ends its block, but other ops follow it")


def _verify_same_shapes(op: Op) -> None:
    containers = [value._type for value in op.operands + op.results if isinstance(value._type, ContainerType)]
    if not containers:
        return
    if not all(isinstance(type, ContainerType) for type in op.result_types):
        raise op.error(f"works element by element on {containers[0]}, so it cannot give a scalar")
    if not any(isinstance(type, ContainerType) for type in op.operand_types):
        raise op.error(f"works element by element on scalars, so it cannot give {containers[0]}")
    first = containers[0]
    for other in containers[1:]:
        ranked = isinstance(first, ShapedType) and isinstance(other, ShapedType)
        if type(first) is not type(other) or (ranked and not shapes_compatible(first.shape, other.shape)):  # type: ignore[attr-defined]
            raise op.error(f"works element by element, but {first} and {other} differ in shape")


Pure = Trait("has no effects, and may run speculatively on any operands that fit its shapes")
MayFault = Trait("is `Pure`, but faults on some operands, so it runs early only where it would surely have run")
NoEffects = Trait("has no effects, but may be undefined for some operands")
RecursiveEffects = Trait("has the effects of the ops within it")
Commutative = Trait("gives the same results if its operands are swapped")
ConstantLike = Trait("has no operands, and one result given by its `value` property")
Elementwise = Trait("applies to each element of vectors and tensors", _verify_same_shapes)
Terminator = Trait("ends a block", _verify_last)
ReturnLike = Trait("hands all its operands to the op that holds it")
Isolated = Trait("has regions that use no value from outside")
NoTerminator = Trait("has a block that needs no terminator")
GraphRegions = Trait("has regions in which a use may precede its definition")
ImpliedRegions = Trait("has regions that follow from its name and operands, which a conversion must leave as they are")
SymbolScope = Trait("holds symbols with distinct names")
AllocationScope = Trait("frees the stack buffers made within it when it ends")
StackAllocation = Trait("takes stack space that lasts until the nearest `AllocationScope` ends")
AffineScope = Trait("makes the values at its top level valid affine symbols")
NonLocalVerifier = Trait("is valid or not by how its operands are computed, so any edit may break it")
Loop = Trait("may run its regions more than once")
ParallelLoop = Trait("may run the iterations of its first region at the same time")
ExclusiveRegions = Trait("runs at most one of its regions, once")

CorrectlyRounded = Trait("rounds each float result once, to the nearest; on complex numbers it is `Approximate`")
Approximate = Trait("may give floats that are off by a few units in the last place")
Reassociable = Trait("sums or multiplies floats in no set order")

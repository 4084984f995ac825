"""What each handle of a running schedule stands for, and the tables that give transform ops their meaning."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

from pyopt import ir
from pyopt.dialects import transform
from pyopt.ir import Op, Value
from pyopt.ir.diagnostics import counted
from pyopt.ir.late import check_function
from pyopt.ir.registry import Registry
from pyopt.manager import Pass
from pyopt.rewrite import Patterns

Payloads: TypeAlias = Sequence[Sequence[Any]]
"""For each of some handles, its ops, values or attributes."""

STEPS: Registry[Callable[[Any, State], Payloads | None]] = Registry(
    "pyopt.schedules", lambda key, step: check_function(step, "op", "state")
)
"""`step(op, state)` returns the payload of each result. It raises `TransformError` or `SilenceableError` to fail."""

PATTERN_SETS: Registry[Callable[[Any], Patterns | Pass]] = Registry(
    "pyopt.schedules", lambda key, make: check_function(make, "op")
)
"""For each op within a `transform.apply_patterns`, its patterns, or a pass that does their work."""


class SilenceableError(ir.Error):
    """A step does not apply, and has left valid IR. A sequence may suppress it. Any other error is definite."""

    def __init__(self, step: Op, reason: str, payload: Op | None = None) -> None:
        super().__init__(f"'{step.name}' {reason}", step.location)
        if payload is not None:
            self.note(f"the payload op is this '{payload.name}'", payload.location)


class State:
    def __init__(self, root: Op, assume_disjoint: bool = False) -> None:
        self.root, self.assume_disjoint = root, assume_disjoint
        self.disjoint_in: set[ir.Block] = {block for region in root.regions for block in region if assume_disjoint}
        """The blocks within which no structured op has operands that overlap."""
        self._payloads: dict[Value, list[Any]] = {}
        self._consumers: dict[Value, Op] = {}

    def __getitem__(self, handle: Value) -> list[Any]:
        """An op that a rewrite has replaced by one of its kind is followed. One that is gone is left out."""
        if not transform.Ops.accepts(handle.type):
            return [each for each in self._payloads[handle] if not isinstance(each, Value) or _owner(each)]
        pairs = ((old, ir.follow(old)) for old in self._payloads[handle])
        return [new for old, new in pairs if new is not None and type(new) is type(old)]

    def only(self, step: Op, handle: Value) -> Any:
        if len(payload := self[handle]) != 1:
            raise SilenceableError(step, f"needs a handle to one op, not to {counted(len(payload), 'op')}")
        return payload[0]

    def bind(self, step: Op, handles: Sequence[Value], payloads: Iterable[Sequence[Any]]) -> None:
        for handle, payload in zip(handles, payloads, strict=True):
            for each in payload:
                if not _fits(each, handle.type):
                    what = (
                        f"a '{each.name}'" if isinstance(each, Op) else "a value" if isinstance(each, Value) else each
                    )
                    raise SilenceableError(step, f"cannot put {what} in {handle.type}", _owner(each))
            self._payloads[handle] = list(payload)
            self._consumers.pop(handle, None)

    def check_operands(self, step: Op) -> None:
        for at, handle in enumerate(step.operands):
            if consumer := self._consumers.get(handle):
                error = step.error(
                    f"cannot use its operand {at}, since '{consumer.name}' has consumed that handle's ops"
                )
                raise error.note("they were consumed here", consumer.location)

    def consume(self, step: transform.Transform) -> None:
        """Invalidates the step's own handles, and all others to the same ops or to anything within them."""
        handles = step.consumed_handles()
        ops = [op for handle in handles for op in self[handle]]
        if len(consumed := set(ops)) < len(ops):
            raise step.error("would consume one payload op twice")
        if handles:
            for handle in self._payloads.keys() - self._consumers.keys():
                owners = filter(None, map(_owner, self[handle]))
                if handle in handles or any(not consumed.isdisjoint((op, *op.ancestors())) for op in owners):
                    self._consumers[handle] = step


def _owner(item: Any) -> Op | None:
    if isinstance(item, Value):
        owner = item.op or item.block.parent_op
        return None if owner is None or owner.erased else owner
    return item if isinstance(item, Op) else None


def _fits(item: Any, type: ir.Type) -> bool:
    if isinstance(type, transform.OpType):
        return isinstance(item, Op) and item.name == type.op_name
    if isinstance(type, transform.ParamType):
        return isinstance(item, ir.IntegerAttr) and item.type is type.element
    return isinstance(
        item, Op if transform.Ops.accepts(type) else Value if transform.Values.accepts(type) else ir.Attribute
    )

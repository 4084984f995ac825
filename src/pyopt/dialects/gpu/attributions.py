"""The buffers that a kernel declares for each block and for each thread."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from pyopt import ir
from pyopt.dialects.gpu.attributes import ADDRESS_SPACE
from pyopt.ir import Op, Property, kinds
from pyopt.ir.diagnostics import counted
from pyopt.syntax import Directive, Draft, Printer

WORKGROUP_COUNT = kinds.Integer(ir.I64, "that is not negative", lambda count: count >= 0)

_DISCARDABLE_IN_MLIR = ("gpu.kernel", "sym_name", "workgroup_attributions")


class AttributingOp(Op):
    """An op whose last arguments are attributions: `workgroup_count` buffers for each block, then private ones."""

    body: ir.Body
    workgroup_count: Property[int]

    @property
    def first_attribution(self) -> int:
        """How many other arguments come first."""
        raise NotImplementedError

    @property
    def workgroup_attributions(self) -> tuple[ir.BlockArgument, ...]:
        return self.body.entry.arguments[self.first_attribution :][: self.workgroup_count]

    @property
    def private_attributions(self) -> tuple[ir.BlockArgument, ...]:
        return self.body.entry.arguments[self.first_attribution + self.workgroup_count :]

    def add_workgroup_attribution(self, type: ir.MemRefType) -> ir.BlockArgument:
        index = self.first_attribution + self.workgroup_count
        self.workgroup_count += 1
        return self.body.entry.add_argument(type, self.location, index)

    def generic_dictionaries(self) -> tuple[Mapping[str, ir.Attribute], Mapping[str, ir.Attribute]]:
        inherent = dict(self.properties)
        moved = {key: inherent.pop(key) for key in _DISCARDABLE_IN_MLIR if key in inherent}
        return inherent, self.attributes | moved


def verify_attributions(op: AttributingOp) -> None:
    count = len(op.body.entry.arguments)
    if count < (least := op.first_attribution + op.workgroup_count):
        raise op.error(f"needs at least {counted(least, 'argument')} in its body, but has {count}")
    for space, buffers in (("workgroup", op.workgroup_attributions), ("private", op.private_attributions)):
        wanted = ADDRESS_SPACE.encode(space)
        for type in (buffer.type for buffer in buffers):
            if not isinstance(type, ir.MemRefType):
                raise op.error(f"needs each {space} attribution to be a ranked memref, not {type}")
            if type.space is not None and ADDRESS_SPACE.accepts(type.space) and type.space is not wanted:
                raise op.error(f"needs each {space} attribution to be in {wanted}, unlike {type}")


class Attributions(Directive):
    """`workgroup(%a : type)` or `private(%a : type)`. The property `attributes_key` holds their attributes, if any."""

    def __init__(self, space: str, attributes_key: str = "") -> None:
        self._space, self._key = space, attributes_key
        self.rule = f'"{space}" "(" items{{argument}} ")"'
        self.covers = ("workgroup_attributions", attributes_key)

    def parse(self, draft: Draft, *children: Any) -> None:
        buffers = children[0]
        draft.arguments = [*draft.arguments, *buffers]
        if self._space == "workgroup":
            draft.fields["workgroup_count"] = len(buffers)
        if any(buffer.attributes and buffer.attributes.items for buffer in buffers):
            if not self._key:
                raise draft.error("takes no attributes on its attributions")
            draft.fields[self._key] = [buffer.attributes or ir.DictionaryAttr(()) for buffer in buffers]

    def print(self, printer: Printer, op: AttributingOp) -> str:
        texts = [printer.typed_values([buffer]) for buffer in self._buffers(op)]
        if self._key:
            for index, attributes in enumerate((getattr(op, self._key) or ())[: len(texts)]):
                texts[index] += printer.dictionary(attributes.entries)
        return f"{self._space}({', '.join(texts)})"

    def is_present(self, op: AttributingOp) -> bool:
        return bool(self._buffers(op))

    def _buffers(self, op: AttributingOp) -> Sequence[ir.Value]:
        return op.workgroup_attributions if self._space == "workgroup" else op.private_attributions

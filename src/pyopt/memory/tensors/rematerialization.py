"""Gives each op that writes to an empty or uniform tensor one of its own, made just before it."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt import ir
from pyopt.dialects import arith, linalg, tensor
from pyopt.ir import Block, Builder, Op, Value
from pyopt.manager import Pass
from pyopt.memory.tensors.paths import chain
from pyopt.memory.tensors.uses import Role, Uses, analyse_functions
from pyopt.rewrite import constant_of, scalar_of


class RematerializeDestinations(Pass, name="rematerialize-destinations"):
    """Give each op that writes to an empty or uniform tensor one of its own, made just before it."""

    def run(self, op: Op) -> None:
        self.statistics["remade"] += rematerialize_destinations(op)


def rematerialize_destinations(root: Op) -> int:
    """Returns how many tensors were made again."""
    count = 0
    for uses in analyse_functions(root):
        blocks = dict.fromkeys(uses.blocks)
        # Last ones first: each new fill needs an empty tensor, which in turn is made again.
        for op in reversed(uses.ops()):
            count += sum(_give_to_writers(cheap, uses, blocks) for cheap in _cheap_forms(op))
    return count


def _cheap_forms(op: Op) -> list[Op]:
    """The op if it is cheap, or the ops that replace it, last first. Only a fill can be told where to write."""
    if not isinstance(op, tensor.Splat | tensor.FromElements):
        return [op] * _is_cheap(op)
    elements, sizes = ([op.input], op.dynamic_sizes) if isinstance(op, tensor.Splat) else (op.elements, ())
    if len(set(elements)) != 1 or not _is_plain(elements[0].type):
        return []
    filled = _fill(Builder.before(op), elements[0], sizes, op.result)
    op.replace_with([filled])
    return [value.op for value in chain(filled, filled.block) if value.op]


def _is_plain(type: ir.Type) -> bool:
    return isinstance(type, ir.FloatType | ir.IntegerType) and not getattr(type, "sign", "")


def _is_cheap(op: Op) -> bool:
    if isinstance(op, linalg.Fill):
        return isinstance(op.outputs[0].op, tensor.Empty)
    if isinstance(op, arith.Constant) and isinstance(type := op.result.type, ir.TensorType):
        return _is_plain(type.element) and scalar_of(constant_of(op.result)) is not None
    return isinstance(op, tensor.Empty)


def _give_to_writers(op: Op, uses: Uses, blocks: dict[Block, None]) -> int:
    value, count = op.results[0], 0
    for user, index in list(value.uses):
        is_own = len(value.uses) == 1 and user.block is op.block and not isinstance(op, arith.Constant)
        if user.block not in blocks or uses.role(user, index) not in (Role.UPDATE, Role.OVERWRITE):
            continue
        if is_own:
            op.move_before(user)
        else:
            user.set_operand(index, _make_again(op, Builder(user.block, user, op.location)))
            count += 1
    if not value.uses:
        op.erase()
    return count


def _make_again(op: Op, builder: Builder) -> Value:
    value = op.results[0]
    if not isinstance(op, arith.Constant):
        return builder.emit(op.clone())
    return _fill(builder, builder.emit(arith.Constant(scalar_of(constant_of(value)))), (), value)


def _fill(builder: Builder, scalar: Value, sizes: Sequence[Value], like: Value) -> Value:
    empty = builder.emit(tensor.Empty(sizes, like.type))
    filled = builder.emit(linalg.Fill([scalar], [empty]))
    empty.name = filled.name = like.name
    return filled

"""Gives each op that writes to an empty or uniform tensor one of its own, made just before it."""

from __future__ import annotations

from pyopt import ir
from pyopt.bufferize.saving.uses import Role, Uses, analyse_functions
from pyopt.dialects import arith, linalg, tensor
from pyopt.ir import Block, Builder, Op, Value
from pyopt.rewrite import constant_of, scalar_of


def rematerialize_destinations(root: Op) -> int:
    """Returns how many tensors were made again."""
    count = 0
    for uses in analyse_functions(root):
        blocks = dict.fromkeys(uses.blocks)
        # Last ones first: each new fill needs an empty tensor, which in turn is made again.
        for op in filter(_is_cheap, reversed(uses.ops())):
            count += _give_to_writers(op, uses, blocks)
    return count


def _is_cheap(op: Op) -> bool:
    if isinstance(op, linalg.Fill):
        return isinstance(op.outputs[0].op, tensor.Empty)
    if isinstance(op, arith.Constant) and isinstance(type := op.result.type, ir.TensorType):
        is_plain = isinstance(type.element, ir.FloatType | ir.IntegerType) and not getattr(type.element, "sign", "")
        return is_plain and scalar_of(constant_of(op.result)) is not None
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
    scalar = builder.emit(arith.Constant(scalar_of(constant_of(value))))
    empty = builder.emit(tensor.Empty([], value.type))
    filled = builder.emit(linalg.Fill([scalar], [empty]))
    empty.name = filled.name = value.name
    return filled

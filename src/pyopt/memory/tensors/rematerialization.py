"""Gives each op that writes to an empty or uniform tensor one of its own, made just before it: rematerialization.

    %z = linalg.fill ins(%c0) outs(%e)          becomes    %z1 = linalg.fill ins(%c0) outs(%e1)
    %a = linalg.matmul ... outs(%z)                        %a = linalg.matmul ... outs(%z1)
    %b = linalg.matmul ... outs(%z)                        %z2 = linalg.fill ins(%c0) outs(%e2)
                                                           %b = linalg.matmul ... outs(%z2)

Two writers of one destination conflict, so that one gets a copy. A fill is cheaper, and its live range is short.
"""

from __future__ import annotations

from collections.abc import Sequence

from pyopt import ir
from pyopt.bufferize.one_shot.context import Context
from pyopt.bufferize.one_shot.options import BufferizationOptions
from pyopt.dialects import arith, linalg, tensor
from pyopt.ir import Block, Builder, Op, Value
from pyopt.manager import Pass
from pyopt.memory.tensors.paths import chain
from pyopt.memory.tensors.uses import Role, open_ops, role_of
from pyopt.rewrite import constant_of, scalar_of


class RematerializeDestinations(Pass, name="rematerialize-destinations"):
    """Give each op that writes to an empty or uniform tensor one of its own, made just before it."""

    def run(self, op: Op) -> None:
        context = Context(op, BufferizationOptions())
        for function in op.walk(ir.FunctionLike):
            ops = open_ops(function)
            blocks = {each.block for each in ops}
            # Last ones first: each new fill needs an empty tensor, which in turn is made again.
            for each in reversed(ops):
                for cheap in _cheap_forms(each):
                    self.statistics["remade"] += _give_to_writers(cheap, blocks, context)


def _cheap_forms(op: Op) -> list[Op]:
    """Returns the op if it is cheap. A splat gives way to a fill, which has a destination, and its empty tensor."""
    if not isinstance(op, tensor.Splat | tensor.FromElements):
        return [op] if _is_cheap(op) else []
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


def _give_to_writers(op: Op, blocks: set[Block], context: Context) -> int:
    value, count = op.results[0], 0
    for user, index in list(value.uses):
        is_own = len(value.uses) == 1 and user.block is op.block and not isinstance(op, arith.Constant)
        if user.block not in blocks or role_of(user, index, context) is not Role.WRITE:
            continue
        if not is_own:
            user.set_operand(index, _make_again(op, Builder(user.block, user, op.location)))
            count += 1
        elif op.next is not user:
            op.move_before(user)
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

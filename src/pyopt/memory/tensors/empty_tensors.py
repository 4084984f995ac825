"""What can be done with `tensor.empty` before bufferization, which would give each one a buffer of its own.

Empty tensor elimination starts a chain of updates from the place to which its result is copied:

    %e = tensor.empty()                         becomes    %e = tensor.extract_slice %t[2] [4] [1]
    %u = linalg.fill ... outs(%e)                          %u = linalg.fill ... outs(%e)
    %r = tensor.insert_slice %u into %t[2] [4] [1]         %r = tensor.insert_slice %u into %t[2] [4] [1]

Any contents may stand for those of an empty tensor, so only the shape has to be right.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple, TypeGuard

from pyopt.bufferize.one_shot.context import Context
from pyopt.bufferize.one_shot.interface import WHOLE, Access, is_tensor, value_at
from pyopt.bufferize.one_shot.options import BufferizationOptions
from pyopt.dialects import bufferization, cf, scf, tensor
from pyopt.ir import Builder, Op, ShapedType, Use, Value, ViewLike
from pyopt.ir.graph.dominance import Dominance
from pyopt.ir.traits import ExclusiveRegions
from pyopt.manager import Pass
from pyopt.memory.tensors.uses import holds_any

_MOST_STARTS = 8
"""For one tensor, so that a chain of conditionals takes linear time."""


class EliminateEmptyTensors(Pass, name="eliminate-empty-tensors"):
    """Compute a tensor that starts as `tensor.empty` in the place to which it is later copied."""

    def run(self, op: Op) -> None:
        if not holds_any(op, tensor.Empty):
            return
        chains, dominance = _Chains(op), Dominance()
        # Last ones first: once a whole has moved to its place, its parts can follow it there.
        for copy in reversed(chains.copies):
            for start in chains.starts.get(copy.source) or [
                _Start((copy.op, copy.op.operands.index(copy.source)), True)
            ]:
                self.statistics["eliminated"] += _redirect(copy, start, dominance)


class EmptyTensorToAllocTensor(Pass, name="empty-tensor-to-alloc-tensor"):
    """Turn each `tensor.empty` into `bufferization.alloc_tensor`."""

    def run(self, op: Op) -> None:
        for empty in op.walk(tensor.Empty):
            as_alloc_tensor(empty)


def as_alloc_tensor(empty: tensor.Empty) -> Op:
    allocation = Builder.before(empty).insert(bufferization.AllocTensor(empty.dynamic_sizes, empty.result.type))
    empty.replace_with(allocation.results)
    return allocation


class _Copy(NamedTuple):
    """An op that puts `source` into its destination: into all of it, or else into the slice that it names."""

    op: Op
    source: Value
    dest_index: int
    is_whole: bool


class _Start(NamedTuple):
    """The first destination in a chain of updates, and whether nothing else uses the tensors along the chain."""

    use: Use
    is_private: bool


class _Chains:
    """The copies within an op, and for each updated tensor, where its chain of destinations starts."""

    def __init__(self, root: Op) -> None:
        self.copies: list[_Copy] = []
        self.starts: dict[Value, list[_Start]] = {}
        """The result of a conditional has those of each branch."""
        context = Context(root, BufferizationOptions())
        for op in root.walk(post_order=True):
            if _lends_buffer(op):
                self.copies.append(_Copy(op, op.source, 1, is_whole=True))
            for index, access in _accesses(op, context):
                self._extend((op, index), access)
                if access.replaced_by is not None:
                    self.copies.append(_Copy(op, op.operands[access.replaced_by], index, access.part == WHOLE))

    def _extend(self, use: Use, access: Access) -> None:
        op, operand = use[0], value_at(use)
        if isinstance(op, tensor.Reshape) or any(self._origin(last) is not first for first, last in access.same_if):
            return  # the sizes may change, though the type does not
        starts = self.starts.get(operand, [_Start(use, is_private=True)])
        for value in access.same:
            if value.type is operand.type or isinstance(op, tensor.Cast):
                others = self.starts.get(value, []) if value.op and ExclusiveRegions in value.op.traits else []
                own = [_Start(start.use, start.is_private and len(value.uses) == 1) for start in starts]
                self.starts[value] = list(dict.fromkeys(others + own))[-_MOST_STARTS:]

    def _origin(self, value: Value) -> Value:
        return value_at(self.starts[value][-1].use) if value in self.starts else value


def _lends_buffer(op: Op) -> TypeGuard[bufferization.MaterializeInDestination]:
    """Whether `op` copies into a memref that no tensor stands for yet."""
    return isinstance(op, bufferization.MaterializeInDestination) and op.restrict


def _accesses(op: Op, context: Context) -> Iterator[tuple[int, Access]]:
    for index, operand in enumerate(op.operands):
        if is_tensor(operand) and (model := context.model(op)):
            yield index, model.access(op, index, context)


def _redirect(copy: _Copy, start: _Start, dominance: Dominance) -> bool:
    """Make the chain that ends in the copy's source start from the copy's destination."""
    if not isinstance(empty := value_at(start.use).op, tensor.Empty):
        return False
    op, (user, index), type = copy.op, start.use, empty.result.type
    dest = op.operands[copy.dest_index]
    needed = [dest] if copy.is_whole else op.operands[copy.dest_index :]
    if dest is empty.result or not all(dominance.is_available(value, user) for value in needed):
        return False
    if not _fits(copy, user) or not tensor.can_cast(copy.source.type, type):
        return False
    if not is_tensor(dest) and not (_lends_buffer(op) and start.is_private and _is_idle(dest, user, op, dominance)):
        return False
    # As early as may be, so that the chains which are copied into this one can see it.
    early = is_tensor(dest) and empty.block is user.block and all(dominance.is_available(v, empty) for v in needed)
    builder = Builder.before(empty if early else user)
    place = _destination_tensor(builder, copy)
    user.set_operand(index, place if place.type is type else builder.emit(tensor.Cast(place, type)))
    if not empty.result.uses:
        empty.erase()
    return True


def _fits(copy: _Copy, user: Op) -> bool:
    """Whether the destination is sure to have a place of the source's shape when `user` runs."""
    op, source, dest = copy.op, copy.source.type, copy.op.operands[copy.dest_index].type
    if not (isinstance(source, ShapedType) and isinstance(dest, ShapedType) and source.element is dest.element):
        return False
    if not (copy.is_whole or isinstance(op, tensor.SliceInsertion)):
        return False
    holder = op.parent_op
    if len(op.operands) == 2 and not source.dynamic_dims and not dest.dynamic_dims:
        return True
    # A copy that might never run says nothing about dynamic sizes and offsets.
    return _is_sure_to_reach(user, holder if isinstance(holder, scf.InParallel) else op)


def _is_sure_to_reach(start: Op, end: Op) -> bool:
    """Whether `end` runs whenever `start` does. An assertion between them may be what guards it."""
    while start.block is not end.block and (holder := start.parent_op) and ExclusiveRegions in holder.traits:
        if any(holder.walk(cf.Assert)):
            return False
        start = holder
    is_ahead = start.block is end.block and start.is_before(end)
    return start is end or (is_ahead and not any(isinstance(op, cf.Assert) for op in start.later_ops(end)))


def _is_idle(buffer: Value, user: Op, copy: Op, dominance: Dominance) -> bool:
    """Whether the buffer is idle from `user` until the copy. Bufferization does not see what ops on memrefs do."""
    return user.block is copy.block and all(
        other is copy
        or dominance.precedes(copy, other)
        or (dominance.precedes(other, user) and not isinstance(other, ViewLike))
        for other in buffer.users
    )


def _destination_tensor(builder: Builder, copy: _Copy) -> Value:
    op, type = copy.op, copy.source.type
    dest = op.operands[copy.dest_index]
    if isinstance(op, tensor.SliceInsertion):
        return builder.emit(tensor.ExtractSlice(dest, op.offsets, op.sizes, op.strides, type))
    if _lends_buffer(op):
        op.restrict = False  # only one chain may claim the buffer
        assert isinstance(type, ShapedType) and isinstance(dest.type, ShapedType)
        type = type.replace(shape=dest.type.shape)
        return builder.emit(bufferization.ToTensor(dest, type, restrict=True, writable=True))
    return dest

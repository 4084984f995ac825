"""Has loops compute what they carry in buffers that they already have, so that no trip allocates one."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt import ir
from pyopt.bufferize.interface import is_tensor
from pyopt.bufferize.models.bufferization import LOOP_INIT
from pyopt.bufferize.placement.editing import append_result
from pyopt.bufferize.saving.reuse import can_overwrite, overwrite, replace_destination
from pyopt.bufferize.saving.uses import CountedLoop, Uses, analyse_functions, destination_of, is_static
from pyopt.dialects import arith, bufferization, linalg, scf, tensor
from pyopt.ir import Block, Builder, Op, Value

_MOST_TRIED = 16
"""How many carried tensors are tried for one that is new, so that a wide loop does not take quadratic time."""


def recycle_loop_buffers(root: Op) -> int:
    """Returns how many allocations have left a loop."""
    for loop in root.walk(scf.For):
        for init, argument, value in zip(loop.inits, loop.iter_args, loop.yielded, strict=True):
            if (
                isinstance(op := value.op, tensor.InsertSlice)
                and op.dest is argument
                and len(init.uses) > 1
                and _moves_on(op, loop)
            ):
                _read_from_carried(op, init)
    count = 0
    for uses in analyse_functions(root):
        # Inner loops first: each may then work in a buffer of the loop around it.
        for op in sorted(uses.ops(), key=lambda op: (uses.end[op], -uses.start[op])):
            if isinstance(op, CountedLoop):
                count += _Loop(op, op.body_block, op.iter_args, uses).recycle()
            elif isinstance(op, scf.While) and op.condition_op.operands[1:] == op.before_block.arguments:
                count += _Loop(op, op.after_block, op.after_block.arguments, uses).recycle()
    return count


def _moves_on(part: tensor.Slice, loop: scf.For) -> bool:
    """Whether no two trips have an element of the slice in common."""
    step = arith.constant_integer(loop.step) or 1
    return any(
        offset is loop.induction_variable and isinstance(size, int) and size <= step and stride == 1
        for offset, size, stride in zip(part.offsets, part.sizes, part.strides, strict=True)
    )


def _read_from_carried(insertion: tensor.InsertSlice, init: Value) -> None:
    """No earlier trip has replaced this slice, so it is the same in the init and in the carried tensor."""
    carried, box = insertion.dest, (insertion.offsets, insertion.sizes, insertion.strides)
    reads = [
        op
        for op in insertion.block
        if isinstance(op, tensor.ExtractSlice) and op.source in (init, carried)
        if (op.offsets, op.sizes, op.strides) == box and op.result.type is insertion.source.type
    ]
    for op in reads:
        op.source = carried
        if op is not reads[0]:
            op.replace_with(reads[0].results)


class _Loop:
    """`body` gets the carried values as `arguments`, and yields the next ones."""

    def __init__(self, op: CountedLoop | scf.While, body: Block, arguments: Sequence[Value], uses: Uses) -> None:
        self._op, self._body, self._arguments, self._uses = op, body, list(arguments), uses
        self._taken: dict[Value, None] = {}
        self._new: dict[int, ir.Use] = {}
        """For each position that yields a new tensor, the one use of the empty tensor that it starts as."""
        for position, value in enumerate(body.terminator.operands):
            empty = _chain(value, body)[-1]
            is_new = isinstance(empty.op, tensor.Empty) and empty.block is body and len(empty.uses) == 1
            if is_new and empty is not value and empty not in self._taken:
                self._taken[empty] = None
                (self._new[position],) = empty.uses

    def recycle(self) -> int:
        count = len(self._new)
        for position in list(self._new):
            if self._compute_in(position, self._arguments[position]) and not self._may_write(self._op.inits[position]):
                self._copy_init(position)
        spare = [argument for argument in self._arguments if self._is_spare(argument)][:_MOST_TRIED]
        for position in list(self._new):
            if not any(self._compute_in(position, argument) for argument in spare):
                self._alternate(position)
        self._prepare_exchanges()
        return count - len(self._new)

    def _is_spare(self, argument: Value) -> bool:
        """Whether a trip only reads it."""
        contents = self._uses.contents(argument)
        is_read = not contents.writes and not contents.escapes
        return isinstance(argument.type, ir.TensorType) and is_read and argument not in self._taken

    def _compute_in(self, position: int, argument: Value) -> bool:
        """Use a carried tensor that is dead by then in place of the empty one."""
        (op, index), uses = self._new[position], self._uses
        if argument.type is not op.operands[index].type or not self._is_spare(argument):
            return False
        last_use = uses.contents(argument).last_use
        if last_use < uses.start[op] and is_static(argument):
            replace_destination(op, index, argument)
        elif (
            last_use <= uses.end[op] and isinstance(op, linalg.Structured) and can_overwrite(op, index, argument, uses)
        ):
            overwrite(op, index, argument)
        else:
            return False
        self._taken[argument] = None
        del self._new[position]
        return True

    def _alternate(self, position: int) -> None:
        """Carry a second buffer: each trip reads one and writes the other."""
        (op, index), argument, loop = self._new[position], self._arguments[position], self._op
        empty, type = op.operands[index], argument.type
        if type is not empty.type or not is_static(argument) or not self._is_spare(argument):
            return
        second = self._body.add_argument(type, empty.location)
        second.name = empty.name
        op.set_operand(index, second)
        assert empty.op is not None
        empty.op.move_before(loop)
        loop.inits = [*loop.inits, empty]
        append_result(loop, type)
        if isinstance(loop, scf.While):
            loop.condition_op.values = [*loop.condition_op.values, loop.before_block.add_argument(type, empty.location)]
        self._body.terminator.set_operands([*loop.yielded, argument])
        self._arguments.append(second)
        self._taken[argument] = None
        del self._new[position]

    def _prepare_exchanges(self) -> None:
        """Any result may end up with a buffer that changes position, so each must have been made for the loop."""
        loop, positions = self._op, {argument: position for position, argument in enumerate(self._arguments)}
        exchanged: dict[int, None] = {}
        for position, value in enumerate(loop.yielded):
            origin = positions.get(_chain(value, self._body)[-1], position)
            if is_tensor(value) and origin != position:
                exchanged |= dict.fromkeys([position, origin])
        for position in exchanged:
            if not _is_private(loop.inits[position], loop.block):
                self._copy_init(position)

    def _may_write(self, init: Value) -> bool:
        """An argument of the function is the caller's, and the program did not name it as a destination."""
        origin = self._uses.contents(init).value
        holder = origin.block.parent_op
        if origin.op is None and isinstance(holder, CountedLoop):
            return self._may_write(holder.inits[origin.index - 1])
        return self._uses.contents(init).is_temporary

    def _copy_init(self, position: int) -> None:
        op, init = self._op, self._op.inits[position]
        if isinstance(init.type, ir.TensorType):
            copy = Builder.before(op).emit(
                bufferization.AllocTensor([], init.type, copy=init, attributes={LOOP_INIT: ir.UNIT})
            )
            copy.name = init.name
            op.set_operand(op.operand_indices("inits")[position], copy)


def _chain(value: Value, block: Block) -> list[Value]:
    """The value, its destination, and so on for as long as they are computed in the block."""
    chain = [value]
    while is_tensor(value) and value.block is block and (earlier := destination_of(value)) is not None:
        chain.append(value := earlier)
    return chain


def _is_private(init: Value, block: Block) -> bool:
    chain = _chain(init, block)
    is_new = isinstance(chain[-1].op, tensor.Empty | bufferization.AllocTensor) and chain[-1].block is block
    return is_new and all(len(value.uses) == 1 and not isinstance(value.op, CountedLoop) for value in chain)

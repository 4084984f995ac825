"""Has a loop compute what it yields in a loop-carried tensor that is dead by then, so that it needs no second buffer.

    scf.for ... iter_args(%x = %init) {                    scf.for ... iter_args(%x = %init) {
      %y = linalg.matmul ins(%x, %w) ...                     %y = linalg.matmul ins(%x, %w) ...
      %e = tensor.empty()                       becomes
      %z = linalg.transpose ins(%y) outs(%e)                 %z = linalg.transpose ins(%y) outs(%x)
      scf.yield %z                                           scf.yield %z

Any contents may stand for those of an empty tensor. The loop now writes to its init, so an init that is the caller's is
copied once, before the loop.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from pyopt import ir
from pyopt.analysis import ValueBounds, get_analysis
from pyopt.bufferize.models.bufferization import LOOP_INIT
from pyopt.bufferize.models.scf import body_and_test, handed_on
from pyopt.bufferize.one_shot.interface import is_tensor, value_at
from pyopt.dialects import arith, bufferization, linalg, scf, tensor
from pyopt.ir import Block, Builder, CountedLoop, Op, Use, Value
from pyopt.manager import Pass
from pyopt.memory.tensors.inits import read_from_carried
from pyopt.memory.tensors.paths import ComputationPath, chain, paths
from pyopt.memory.tensors.reuse import can_overwrite, overwrite, replace_destination
from pyopt.memory.tensors.uses import ModuleUses, Uses, holds_any, is_static, yields_of

_MOST_TRIED = 16
"""How many carried tensors are tried for one that is new, so that a wide loop does not take quadratic time."""


class RecycleLoopBuffers(Pass, name="recycle-loop-buffers"):
    """Compute what a loop carries in the buffer of a carried tensor that is dead by then."""

    def run(self, op: Op) -> None:
        if not holds_any(op, CountedLoop, scf.While):
            return
        bounds = ValueBounds()
        for counted in op.walk(scf.For):
            read_from_carried(counted, bounds)
        for uses in get_analysis(ModuleUses, op):
            # Inner loops first: each may then work in a buffer of the loop around it.
            for loop in uses.ops_inside_out():
                if isinstance(loop, CountedLoop):
                    self.statistics["recycled"] += _Loop(loop, loop.body_block, loop.iter_args, uses).recycle()
                elif isinstance(loop, scf.While) and (halves := body_and_test(loop)):
                    self.statistics["recycled"] += _Loop(loop, halves[0], halves[0].arguments, uses).recycle()


class _Loop:
    """`body` gets the carried values as `arguments`, and yields the next ones."""

    def __init__(self, op: CountedLoop | scf.While, body: Block, arguments: Sequence[Value], uses: Uses) -> None:
        self._op, self._body, self._arguments, self._uses = op, body, list(arguments), uses
        self._taken: dict[Value, None] = {}
        """The arguments that have been made destinations."""
        self._origins: dict[int, Value] = {}
        """For each position that has been given one of them, which."""
        claimed: dict[Value, None] = {}
        self._paths = {
            position: found
            for position, end in enumerate(handed_on(body))
            if is_tensor(value_at(end)) and (found := paths([end], claimed))
        }
        self._swapped = self._find_swaps()

    def recycle(self) -> int:
        for position in self._paths:
            is_own = self._compute_in(position, self._arguments[position])
            if is_own and not self._may_write(self._op.inits[position]):
                self._copy_init(position)
        spare = [argument for argument in self._arguments if self._is_spare(argument)][:_MOST_TRIED]
        for position, found in self._paths.items():
            if not all(path.start for path in found):
                continue
            for argument in spare:
                if position in self._origins or self._compute_in(position, argument):
                    break
        self._prepare_exchanges()
        return len(self._origins)

    def _is_spare(self, argument: Value) -> bool:
        """Whether an iteration only reads the argument."""
        contents = self._uses.contents(argument)
        is_read = not contents.writes and not contents.escapes
        return isinstance(argument.type, ir.TensorType) and is_read and argument not in self._taken

    def _compute_in(self, position: int, argument: Value) -> bool:
        """End every path in a carried tensor that is dead by then. If some do already, the others may be copied."""
        others = [path for path in self._paths[position] if path.first is not argument]
        if not others or argument in self._taken or argument.type is not self._arguments[position].type:
            return False
        # A tensor from outside its branch is better copied on its own path than at the end of every iteration.
        may_copy = len(others) < len(self._paths[position]) and not all(map(self._is_made_on, others))
        may_copy = may_copy and position not in self._swapped
        steps = [self._way_into(argument, path, may_copy) for path in others]
        if not all(steps):
            return False
        for step in filter(None, steps):
            step()
        self._taken[argument] = None
        self._origins[position] = argument
        return True

    def _is_made_on(self, path: ComputationPath) -> bool:
        contents = self._uses.contents(path.first)
        return contents.is_temporary and contents.block is path.end[0].block

    def _way_into(self, argument: Value, path: ComputationPath, may_copy: bool) -> Callable[[], None] | None:
        """Returns the change that makes the path end in the argument's buffer, if there is one."""
        uses, terminator = self._uses, path.end[0]
        contents = uses.along(argument, terminator)
        if contents.writes or contents.last_use >= uses.start[terminator]:
            return None
        if path.start:
            op, index = path.start
            if contents.last_use < uses.start[op] and self._have_one_shape(path.first, argument):
                return partial(replace_destination, op, index, argument)
            is_last = contents.last_use <= uses.end[op]
            if is_last and isinstance(op, linalg.Structured) and can_overwrite(op, index, argument, uses):
                return partial(overwrite, op, index, argument)
        return partial(_copy_into, argument, path.end) if may_copy and is_static(argument) else None

    def _have_one_shape(self, a: Value, b: Value) -> bool:
        return all(map(self._uses.bounds.are_equal, ir.LinearForm.shape(a), ir.LinearForm.shape(b)))

    def _prepare_exchanges(self) -> None:
        """Any result may end up with a buffer that changes position, so each must have been made for the loop."""
        loop, positions = self._op, {argument: position for position, argument in enumerate(self._arguments)}
        moves = [(position, positions[origin]) for position, origin in self._origins.items()]
        for position in sorted(self._swapped.union(*(move for move in moves if move[0] != move[1]))):
            if not _is_private(loop.inits[position], loop.block):
                self._copy_init(position)

    def _find_swaps(self) -> set[int]:
        """Returns the positions that may yield the tensor of another, which does not keep it; and those others."""
        ends = list(map(value_at, handed_on(self._body)))
        given_up = {
            argument: position
            for position, argument in enumerate(self._arguments)
            if is_tensor(argument) and chain(ends[position], self._body)[-1] is not argument
        }
        swapped: set[int] = set()
        for position in given_up.values():
            if others := {given_up.get(source, position) for source in self._chosen_among(ends[position])} - {position}:
                swapped |= {position, *others}
        return swapped

    def _chosen_among(self, end: Value) -> list[Value]:
        """Returns the first few tensors in whose buffers branches and selections may leave a yielded tensor."""
        found = [end]
        for value in found:
            if (op := value.op) and self._op.contains(op) and len(found) < _MOST_TRIED:
                first = chain(value, value.block)[-1]
                options = op.operands[1:] if isinstance(op, arith.Select) else map(value_at, yields_of(value))
                found += options if first is value else [first]
        return found

    def _may_write(self, init: Value) -> bool:
        """An argument of the function is the caller's, and the program did not name it as a destination."""
        origin = self._uses.contents(init).value
        holder = origin.block.parent_op
        if origin.op is None and isinstance(holder, CountedLoop):
            return self._may_write(holder.inits[origin.index - 1])
        if origin.op is None and isinstance(holder, scf.While) and body_and_test(holder):
            return self._may_write(holder.inits[origin.index])
        return self._uses.contents(init).is_temporary

    def _copy_init(self, position: int) -> None:
        op, init = self._op, self._op.inits[position]
        if isinstance(init.type, ir.TensorType):
            copy = Builder.before(op).emit(
                bufferization.AllocTensor([], init.type, copy=init, attributes={LOOP_INIT: ir.UNIT})
            )
            copy.name = init.name
            op.set_operand(op.operand_indices("inits")[position], copy)


def _copy_into(whole: Value, end: Use) -> None:
    assert isinstance(whole.type, ir.TensorType)
    shape = whole.type.static_shape
    insertion = tensor.InsertSlice(value_at(end), whole, [0] * len(shape), shape, [1] * len(shape))
    end[0].set_operand(end[1], Builder.before(end[0]).emit(insertion))


def _is_private(init: Value, block: Block) -> bool:
    values = chain(init, block)
    is_new = isinstance(values[-1].op, tensor.Empty | bufferization.AllocTensor) and values[-1].block is block
    return is_new and all(len(value.uses) == 1 and not isinstance(value.op, ir.RegionBranch) for value in values)

"""How the tensors of a function are used, and when: an estimate of what bufferization will make of them."""

from __future__ import annotations

import enum
import math
from bisect import bisect_right, insort
from collections.abc import Container, Iterator
from copy import copy

from pyopt import ir
from pyopt.analysis.call_graph import CallGraph
from pyopt.bufferize.one_shot.context import Context
from pyopt.bufferize.one_shot.interface import is_tensor, tensors, value_at
from pyopt.bufferize.one_shot.options import BufferizationOptions
from pyopt.dialects import bufferization, cf, func, scf, tensor
from pyopt.ir import Block, CountedLoop, Effect, Op, Use, Value
from pyopt.ir.traits import ExclusiveRegions, Terminator

VIEWS = (tensor.ExtractSlice, tensor.Cast, tensor.CollapseShape, tensor.ExpandShape)
_NEW = (tensor.Empty, tensor.Pad, tensor.Concat, tensor.Splat, tensor.Generate, tensor.FromElements)
_NAMES_A_BUFFER = (bufferization.MaterializeInDestination, bufferization.ToBuffer, bufferization.DeallocTensor)
_TYPICAL_SIZE = 64
"""Stands for a dynamic size, or the bytes of an unknown element, where sizes are compared."""
_MOST_USES = 32
"""The uses of a tensor that has more are not told apart by branch, which would take quadratic time."""


class Role(enum.Enum):
    """What an op does with a tensor operand."""

    READ = enum.auto()
    VIEW = enum.auto()
    UPDATE = enum.auto()
    OVERWRITE = enum.auto()
    """It writes, and needs nothing of the old contents."""
    ESCAPE = enum.auto()
    """It hands the tensor on to where its uses are not followed."""


class Contents:
    """A tensor that is no view, together with its views."""

    def __init__(self, value: Value) -> None:
        self.value, self.block = value, value.block
        self.uses: list[Use] = []
        """Those of the tensor and of its views, in order, but for the ones that only make a view."""
        self.writes: list[int] = []
        """The positions at which its buffer may be written."""
        self.exits: list[int] = []
        """Those at which it escapes."""
        self.last_use = -1.0
        """Infinite if it escapes, or is used in another block of its region."""
        self.is_temporary = False
        """Whether its buffer is one that the function allocates."""

    @property
    def escapes(self) -> bool:
        return self.last_use == math.inf


class Uses:
    """Ops are numbered in the order of the text. A pass that adds ops says where they are, with `stands_for`."""

    def __init__(self, function: ir.FunctionLike, made_by_calls: Container[Value] = ()) -> None:
        self.function = function
        self.blocks: list[Block] = []
        """Those that run their ops in order and may be given new ones: not payloads, masks or unknown regions."""
        self.start: dict[Op, int] = {}
        self.end: dict[Op, int] = {}
        self._made_by_calls = made_by_calls
        self._context = Context(function, BufferizationOptions())
        self._contents: dict[Value, Contents] = {}
        self._barriers: list[int] = []
        self._spans: dict[Block, range] = {}
        self._count = 0
        used: list[Use] = []
        self._number(function, used, is_open=True)
        for use in used:
            self._add_use(use)

    def ops(self) -> list[Op]:
        """Those of `blocks`, in the order of the text."""
        return sorted((op for block in self.blocks for op in block), key=self.start.__getitem__)

    def ops_inside_out(self) -> list[Op]:
        """The same, but with each op after those that it holds."""
        return sorted(self.ops(), key=lambda op: (self.end[op], -self.start[op]))

    def role(self, op: Op, index: int) -> Role:
        if isinstance(op, VIEWS):
            return Role.VIEW
        model = self._context.model(op)
        if model is None or Terminator in op.traits or isinstance(op, _NAMES_A_BUFFER):
            return Role.ESCAPE
        access = model.access(op, index, self._context)
        if access.writes:
            return Role.OVERWRITE if access.reads is False else Role.UPDATE
        return Role.ESCAPE if access.aliases else Role.READ

    def contents(self, value: Value) -> Contents:
        views = []
        while value not in self._contents and isinstance(value.op, VIEWS):
            views.append(value)
            value = value.op.operands[0]
            if len(views) > self._count:  # in a block that is never reached, an op may use its own result
                break
        if value not in self._contents:
            self._contents[value] = Contents(value)
        self._contents.update(dict.fromkeys(views, self._contents[value]))
        return self._contents[value]

    def along(self, value: Value, op: Op) -> Contents:
        """The contents without the uses in other branches than that of `op`, if no loop repeats `op` for them."""
        whole, block = self.contents(value), op.block
        if block is whole.block or len(whole.uses) > _MOST_USES:
            return whole
        positions = {self.start[user] for user, _ in whole.uses}
        while block is not whole.block:
            if not is_choice(holder := block.region.op):
                return whole
            positions = {
                p for p in positions if p in self._spans[block] or not self.start[holder] < p <= self.end[holder]
            }
            block = holder.block
        part = copy(whole)
        part.uses = [use for use in whole.uses if self.start[use[0]] in positions]
        part.writes = [position for position in whole.writes if position in positions]
        part.last_use = max(positions, default=-1) if positions.isdisjoint(whole.exits) else math.inf
        return part

    def dies_at(self, value: Value, op: Op) -> bool:
        """Whether the tensor is made in the block of `op`, is never written, and is not needed after `op`."""
        contents = self.contents(value)
        return contents.block is op.block and not contents.writes and contents.last_use <= self.end[op]

    def is_stable(self, value: Value, after: int, until: int) -> bool:
        """Whether a read of the tensor can be put off from one position to another, without forcing a copy."""
        return not any(_has_between(each, after, until) for each in (self._barriers, self.contents(value).writes))

    def lies_in_temporary(self, result: Value) -> bool:
        """Whether it has the buffer of another tensor, and all that may be that one are temporaries."""
        sources = sources_of(result)
        return bool(sources) and all(self.contents(source).is_temporary for source in sources)

    def returns_new(self, slot: int) -> bool:
        """Whether this result of the function is always a temporary that nothing else keeps."""
        returns = [block.terminator for block in self.function.regions[0] if not block.successors]
        if not all(isinstance(op, func.Return) for op in returns):
            return False
        found = [(op, self.contents(op.operands[slot])) for op in returns]
        return all(contents.is_temporary and contents.exits == [self.start[op]] for op, contents in found)

    def stands_for(self, new: Op, old: Op) -> None:
        """Record that `new` has the place of `old`."""
        self.start[new], self.end[new] = self.start[old], self.end[old]

    def _number(self, holder: Op, used: list[Use], is_open: bool) -> None:
        for region in holder.regions:
            reached = None if region.first is None or region.has_one_block else ir.DominatorTree(region)
            for block in region:
                is_live = is_open and (reached is None or reached.is_reachable(block))
                self.blocks += [block] * is_live
                first = self._count + 1
                for op in block:
                    self.start[op] = self._count = self._count + 1
                    used += [(op, index) for index, operand in enumerate(op.operands) if is_tensor(operand)]
                    if _is_barrier(op):
                        self._barriers.append(self._count)
                    if op.regions:
                        self._number(op, used, is_live and isinstance(op, ir.RegionBranch | scf.Forall))
                    self.end[op] = self._count
                    for result in tensors(op.results):
                        if not isinstance(op, VIEWS):
                            is_new = _allocates(op) or result in self._made_by_calls
                            self.contents(result).is_temporary = is_new or self.lies_in_temporary(result)
                self._spans[block] = range(first, self._count + 1)

    def _add_use(self, use: Use) -> None:
        op, index = use
        role, contents = self.role(op, index), self.contents(op.operands[index])
        if role is Role.VIEW:
            return
        contents.uses.append(use)
        if role in (Role.UPDATE, Role.OVERWRITE):
            insort(contents.writes, self.start[op])
        peer = ancestor_in_block(contents.block, op)
        if peer is None or role is Role.ESCAPE:
            contents.exits.append(self.start[op])
            contents.last_use = math.inf
        else:
            contents.last_use = max(contents.last_use, self.end[peer])


def analyse_functions(root: Op) -> Iterator[Uses]:
    """Callees come first, so that a caller knows which results are its own."""
    functions = [function for function in root.walk(ir.FunctionLike) if function.regions[0].first is not None]
    if len(functions) == 1:
        yield Uses(functions[0])
        return
    calls, made = CallGraph(root), set[Value]()
    for function in dict.fromkeys([*calls.bottom_up(), *functions]):
        uses = Uses(function, made)
        new = [slot for slot in range(len(function.signature.results)) if uses.returns_new(slot)]
        made.update(call.results[slot] for call in calls.calls_to(function) for slot in new)
        yield uses


def ancestor_in_block(block: Block, op: Op) -> Op | None:
    """The op of `block` that is `op`, or holds it."""
    return op if op.parent is block else next((outer for outer in op.ancestors() if outer.parent is block), None)


def destination_of(value: Value) -> Value | None:
    """The operand in whose buffer the value is computed, if it has one."""
    op = value.op
    if isinstance(op, CountedLoop):
        return op.inits[value.index]
    if isinstance(op, scf.While) and value.index < len(op.inits) and op.inits[value.index].type is value.type:
        return op.inits[value.index]
    if isinstance(op, ir.DestinationStyle):
        return tensors(op.operands[index] for index in op.destination_indices)[value.index]
    return None


def is_choice(op: Op) -> bool:
    """Whether it runs one of its regions once, as `scf.if` does."""
    return ExclusiveRegions in op.traits and all(region.has_one_block or region.empty for region in op.regions)


def yields_of(value: Value) -> list[Use]:
    """Where each branch hands it on, if it is the result of a choice."""
    op = value.op
    return [(region.entry.terminator, value.index) for region in op.regions] if op and is_choice(op) else []


def sources_of(value: Value) -> list[Value]:
    """The tensors whose buffer the value takes over: its destination, or what its branches give."""
    dest = destination_of(value)
    return [dest] if dest is not None else [value_at(use) for use in yields_of(value)]


def is_unit_reshape(op: Op | None) -> bool:
    """Whether it only adds or removes dimensions of size 1."""
    if not isinstance(op, tensor.CollapseShape | tensor.ExpandShape):
        return False
    before, after = ([size for size in value.type.shape if size != 1] for value in (op.source, op.result))
    return before == after


def is_static(value: Value) -> bool:
    return isinstance(value.type, ir.TensorType) and not value.type.dynamic_dims


def erase_with_sources(op: Op) -> None:
    """Erase an op, and the empty tensors that only it used."""
    operands = op.operands
    op.erase()
    for value in operands:
        if isinstance(value.op, tensor.Empty) and not value.uses:
            value.op.erase()


def weight(value: Value) -> int:
    """The bytes of a tensor, or a guess at them."""
    type = value.type
    if not isinstance(type, ir.TensorType):
        return 0
    count = math.prod(_TYPICAL_SIZE if size is None else size for size in type.shape)
    return count * (ir.byte_size(type.element) or _TYPICAL_SIZE)


def _allocates(op: Op) -> bool:
    """In the default memory space, as an empty tensor does."""
    return isinstance(op, _NEW) or (isinstance(op, bufferization.AllocTensor) and op.memory_space is None)


def _is_barrier(op: Op) -> bool:
    """Whether the op may change the buffer of a tensor that it does not name as a destination."""
    if isinstance(op, cf.Assert | tensor.ParallelInsertSlice | scf.InParallel):
        return False
    changes = any(effect is not Effect.READ and effect is not Effect.ALLOCATE for effect, _ in op.effects())
    return changes or isinstance(op, _NAMES_A_BUFFER)


def _has_between(positions: list[int], after: int, until: int) -> bool:
    return bisect_right(positions, after) < bisect_right(positions, until)

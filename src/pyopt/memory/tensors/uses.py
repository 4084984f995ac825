"""The liveness of tensors, and what each op does with them: an estimate of what bufferization will make of a function.

A tensor and its views will share a buffer, so their uses are listed together, as the `Contents` of the tensor:

    1  %e = tensor.empty()                          %e is a temporary. It is written at 2, and dies there.
    2  %t = linalg.fill ... outs(%e)                %t is a temporary too, since it lies in the buffer of %e.
    3  %s = tensor.extract_slice %t ...             %s is a view, with the contents of %t.
    4  %x = tensor.extract %s[%i]                   They are read at 4 and 5, never written, and die at 5.
    5  %u = linalg.exp ins(%t) outs(%argument)      %u is no temporary, and it escapes.
    6  return %u

The passes that save memory choose their rewrites by this estimate. One-Shot Bufferize checks every write afterwards.
"""

from __future__ import annotations

import enum
import math
from bisect import bisect_right, insort
from collections.abc import Container, Sequence
from copy import copy
from functools import lru_cache

from pyopt import ir
from pyopt.analysis import CallGraph, Liveness, LiveRange, Numbering, ValueBounds, get_analysis
from pyopt.bufferize.one_shot.context import Context
from pyopt.bufferize.one_shot.destination import tied_operand
from pyopt.bufferize.one_shot.interface import is_tensor, tensors, value_at
from pyopt.bufferize.one_shot.options import BufferizationOptions
from pyopt.dialects import bufferization, cf, func, linalg, scf, tensor
from pyopt.ir import CountedLoop, Effect, Op, Use, Value
from pyopt.ir.traits import ExclusiveRegions, Pure, Terminator

VIEWS = (tensor.ExtractSlice, tensor.Cast, tensor.CollapseShape, tensor.ExpandShape)
_NEW = (tensor.Empty, tensor.Pad, tensor.Concat, tensor.Splat, tensor.Generate, tensor.FromElements)
_NAMES_A_BUFFER = (bufferization.MaterializeInDestination, bufferization.ToBuffer, bufferization.DeallocTensor)
_NO_BARRIERS = (cf.Assert, tensor.ParallelInsertSlice, scf.InParallel)
_TYPICAL_SIZE = 64
"""Stands for a dynamic size, or the bytes of an unknown element, where sizes are compared."""
_MOST_USES = 32
"""The uses of a tensor that has more are not told apart by branch, which would take quadratic time."""


class Role(enum.Enum):
    """What an op does with a tensor operand."""

    READ = enum.auto()
    VIEW = enum.auto()
    WRITE = enum.auto()
    ESCAPE = enum.auto()
    """It hands the tensor on to where its uses are not followed."""


def role_of(op: Op, index: int, context: Context) -> Role:
    """Sums up what the op's bufferization model says of a tensor operand."""
    if isinstance(op, linalg.Structured):
        return Role.WRITE if index in op.destination_indices else Role.READ
    if isinstance(op, VIEWS):
        return Role.VIEW
    model = context.model(op)
    if model is None or Terminator in op.traits or isinstance(op, _NAMES_A_BUFFER):
        return Role.ESCAPE
    access = model.access(op, index, context)
    if access.writes:
        return Role.WRITE
    return Role.ESCAPE if access.aliases else Role.READ


class Contents:
    """A tensor that is no view, together with its views."""

    def __init__(self, value: Value) -> None:
        self.value, self.block = value, value.block
        self.uses: list[Use] = []
        """The uses of the tensor and of its views, in order, but for the ones that only make a view."""
        self.writes: list[int] = []
        """The positions at which its buffer may be written."""
        self.exits: list[int] = []
        """The positions at which it escapes."""
        self.last_use = -1.0
        """Infinite if it escapes, or is used in another block of its region."""
        self.is_temporary = False
        """Whether its buffer is one that the function allocates."""

    @property
    def escapes(self) -> bool:
        return self.last_use == math.inf


class Uses(Liveness):
    """The contents of the tensors of one function. A pass that adds ops says where they are, with `stands_for`."""

    def __init__(self, function: ir.FunctionLike, context: Context, made_by_calls: Container[Value]) -> None:
        super().__init__(function, Numbering(function, context.members))
        self.function = function
        self.start, self.end = self.numbering.start, self.numbering.end
        self.bounds = ValueBounds()
        self._context = context
        self._contents: dict[Value, Contents] = {}
        self._barriers: list[int] = []
        """The positions of the ops that may change the buffer of a tensor which they do not name as a destination."""
        for op in self.numbering.ops[1:]:
            if isinstance(op, linalg.Structured):
                self._add_structured(op)
            elif not isinstance(op, VIEWS):
                self._add_other(op)
        for op in self.numbering.post_order:
            if op.results and not isinstance(op, VIEWS):
                self._find_temporaries(op, made_by_calls)
        for contents in self._contents.values():
            if contents.uses:
                contents.last_use = math.inf if contents.exits else self.last_use(contents.value)

    def users(self, value: Value) -> Sequence[Op]:
        return [user for user, _ in self.contents(value).uses]

    def ops(self) -> list[Op]:
        """Returns the `open_ops` of the function, but for scalar code."""
        return sorted(filter(self.start.__contains__, open_ops(self.function)), key=self.start.__getitem__)

    def ops_inside_out(self) -> list[Op]:
        """Returns `ops`, with each op after those that it holds."""
        return sorted(self.ops(), key=self.end.__getitem__)

    def role(self, op: Op, index: int) -> Role:
        return role_of(op, index, self._context)

    def overwrites(self, op: Op, index: int) -> bool:
        """Whether the op writes to the operand, and needs nothing of its old contents."""
        model = self._context.model(op) if self.role(op, index) is Role.WRITE else None
        return model is not None and model.access(op, index, self._context).reads is False

    def contents(self, value: Value) -> Contents:
        if contents := self._contents.get(value):
            return contents
        views: dict[Value, None] = {}
        # In a block that is never reached, a view may be of itself.
        while isinstance(value.op, VIEWS) and value not in self._contents and value not in views:
            views[value] = None
            value = value.op.operands[0]
        contents = self._contents[value] = self._contents.get(value) or Contents(value)
        for view in views:
            self._contents[view] = contents
        return contents

    def along(self, value: Value, op: Op) -> Contents:
        """Returns the contents less their uses in other branches than that of `op`, unless a loop repeats `op`."""
        whole, block = self.contents(value), op.block
        if block is whole.block or len(whole.uses) > _MOST_USES:
            return whole
        positions = {self.start[user] for user, _ in whole.uses}
        while block is not whole.block:
            if not is_choice(holder := block.region.op):
                return whole
            in_holder = {at for at in positions if self.start[holder] < at <= self.end[holder]}
            positions -= {at for at in in_holder if not self.numbering.encloses(block, at)}
            block = holder.block
        part = copy(whole)
        part.uses = [use for use in whole.uses if self.start[use[0]] in positions]
        part.writes = [position for position in whole.writes if position in positions]
        part.last_use = max(positions, default=-1) if positions.isdisjoint(whole.exits) else math.inf
        return part

    def is_stable(self, value: Value, after: int, until: int) -> bool:
        """Whether a read of the tensor can be put off from one position to another, without forcing a copy."""
        return not (
            _has_between(self._barriers, after, until) or _has_between(self.contents(value).writes, after, until)
        )

    def live_ranges(self) -> list[LiveRange]:
        """Returns the live ranges of the temporaries. A pad or concat is expected to take over its pieces' memory."""
        ranges = []
        for op in self.ops():
            for result in tensors(op.results):
                contents = self.contents(result)
                if contents.value is result and contents.is_temporary and contents.uses:
                    takes_over = sources_of(result) or isinstance(op, tensor.Pad | tensor.Concat)
                    start = self.end[op] + 1 if takes_over else self.start[op]
                    end = int(min(contents.last_use, self.end[self.function])) + 1
                    ranges.append(LiveRange(start, end, weight(result)))
        return ranges

    def returns_new(self, slot: int) -> bool:
        """Whether this result of the function is always a temporary that nothing else keeps."""
        returns = [block.terminator for block in self.function.regions[0] if not block.successors]
        if not all(isinstance(op, func.Return) and is_tensor(op.operands[slot]) for op in returns):
            return False
        found = [(op, self.contents(op.operands[slot])) for op in returns]
        return all(contents.is_temporary and contents.exits == [self.start[op]] for op, contents in found)

    def stands_for(self, new: Op, old: Op) -> None:
        """Record that `new` has the place of `old`."""
        self.start[new], self.end[new] = self.start[old], self.end[old]

    def add_write(self, op: Op, index: int) -> None:
        """Record that a tensor which the op reads has become its destination too."""
        contents = self.contents(op.operands[index])
        insort(contents.uses, (op, index), key=lambda use: (self.start[use[0]], use[1]))
        insort(contents.writes, self.start[op])

    def _add_structured(self, op: linalg.Structured) -> None:
        """Does what `_add_other` would, in far less time: most ops are structured."""
        outputs = op.destination_indices
        if len(op.results) < len(outputs):
            self._barriers.append(self.start[op])
        for index, type in enumerate(op.operand_types):
            if isinstance(type, ir.TensorType):
                contents = self.contents(op.operands[index])
                contents.uses.append((op, index))
                if index in outputs:
                    contents.writes.append(self.start[op])

    def _add_other(self, op: Op) -> None:
        if Pure not in op.traits and _is_barrier(op):
            self._barriers.append(self.start[op])
        for index, operand in enumerate(op.operands):
            if is_tensor(operand):
                contents, role = self.contents(operand), self.role(op, index)
                contents.uses.append((op, index))
                if role is Role.WRITE:
                    contents.writes.append(self.start[op])
                elif role is Role.ESCAPE:
                    contents.exits.append(self.start[op])

    def _find_temporaries(self, op: Op, made_by_calls: Container[Value]) -> None:
        allocates = _allocates(op)
        for result in op.results:
            if allocates or result in made_by_calls:
                self.contents(result).is_temporary = True
            elif is_tensor(result) and (sources := sources_of(result)):
                self.inherit(result, sources)

    def inherit(self, result: Value, sources: Sequence[Value]) -> None:
        """Record that the result takes over the buffer of one of the sources."""
        self.contents(result).is_temporary = all(self.contents(source).is_temporary for source in sources)


class ModuleUses(list[Uses]):
    """The `Uses` of each function within `root`. Callees come first, so that a caller knows which results are new."""

    def __init__(self, root: Op) -> None:
        context, made = Context(root, BufferizationOptions()), set[Value]()
        calls = get_analysis(CallGraph, root)
        for function in calls.bottom_up():
            self.append(uses := Uses(function, context, made))
            for slot in range(len(function.signature.results)):
                if calls.calls_to(function) and uses.returns_new(slot):
                    made.update(call.results[slot] for call in calls.calls_to(function))


def analyse_functions(root: Op, *wanted: type[Op]) -> Sequence[Uses]:
    """Returns the cached `ModuleUses`; or none at all, if `root` holds no op of the classes that the pass wants."""
    return get_analysis(ModuleUses, root) if holds_any(root, *wanted) else ()


def holds_any(root: Op, *wanted: type[Op]) -> bool:
    """Whether `root` holds an op of one of these classes. Passes that edit nothing share one walk."""
    return any(issubclass(kind, wanted) for kind in get_analysis(_op_classes, root))


def _op_classes(root: Op) -> set[type[Op]]:
    return set(map(type, root.walk()))


def open_ops(holder: Op) -> list[Op]:
    """Returns, in pre-order, the ops that run in order and may have new ones put between them.

    That leaves out payloads, masks, unknown regions and unreachable blocks.
    """
    ops: list[Op] = []
    for region in holder.regions:
        for block in ir.reverse_post_order(region):
            for op in block:
                ops.append(op)
                if isinstance(op, (ir.RegionBranch, scf.Forall)):
                    ops += open_ops(op)
    return ops


def destination_of(value: Value) -> Value | None:
    """Returns the operand in whose buffer the value is computed, if it has one."""
    op = value.op
    if isinstance(op, ir.DestinationStyle):
        return tied_operand(op, value)
    if isinstance(op, CountedLoop):
        return op.inits[value.index]
    if isinstance(op, scf.While) and value.index < len(op.inits) and op.inits[value.index].type is value.type:
        return op.inits[value.index]
    return None


def is_choice(op: Op) -> bool:
    """Whether the op runs one of its regions once, as `scf.if` does."""
    return ExclusiveRegions in op.traits and all(region.has_one_block or region.empty for region in op.regions)


def yields_of(value: Value) -> list[Use]:
    """Returns the operands by which the branches of a choice yield the value; none for another op."""
    op = value.op
    return [(region.entry.terminator, value.index) for region in op.regions] if op and is_choice(op) else []


def sources_of(value: Value) -> list[Value]:
    """Returns the tensors whose buffer the value takes over: its destination, or what its branches give."""
    dest = destination_of(value)
    return [dest] if dest is not None else [value_at(use) for use in yields_of(value)]


def is_unit_reshape(op: Op | None) -> bool:
    """Whether the op only adds or removes dimensions of size 1."""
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
    """Returns the bytes of a tensor, or a guess at them."""
    return _bytes_of(value.type) if isinstance(value.type, ir.TensorType) else 0


@lru_cache(maxsize=1024)
def _bytes_of(type: ir.TensorType) -> int:
    count = math.prod(_TYPICAL_SIZE if size is None else size for size in type.shape)
    return count * (ir.byte_size(type.element) or _TYPICAL_SIZE)


def _allocates(op: Op) -> bool:
    """Whether the op gets a new buffer in the default memory space, as an empty tensor does."""
    return isinstance(op, _NEW) or (isinstance(op, bufferization.AllocTensor) and op.memory_space is None)


def _is_barrier(op: Op) -> bool:
    if isinstance(op, _NO_BARRIERS):
        return False
    changes = any(effect is not Effect.READ and effect is not Effect.ALLOCATE for effect, _ in op.effects())
    return changes or isinstance(op, _NAMES_A_BUFFER)


def _has_between(positions: list[int], after: int, until: int) -> bool:
    return bisect_right(positions, after) < bisect_right(positions, until)

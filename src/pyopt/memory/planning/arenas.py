"""Packs the temporaries of each function into one buffer for each memory space."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from pyopt import ir
from pyopt.analysis.call_graph import CallGraph
from pyopt.analysis.liveness import peak
from pyopt.analysis.numbering import Numbering
from pyopt.dialects import arith, func, memref
from pyopt.ir import Attribute, Builder, Error, FunctionLike, MemRefType, Op, Value
from pyopt.ir.diagnostics import Diagnostic, counted
from pyopt.ir.graph.dominance import ancestor_in
from pyopt.ir.traits import ParallelLoop
from pyopt.manager import Pass, option
from pyopt.memory.planning.offsets import Request, extent, pack
from pyopt.rewrite.signatures import append_arguments, replace_call

ARENA = "pyopt.arena"
"""Marks an argument that is an arena. Its value is the alignment that the caller must give."""
_MOST_NOTES = 5


class PlanMemory(Pass, name="plan-memory"):
    """Pack the static temporaries of each function into one arena for each memory space. Run it after deallocation."""

    alignment: int = option(default=0, help="Align every buffer to this many bytes; 0 for what its allocation asks.")
    arena_argument: bool = option(default=False, help="Take each arena as an argument, rather than allocate it.")
    capacity: int = option(default=0, help="If not 0, fail if an arena needs more than this many bytes.")

    def run(self, op: Op) -> None:
        if self.alignment < 0 or self.alignment.bit_count() > 1:
            raise Error(f"the option 'alignment' takes 0 or a power of two, not {self.alignment}")
        if self.capacity < 0:
            raise Error(f"the option 'capacity' takes a number of bytes, not {self.capacity}")
        capacity = self.capacity or None
        for plan in plan_memory(op, alignment=self.alignment, capacity=capacity, as_argument=self.arena_argument):
            self.statistics.update({"buffers": len(plan.temporaries), "bytes": plan.size, "bound": plan.lower_bound})


class Temporary(NamedTuple):
    alloc: memref.Alloc
    free: Op
    request: Request


class Plan:
    """Where the temporaries of one function and one memory space lie."""

    def __init__(self, function: FunctionLike, space: Attribute | None, temporaries: list[Temporary]) -> None:
        self.function = function
        self.temporaries = temporaries
        requests = [temporary.request for temporary in temporaries]
        self.offsets = pack(requests)
        self.size = extent(requests, self.offsets)
        self.lower_bound, self._busiest = peak(requests)
        self.alignment = max(request.alignment for request in requests)
        self.type = MemRefType((self.size,), ir.I8, space=space)

    def __str__(self) -> str:
        space = "" if self.type.space is None else f" in memory space {self.type.space}"
        return (
            f"the arena of @{self.function.sym_name}{space} takes {self.size} bytes for "
            f"{counted(len(self.temporaries), 'buffer')}; at most {self.lower_bound} are alive at once"
        )

    def check(self, capacity: int) -> None:
        if self.size <= capacity:
            return
        error = ir.Error(f"the capacity of {capacity} bytes is too small: {self}", self.function.location)
        alive = (each for each in self.temporaries if each.request.start <= self._busiest < each.request.end)
        for alloc, _, request in sorted(alive, key=lambda each: -each.request.size)[:_MOST_NOTES]:
            error.note(f"{request.size} bytes for {alloc.result.type} are alive at the peak", alloc.location)
        raise error

    def allocate(self, first: Op, last: list[Op]) -> Value:
        """An arena that lives from before one op until before any of the others."""
        arena = Builder.before(first).emit(memref.Alloc([], self.type, alignment=self.alignment))
        for op in last:
            Builder.before(op).insert(memref.Dealloc(arena))
        return arena

    def move_into(self, arena: Value) -> None:
        arena.name = "arena"
        for (alloc, free, _), offset in zip(self.temporaries, self.offsets, strict=True):
            builder = Builder.before(alloc)
            free.erase()
            view = memref.View(arena, builder.emit(arith.Constant.of(offset)), [], alloc.result.type)
            alloc.replace_with([builder.emit(view)])


def plan_memory(root: Op, *, alignment: int, capacity: int | None, as_argument: bool) -> list[Plan]:
    """Callees go first: where a callee takes its arena as an argument, that is a temporary of its caller."""
    calls, plans = CallGraph(root), []
    for function in calls.bottom_up():
        by_space: dict[Attribute | None, list[Temporary]] = {}
        for temporary in _temporaries(function, alignment):
            by_space.setdefault(temporary.alloc.result.type.space, []).append(temporary)
        own = [Plan(function, space, temporaries) for space, temporaries in by_space.items()]
        for plan in own:
            if capacity is not None:
                plan.check(capacity)
            ir.emit(Diagnostic("remark", str(plan), function.location))
        if as_argument and own:
            _pass_as_arguments(function, own, calls)
        else:
            for plan in own:
                plan.move_into(plan.allocate(*_span(plan)))
        plans += own
    return plans


def _temporaries(function: FunctionLike, alignment: int) -> Iterator[Temporary]:
    """The static buffers that are freed in their own block, and of which only one exists at a time."""
    order = Numbering(function)
    for alloc in order.ops:
        if not isinstance(alloc, memref.Alloc) or alloc.operands or not _runs_in_sequence(alloc, function):
            continue
        type, frees = alloc.result.type, [op for op in alloc.result.users if isinstance(op, memref.Dealloc)]
        width = ir.byte_size(type.element) or 0
        # Any other element may be padded in memory.
        is_packed = isinstance(type.element, ir.IntegerType | ir.IndexType | ir.FloatType) and width.bit_count() == 1
        if is_packed and type.size and type.layout is None and [free.parent for free in frees] == [alloc.parent]:
            needed = max(alloc.alignment or 1, width) if alignment == 0 else max(alignment, width)
            yield Temporary(
                alloc, frees[0], Request(order.start[alloc], order.start[frees[0]], type.size * width, needed)
            )


def _runs_in_sequence(op: Op, function: FunctionLike) -> bool:
    for holder in op.ancestors():
        if not isinstance(holder, ir.RegionBranch) or ParallelLoop in holder.traits:
            return holder is function
    return False


def _span(plan: Plan) -> tuple[Op, list[Op]]:
    """The op before which the arena is needed, and those before which it no longer is."""
    body = plan.function.regions[0]
    if not body.has_one_block:
        return next(iter(body.entry)), [block.terminator for block in body if not block.successors]
    first = ancestor_in(body, plan.temporaries[0].alloc)
    last = ancestor_in(body, max(plan.temporaries, key=lambda each: each.request.end).free)
    assert first and last and last.next
    return first, [last.next]


def _pass_as_arguments(function: FunctionLike, plans: list[Plan], calls: CallGraph) -> None:
    if not calls.can_change_signature(function):
        raise function.error(
            "cannot take its arena as an argument, since not all of its uses are calls that are in view"
        )
    marks: list[dict[str, Attribute]] = [{ARENA: ir.IntegerAttr(plan.alignment, ir.I64)} for plan in plans]
    for plan, argument in zip(plans, append_arguments(function, [plan.type for plan in plans], marks), strict=True):
        plan.move_into(argument)
    function.attributes.pop(func.SIGNATURE, None)  # it no longer says how the function is called
    for call in calls.calls_to(function):
        assert call.next is not None
        replace_call(call, {}, [plan.allocate(call, [call.next]) for plan in plans])

"""Packs the temporaries of each function into one buffer for each memory space."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from pyopt import ir
from pyopt.analysis import CallGraph, Numbering, get_analysis
from pyopt.analysis.liveness import peak
from pyopt.dialects import arith, func, memref
from pyopt.ir import Attribute, Builder, FunctionLike, MemRefType, Op, Value
from pyopt.ir.diagnostics import counted
from pyopt.ir.graph.dominance import ancestor_in
from pyopt.memory.planning.offsets import pack
from pyopt.memory.planning.requests import Request, SearchBudget, extent
from pyopt.memory.planning.temporaries import Temporaries, Temporary
from pyopt.rewrite.signatures import append_arguments, replace_call

ARENA = "pyopt.arena"
"""Marks an argument that is an arena. Its value is the alignment that the caller must give."""
_MOST_NOTES = 5


class Plan:
    """Where the temporaries of one function and one memory space lie."""

    def __init__(
        self,
        function: FunctionLike,
        temporaries: list[Temporary],
        alignment: int,
        budget: SearchBudget,
        capacity: int | None,
    ) -> None:
        self.function, self.temporaries, self._capacity = function, temporaries, capacity
        self._requests = requests = [request_for(temporary, alignment) for temporary in temporaries]
        self.offsets, self._least = pack(requests, budget, capacity)
        self.size = extent(requests, self.offsets)
        self.lower_bound, self._busiest = peak(requests)
        self.alignment = max(request.alignment for request in requests)
        self.type = MemRefType((self.size,), ir.I8, space=temporaries[0].alloc.result.type.space)
        self.fits = capacity is None or self.size <= capacity

    def __str__(self) -> str:
        space = "" if self.type.space is None else f" in memory space {self.type.space}"
        return (
            f"the arena of @{self.function.sym_name}{space} takes {self.size} bytes for "
            f"{counted(len(self.temporaries), 'buffer')}; at most {self.lower_bound} are alive at once"
        )

    def refusal(self) -> ir.Error:
        """Says whether the capacity is impossible or only not reached, and shows the peak."""
        assert self._capacity is not None
        if self._least <= self._capacity:
            verdict = f"was not reached within the time limit, though it may be possible: {self}"
        elif self.lower_bound <= self._capacity:
            verdict = f"is too small: {self}, but a complete search shows that no offsets fit them"
        else:
            verdict = f"is too small: {self}, so no offsets can fit them"
        error = ir.Error(f"the capacity of {self._capacity} bytes {verdict}", self.function.location)
        pairs = zip(self._requests, self.temporaries, strict=True)
        alive = [(request.size, each.alloc) for request, each in pairs if request.start <= self._busiest < request.end]
        for size, alloc in sorted(alive, key=lambda each: -each[0])[:_MOST_NOTES]:
            error.note(f"{size} bytes for {alloc.result.type} are alive at the peak", alloc.location)
        return error

    def allocate(self, first: Op, last: list[Op]) -> Value:
        """An arena that lives from before one op until before any of the others."""
        arena = Builder.before(first).emit(memref.Alloc([], self.type, alignment=self.alignment))
        for op in last:
            Builder.before(op).insert(memref.Dealloc(arena))
        return arena

    def move_into(self, arena: Value) -> None:
        arena.name = "arena"
        pairs = zip(self.temporaries, self.offsets, strict=True)
        place(self.temporaries, arena, [Builder.before(each.alloc).emit(arith.Constant.of(at)) for each, at in pairs])


def plan_memory(
    root: Op,
    budget: SearchBudget,
    *,
    alignment: int = 0,
    capacity: int | None = None,
    as_argument: bool,
    closed: bool = False,
) -> list[Plan]:
    """Callees go first: where a callee takes its arena as an argument, that is a temporary of its caller.

    It stops at the first function whose plans do not fit, and leaves that one as it is.
    """
    calls, temporaries, plans = CallGraph(root), Temporaries(root, closed=closed), list[Plan]()
    for function in calls.bottom_up():
        by_space: dict[Attribute | None, list[Temporary]] = {}
        for temporary in temporaries.of(function, _is_static):
            by_space.setdefault(temporary.alloc.result.type.space, []).append(temporary)
        own = [Plan(function, each, alignment, budget, capacity) for each in by_space.values()]
        plans += own
        if not all(plan.fits for plan in own):
            break
        if as_argument and own:
            _pass_as_arguments(function, own, calls)
        else:
            arenas = [plan.allocate(*span) for plan, span in zip(own, list(map(_span, own)), strict=True)]
            for plan, arena in zip(own, arenas, strict=True):
                plan.move_into(arena)
    return plans


def element_width(alloc: memref.Alloc) -> int | None:
    """The bytes of an element, if the buffer is dense. Any but a plain number may be padded in memory."""
    type = alloc.result.type
    width = ir.byte_size(type.element) or 0
    is_plain = isinstance(type.element, ir.IntegerType | ir.IndexType | ir.FloatType) and width.bit_count() == 1
    return width if is_plain and type.layout is None else None


def request_for(temporary: Temporary, alignment: int, dynamic_size: int = 1) -> Request:
    alloc, _, start, end = temporary
    size = width = element_width(alloc) or 1
    for stated in alloc.result.type.shape:
        size *= dynamic_size if stated is None else stated
    return Request(start, end, size, max(alignment or alloc.alignment or 1, width))


def place(temporaries: Sequence[Temporary], arena: Value, offsets: Iterable[Value]) -> None:
    """Turns allocations into views of an arena, and drops their frees."""
    for (alloc, frees, *_), offset in zip(temporaries, offsets, strict=True):
        for free in frees:
            if not free.erased:
                free.erase()
        view = memref.View(arena, offset, alloc.dynamic_sizes, alloc.result.type)
        alloc.replace_with([Builder.before(alloc).emit(view)])


def _is_static(alloc: memref.Alloc) -> bool:
    return bool(not alloc.operands and element_width(alloc) and alloc.result.type.size)


def _span(plan: Plan) -> tuple[Op, list[Op]]:
    """The op before which the arena is needed, and those before which it no longer is."""
    body = plan.function.regions[0]
    if not body.has_one_block:
        return next(iter(body.entry)), [block.terminator for block in body if not block.successors]
    first = ancestor_in(body, plan.temporaries[0].alloc)
    order, end = get_analysis(Numbering, plan.function), max(each.end for each in plan.temporaries)
    assert first
    return first, [next((op for op in body.entry if order.start[op] > end), body.entry.terminator)]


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

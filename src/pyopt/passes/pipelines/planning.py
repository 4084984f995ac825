"""Plans memory, and reshapes a program whose arenas do not fit their capacity."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from pyopt import ir
from pyopt.dialects import linalg
from pyopt.ir import Error, Op
from pyopt.ir.traits import SymbolScope
from pyopt.lowering.cpu.fusion import LinalgTileAndFuse
from pyopt.manager import Pass, PassManager, option
from pyopt.memory.planning.arenas import Plan, plan_memory
from pyopt.memory.planning.requests import SearchBudget
from pyopt.passes.pipelines.bufferize import BufferizePipeline, uses_types

Planner: TypeAlias = Callable[[Op, SearchBudget], list[Plan]]

_SECONDS_TO_SHRINK, _SECONDS_TO_FIT = 1, 90
_TILES_PER_CAPACITY = (1, 4, 16, 64)


class Planning(Pass):
    """The options of all that plans memory."""

    capacity: int = option(default=0, help="If not 0, fit each arena into this many bytes, or fail.")
    time_limit: float | None = option(
        default=None, help="Seconds to search for, counted in steps. By default 1, or 90 to reach a capacity."
    )

    def fit(self, op: Op, plan: Planner, plan_fused: Planner | None = None) -> tuple[Op, list[Plan]]:
        """Has a planner work on the op. With a capacity it works on copies, each reshaped further, until one fits.

        `plan_fused` is tried first. It fuses ops for speed, which keeps their buffers live together.
        """
        if self.capacity < 0:
            raise Error(f"the option 'capacity' takes a number of bytes, not {self.capacity}")
        if not 0 <= (self.time_limit or 0) < float("inf"):
            raise Error(f"the option 'time-limit' takes a number of seconds, not {self.time_limit}")
        default = _SECONDS_TO_FIT if self.capacity else _SECONDS_TO_SHRINK
        budget = SearchBudget(default if self.time_limit is None else self.time_limit)
        if not self.capacity:
            return op, (plan_fused or plan)(op, budget)
        all_means, misfits, sizes = _means(op, self.capacity, plan), list[tuple[Plan, _Means]](), []
        if plan_fused:
            all_means[:1] = all_means[0]._replace(plan=plan_fused), all_means[0]._replace(words="ops are not fused")
        for means in all_means:
            attempt = op.clone()
            PassManager(means.passes, verify_each=False).run(attempt)  # the copy of a function cannot see its callees
            plans = means.plan(attempt, budget if means is all_means[-1] else budget.half())
            sizes.append(sum(1 for _ in attempt.walk()))
            if misfit := next((each for each in plans if not each.fits), None):
                misfits.append((misfit, means))
                continue
            if misfits:
                first = misfits[0][0]
                cost = f"speed, and {sizes[-1]} ops in place of {sizes[0]}"
                message = f"to fit in {self.capacity} bytes and not {first.size}, {means.words}; the cost is {cost}"
                ir.emit(ir.Diagnostic("remark", message, first.function.location))
            return attempt, plans
        nearest, means = min(misfits, key=lambda each: each[0].size)
        error = nearest.refusal()
        if means is not all_means[0]:
            error.note(f"that is the least, for which {means.words}; it was {misfits[0][0].size}", error.location)
        raise error


class PlanMemory(Planning, name="plan-memory"):
    """Pack the static temporaries of each function into one arena for each memory space. Run it after deallocation."""

    alignment: int = option(default=0, help="Align every buffer to this many bytes; 0 for what its allocation asks.")
    arena_argument: bool = option(default=False, help="Take each arena as an argument, rather than allocate it.")

    def run(self, op: Op) -> None:
        if self.alignment < 0 or self.alignment.bit_count() > 1:
            raise Error(f"the option 'alignment' takes 0 or a power of two, not {self.alignment}")
        planned, plans = self.fit(op, self._plan)
        for plan in plans:
            ir.emit(ir.Diagnostic("remark", str(plan), plan.function.location))
            self.statistics.update({"buffers": len(plan.temporaries), "bytes": plan.size, "bound": plan.lower_bound})
        if planned is not op:
            _take_over(op, planned)

    def _plan(self, op: Op, budget: SearchBudget) -> list[Plan]:
        capacity = self.capacity or None
        return plan_memory(op, budget, alignment=self.alignment, capacity=capacity, as_argument=self.arena_argument)


class _Means(NamedTuple):
    words: str
    passes: list[Pass]
    plan: Planner


def _means(op: Op, capacity: int, plan: Planner) -> list[_Means]:
    """The ways to buffers, from the fastest code to the least memory. Bufferization reorders and rematerializes."""
    found = [_Means("", [], plan)]
    if has_tensors := uses_types(op, ir.TENSOR_TYPES):
        if SymbolScope not in op.traits:
            raise op.error("holds tensors, which only its module can be rid of; run --bufferize-pipeline first")
        found = [
            _Means("", [BufferizePipeline(split_at_peak=False)], plan),
            _Means("convolutions are split", [BufferizePipeline(split_at_peak=True)], plan),
        ]
    if has_tensors or any(op.walk(linalg.Structured)):
        is_disjoint, starts = not uses_types(op, ir.MEMREF_TYPES), list(found)
        for tile_bytes in (max(capacity // share, 1) for share in _TILES_PER_CAPACITY):
            fuse = LinalgTileAndFuse(tile_bytes=tile_bytes, products=True, sequential=True, assume_disjoint=is_disjoint)
            words = f"ops are fused in tiles of {tile_bytes} bytes"
            found += [
                _Means(" and ".join(filter(None, [each.words, words])), [*each.passes, fuse], plan) for each in starts
            ]
    return found


def _take_over(op: Op, copy: Op) -> None:
    for region, new in zip(op.regions, copy.regions, strict=True):
        for block in list(region):
            block.erase()
        region.take_blocks(new)
    op.properties, op.attributes = copy.properties, copy.attributes

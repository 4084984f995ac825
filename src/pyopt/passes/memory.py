"""The passes that save memory. All but the last work on tensors, before bufferization."""

from __future__ import annotations

from pyopt.ir import Error, Op
from pyopt.manager import Pass, option

__all__ = [
    "AssembleInPlace",
    "FoldRearrangements",
    "FuseForMemory",
    "NestConcats",
    "PlanMemory",
    "RecycleLoopBuffers",
    "RematerializeDestinations",
    "ReuseDeadInputs",
    "ScheduleForMemory",
    "SplitAtPeak",
]


class NestConcats(Pass, name="nest-concats"):
    """Have a concat take an earlier concat in place of the pieces that they share."""

    def run(self, op: Op) -> None:
        from pyopt.memory.tensors.concats import nest_concats

        self.statistics["nested"] += nest_concats(op)


class FoldRearrangements(Pass, name="fold-rearrangements"):
    """Fold transposes and broadcasts into the indexing maps of the linalg ops that read them."""

    def run(self, op: Op) -> None:
        from pyopt.memory.tensors.rearrangements import fold_rearrangements

        self.statistics["folded"] += fold_rearrangements(op)


class FuseForMemory(Pass, name="fuse-for-memory"):
    """Fuse elementwise ops where that computes nothing twice and keeps no more memory alive."""

    def run(self, op: Op) -> None:
        from pyopt.memory.tensors.fusion import fuse_for_memory

        self.statistics["fused"] += fuse_for_memory(op)


class RematerializeDestinations(Pass, name="rematerialize-destinations"):
    """Give each op that writes to an empty or uniform tensor one of its own, made just before it."""

    def run(self, op: Op) -> None:
        from pyopt.memory.tensors.rematerialization import rematerialize_destinations

        self.statistics["remade"] += rematerialize_destinations(op)


class ScheduleForMemory(Pass, name="schedule-for-memory"):
    """Move reads ahead of the writes that would force a copy, and order independent ops for a lower peak."""

    def run(self, op: Op) -> None:
        from pyopt.memory.tensors.scheduling import schedule_for_memory

        schedule_for_memory(op)


class RecycleLoopBuffers(Pass, name="recycle-loop-buffers"):
    """Compute what a loop carries in the buffer of a carried tensor that is dead by then."""

    def run(self, op: Op) -> None:
        from pyopt.memory.tensors.loops import recycle_loop_buffers

        self.statistics["recycled"] += recycle_loop_buffers(op)


class ReuseDeadInputs(Pass, name="reuse-dead-inputs"):
    """Have an elementwise op write its result into an input that dies there."""

    def run(self, op: Op) -> None:
        from pyopt.memory.tensors.reuse import reuse_dead_inputs

        self.statistics["reused"] += reuse_dead_inputs(op)


class SplitAtPeak(Pass, name="split-at-peak"):
    """Split the convolutions and poolings that make the peak, so that their input never exists as a whole."""

    def run(self, op: Op) -> None:
        from pyopt.memory.tensors.splitting import split_at_peak

        self.statistics["split"] += split_at_peak(op)


class AssembleInPlace(Pass, name="assemble-in-place"):
    """Compute the pieces of a concat, a pad or an inserted slice where they are to end up."""

    def run(self, op: Op) -> None:
        from pyopt.memory.tensors.assembly import assemble_in_place

        self.statistics["placed"] += assemble_in_place(op)


class PlanMemory(Pass, name="plan-memory"):
    """Pack the static temporaries of each function into one arena for each memory space. Run it after deallocation."""

    alignment: int = option(default=0, help="Align every buffer to this many bytes; 0 for what its allocation asks.")
    arena_argument: bool = option(default=False, help="Take each arena as an argument, rather than allocate it.")
    capacity: int = option(default=0, help="If not 0, fail if an arena needs more than this many bytes.")

    def run(self, op: Op) -> None:
        from pyopt.memory.planning.arenas import plan_memory

        if self.alignment < 0 or self.alignment.bit_count() > 1:
            raise Error(f"the option 'alignment' takes 0 or a power of two, not {self.alignment}")
        if self.capacity < 0:
            raise Error(f"the option 'capacity' takes a number of bytes, not {self.capacity}")
        capacity = self.capacity or None
        for plan in plan_memory(op, alignment=self.alignment, capacity=capacity, as_argument=self.arena_argument):
            self.statistics.update({"buffers": len(plan.temporaries), "bytes": plan.size, "bound": plan.lower_bound})

"""Bounds the stack of a program without recursion: the frames along the costliest chain of calls."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping

from pyopt import ir
from pyopt.analysis import CallGraph
from pyopt.analysis.cfg import blocks_on_cycles
from pyopt.dialects import llvm
from pyopt.lowering.llvm.functions.stack import fixed_size

_BESIDE_FRAME = 256
"""What LLVM does not count: the return address, realignment, and the red zone of a leaf."""


def fix_frames(module: ir.Op) -> None:
    """Moves each alloca to the entry block, where LLVM counts it as a part of the frame."""
    for function in (op for op in module.walk(llvm.Func) if not op.is_external):
        entry, repeated = function.body.entry, blocks_on_cycles(function.body)
        start = ir.Builder(entry, entry.first)
        for alloca in function.walk(llvm.Alloca):
            if fixed_size(alloca) is None or alloca.block in repeated:
                raise ir.Error("this cannot be exported: the stack that it takes has no bound", alloca.location)
            if alloca.block is not entry and alloca.count.op:
                alloca.set_operand(0, start.emit(alloca.count.op.clone()))
                alloca.move_to(entry, start.anchor)


def stack_bytes(entry: llvm.Func, frames: Mapping[str, int]) -> int:
    """A function that LLVM has inlined has no frame, and one that it has cloned has several."""
    assert entry.parent_op is not None
    graph, own = CallGraph(entry.parent_op), Counter[str]()
    for name, size in frames.items():
        original = re.match(r"defined\.\d+", name)
        own[original[0] if original else name] += size + _BESIDE_FRAME
    deepest: dict[ir.Op, int] = {}
    for function in graph.bottom_up():
        calls = graph.calls_in(function).items()
        callees = (deepest.get(callee, 0) + sum(map(_passed, call.operand_types)) for call, callee in calls)
        deepest[function] = own.pop(function.sym_name, 0) + max(callees, default=0)
    return deepest[entry] + own.total()  # what is left are support routines, which any function may call


def _passed(type: ir.Type) -> int:
    """An argument may be pushed outside the frame."""
    return max(llvm.size_of(type), 8)

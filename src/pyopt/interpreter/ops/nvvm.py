"""The `nvvm` dialect, as NVIDIA's PTX manual defines its instructions."""

from __future__ import annotations

from typing import Any

import numpy as np

from pyopt import ir
from pyopt.dialects import nvvm
from pyopt.interpreter import Code, MemRef, emits
from pyopt.interpreter.engine.threads import Lanes, Thread, emit_meeting, thread_in
from pyopt.interpreter.memory.allocations import Memory
from pyopt.interpreter.memory.dma import Transfer
from pyopt.interpreter.ops import gpu
from pyopt.interpreter.ops.common.matrices import MatrixInstruction
from pyopt.interpreter.values.poison import POISON, Undefined

gpu.reads_registers(nvvm)
emits(nvvm.LaneId)(gpu.lane_id)
emits(nvvm.Barrier)(emit_meeting)


@emits(nvvm.Shuffle)
def _shuffle(code: Code, op: nvvm.Shuffle) -> None:
    emit_meeting(code, op, _shuffled, f"int({code.name(op.thread_mask)})")


def _shuffled(op: nvvm.Shuffle, lanes: Lanes) -> list[list[Any]]:
    results = []
    for lane, (mask, own, offset, control) in lanes.items():
        if not mask >> lane & 1:
            raise ir.Error(f"lane {lane} runs a shuffle whose mask, {mask % (1 << 32):#x}, leaves it out")
        offset, clamp, segment = offset & 31, control & 31, control >> 8 & 31
        bound = lane & segment | clamp & ~segment
        indexed = lane & segment | offset & ~segment
        source = {"up": lane - offset, "down": lane + offset, "bfly": lane ^ offset, "idx": indexed}[op.kind]
        valid = source >= bound if op.kind == "up" else source <= bound
        value = own if not valid else lanes[source][1] if source in lanes else Undefined(POISON, op)
        results.append([(value, valid) if op.return_value_and_is_valid else value])
    return results


@emits(nvvm.CpAsync)
def _cp_async(code: Code, op: nvvm.CpAsync) -> None:
    arguments = code.machine.memory, op, op.dest, op.source, op.source_size or op.size
    code.line(f"{thread_in(code, op)}.copies[-1].append({code.call(_start_copy, *arguments)})")


def _start_copy(memory: Memory, op: nvvm.CpAsync, dest: int, source: int, read: int) -> Transfer:
    if not 0 <= read <= op.size:
        raise ir.Error(f"a copy of {op.size} bytes cannot read {read}")
    if dest % op.size or (read and source % op.size):
        raise ir.Error(f"a copy of {op.size} bytes needs both its addresses aligned to that")
    target = MemRef.at(memory, dest, ir.I8, [op.size])
    target.write(np.zeros((), np.int8), op)
    memory.copy(dest, source, read, op)
    return Transfer(op, [MemRef.at(memory, source, ir.I8, [read])] if read else [], [target])


@emits(nvvm.CpAsyncCommitGroup)
def _commit_group(code: Code, op: ir.Op) -> None:
    code.line(f"{thread_in(code, op)}.copies.append([])")


@emits(nvvm.CpAsyncWaitGroup)
def _wait_group(code: Code, op: nvvm.CpAsyncWaitGroup) -> None:
    code.line(f"{code.bind(_complete_groups)}({thread_in(code, op)}, {op.pending:d})")


def _complete_groups(thread: Thread, pending: int) -> None:
    while len(thread.copies) - 1 > pending:
        for transfer in thread.copies.pop(0):
            transfer.complete()


_M16N8K16 = MatrixInstruction(
    lanes=32,
    m=16,
    n=8,
    k=16,
    a=lambda lane, i: (lane // 4 + 8 * (i // 2 % 2), 2 * (lane % 4) + i % 2 + 8 * (i // 4)),
    b=lambda lane, i: (2 * (lane % 4) + i % 2 + 8 * (i // 2), lane // 4),
    c=lambda lane, i: (lane // 4 + 8 * (i // 2), 2 * (lane % 4) + i % 2),
)


@emits(nvvm.MmaSync)
def _mma(code: Code, op: ir.Op) -> None:
    emit_meeting(code, op, _multiplied)


def _multiplied(op: nvvm.MmaSync, lanes: Lanes) -> list[list[tuple[float, ...]]]:
    first_b, first_c = len(op.a), len(op.a) + len(op.b)
    a = [np.concatenate(operands[:first_b]) for operands in lanes.values()]
    b = [np.concatenate(operands[first_b:first_c]) for operands in lanes.values()]
    c = [np.array(list(map(float, operands[first_c:]))) for operands in lanes.values()]
    return [[tuple(sums)] for sums in _M16N8K16.multiply(a, b, c).tolist()]

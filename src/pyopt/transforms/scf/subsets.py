"""Hoists the read and the write of a subset that a loop updates in every iteration, so that the loop carries just that.

    %r = scf.for ... iter_args(%t = %init) {            %first = vector.transfer_read %init[%i]
      %old = vector.transfer_read %t[%i]                %last = scf.for ... iter_args(%old = %first) {
      %new = arith.addf %old, %x                  =>      %new = arith.addf %old, %x
      %u = vector.transfer_write %new, %t[%i]             scf.yield %new
      scf.yield %u                                      }
    }                                                   %r = vector.transfer_write %last, %init[%i]

The loop must surely run, since the subset of one that does not may lie out of bounds.
"""

from __future__ import annotations

from typing import Any

from pyopt import ir
from pyopt.analysis import DependenceAnalysis
from pyopt.analysis.alias import may_alias
from pyopt.analysis.self_overlap import is_one_to_one
from pyopt.dialects import tensor, vector
from pyopt.ir import Op, Value
from pyopt.manager import Pass
from pyopt.transforms.licm import hoist_from

_WRITES = {"tensor.extract_slice": "tensor.insert_slice", "vector.transfer_read": "vector.transfer_write"}
"""A read has its container as operand 0. A write has the subset there, and then the container."""


class LoopInvariantSubsetHoisting(Pass, name="loop-invariant-subset-hoisting"):
    """Let a loop carry the slice or the vector that it updates, and not the whole tensor."""

    def run(self, op: Op) -> None:
        for loop in list(op.walk(ir.CountedLoop, post_order=True)):
            self.statistics["hoisted"] += hoist_subsets(loop)


def hoist_subsets(loop: ir.CountedLoop) -> int:
    """Returns how many pairs have left the loop."""
    count = 0
    for position in range(len(loop.results) if loop.surely_runs else 0):
        while _hoist_subset(loop, position):
            count += 1
    return count


def _hoist_subset(loop: ir.CountedLoop, position: int) -> bool:
    carried, result, write = loop.iter_args[position], loop.results[position], loop.yielded[position].op
    if write is None or len(carried.uses) != 2 or len(loop.yielded[position].uses) != 1:
        return False
    read = next((user for user in carried.users if user is not write), write)
    if not _is_pair(loop, read, write) or read.operands[0] is not carried:
        return False
    init, subset = loop.inits[position], read.results[0]
    subset.replace_uses(carried)
    result.replace_uses(write.results[0])
    loop.body_block.terminator.set_operand(position, write.operands[0])
    carried.type = result.type = subset.type
    loop.set_operand(loop.operand_indices("inits")[position], subset)
    read.set_operand(0, init)
    write.set_operand(1, init)
    _move_out(loop, read, write, result)
    return True


def hoist_transfers(root: Op) -> None:
    """The same for transfers on a memref that nothing else in the loop may touch."""
    for loop in list(root.walk(ir.CountedLoop, post_order=True)):
        hoist_from(loop)  # the views and the indices
        for read in [op for op in loop.body_block if isinstance(op, vector.TransferRead) and loop.surely_runs]:
            base: Value = read.base
            if not isinstance(base.type, ir.MemRefType):
                continue
            others = [
                access.op
                for access in DependenceAnalysis(loop).accesses()
                if access.op is not read and (access.buffer is None or may_alias(base, access.buffer))
            ]
            is_only_pair = len(others) == 1 and _is_pair(loop, read, others[0]) and read.is_before(others[0])
            if is_only_pair and _is_outside(loop, base) and is_one_to_one(base):
                _carry(loop, read, others[0])


def _carry(loop: ir.CountedLoop, read: Op, write: Op) -> None:
    subset, end = read.results[0], loop.body_block.terminator
    subset.replace_uses(loop.body_block.add_argument(subset.type, read.location))
    end.set_operands([*end.operands, write.operands[0]])
    loop.inits = [*loop.inits, subset]
    _move_out(loop, read, write, loop.add_result(subset.type))


def _move_out(loop: Op, read: Op, write: Op, last: Value) -> None:
    write.set_operand(0, last)
    read.move_before(loop)
    write.move_after(loop)


def _is_pair(loop: ir.CountedLoop, read: Any, write: Any) -> bool:
    """Whether both run in every iteration, and on one subset that is always the same."""
    if _WRITES.get(read.name) != write.name or not read.parent is write.parent is loop.body_block:
        return False
    if read.operands[0] is not write.operands[1] or read.results[0].type is not write.operands[0].type:
        return False
    if not all(_is_outside(loop, operand) for operand in read.operands[1:]):
        return False
    if isinstance(read, tensor.ExtractSlice):
        return (read.offsets, read.sizes, read.strides) == (write.offsets, write.sizes, write.strides)
    is_whole = all(read.in_bounds) and not (read.mask or write.mask)  # or lanes of padding would be carried
    return is_whole and (read.indices, read.permutation_map) == (write.indices, write.permutation_map)


def _is_outside(loop: Op, value: Value) -> bool:
    return not loop.contains(value.block.region.op)

"""Lowers each contraction whose right factor is packed already, with its epilogues.

The ops are tiled as siblings, and those for one block then become one kernel:

    scf.parallel (%block, %panel) {               scf.parallel (%block, %panel) {
      linalg.generic ins(%a, %p) outs(%c)           scf.for %i step MR {
      linalg.generic ins(%c, %bias) outs(%d)  =>      %tile = scf.for %k iter_args(%sum = the prologue's number) { ... }
                                                      %d[%i : MR] = %tile + %bias
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import cast

from pyopt import ir
from pyopt.dialects import linalg, memref
from pyopt.ir import Op
from pyopt.ir.builtin.locations import fused
from pyopt.lowering.cpu.buffers import erase_buffer
from pyopt.lowering.cpu.nest import Loop
from pyopt.lowering.cpu.options import Targeted
from pyopt.lowering.cpu.products.epilogues import EpilogueChain
from pyopt.lowering.cpu.products.micro_kernel import is_packed
from pyopt.lowering.cpu.products.normal_form import OUTPUT
from pyopt.lowering.cpu.products.packed_kernel import BlockPlan, PackedKernel
from pyopt.rewrite.constant_pool import ConstantPool
from pyopt.rewrite.emit import Emitter
from pyopt.target import Target
from pyopt.transforms.linalg.common.overlap import is_free
from pyopt.transforms.linalg.interface import erase_with_views
from pyopt.transforms.linalg.matching.contractions import Factor, factors_in_order, factors_of
from pyopt.transforms.linalg.matching.regular import is_regular, kept_loops, linear_form
from pyopt.transforms.linalg.siblings import tile_siblings


class LinalgLowerPackedContractions(Targeted, name="linalg-lower-packed-contractions"):
    """Turn contractions on memrefs that have a packed factor into kernels, with the elementwise ops around them."""

    def run(self, op: Op) -> None:
        target, pool = self.tune(op), ConstantPool(op)
        if not self.reassociate:
            return
        for each in op.walk(linalg.Structured):
            if (factors := packed_factors(each, target)) and is_free(each, self.assume_disjoint):
                with Emitter(each, pool):
                    chain = EpilogueChain(each)
                    if self.assume_disjoint:
                        chain.grow(partial(_suits, each.loop_ranges[_lane_loop(each)]))
                self.statistics["epilogues"] += len(chain.ops) - 1
                _lower(chain, factors, target, pool)


def _lane_loop(op: linalg.Structured) -> int:
    return cast(int, op.indexing_maps[-1].positions[-1])


def packed_factors(op: linalg.Structured, target: Target) -> list[Factor] | None:
    """The left and the right factor, if the right one is dense panels whose rows are a few whole vectors."""
    factors = None if op.results or len(op.inputs) != 2 else factors_of(op)
    if not factors or factors[0].operand == factors[1].operand or not is_regular(op) or not is_packed(op, 1, target):
        return None
    lane, summed = _lane_loop(op), op.num_loops - len(kept_loops(op))
    left, right, output = (memref.strided_layout(type).strides for type in cast(list[ir.MemRefType], op.operand_types))
    panel = linalg.operand_shape(op.inputs[1].type)[-1 - summed :]
    is_dense = None not in panel and right[-len(panel) :] == ir.dense_strides(panel) and output[-1] == 1
    forms = zip((linear_form(each, op.num_loops) for each in op.indexing_maps[0].results), left, strict=True)
    lane_steps = [(form[1][lane], stride) for form, stride in forms if form and form[1][lane]]
    is_deep = ir.static_product(panel) != op.loop_ranges[lane]
    is_depthwise = lane_steps == [(1, 1)] and op.indexing_maps[1].positions[-1] == lane
    fits = is_dense and is_deep and (is_depthwise or not lane_steps)
    return factors_in_order(op) if fits else None


def _suits(width: int | None, nest: Sequence[Loop], written: Sequence[int]) -> bool:
    """Whether the lanes are still one loop, along which each track of the epilogues is contiguous or stands still."""
    lane = nest[-1]
    return (
        lane.size == width
        and all(stride in (0, 1) for stride in lane.strides[OUTPUT:])
        and all(lane.strides[at] for at in written)
    )


def _lower(chain: EpilogueChain, factors: Sequence[Factor], target: Target, pool: ConstantPool) -> None:
    temporaries, last = chain.temporaries(), chain.ops[-1]
    with Emitter(last, pool):
        plan = BlockPlan(chain, target)
        ops = chain.restate(factors, plan.groups)
    with Emitter(ops[-1], pool):
        tile_siblings(dict.fromkeys(ops, range(len(plan.sizes))), plan.sizes)
    with Emitter(ops[-1], pool) as emitter:
        emitter.location = fused(op.location for op in ops)
        PackedKernel(ops, plan, chain.prologue.inputs[0] if chain.prologue else None, temporaries).build()
    for op in filter(None, [chain.prologue, *ops]):
        erase_with_views(op)
    for buffer in temporaries:
        erase_buffer(buffer)

"""The transforms of loops, and their mapping to a GPU."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects.transform.handles import FUNCTIONAL, InPlace, Ops, Replacing, Transform
from pyopt.ir import Flag, Operand, Property, Result, Results, kinds


class HoistSubsets(InPlace, name="transform.loop.hoist_loop_invariant_subsets"): ...


class Peel(Replacing, name="transform.loop.peel"):
    peel_front = Property(kinds.Boolean(), default=False)
    fail_if_already_divisible = Property(kinds.Boolean(), default=False)
    main = Result(Ops, hint="peeled_loop")
    rest = Result(Ops, hint="remainder_loop")


class Unroll(InPlace, name="transform.loop.unroll"):
    factor = Property(kinds.Integer(ir.I64, "that is positive", lambda factor: factor > 0))
    consumes = ("target",)


class ForallToFor(Replacing, name="transform.loop.forall_to_for"):
    loops = Results(Ops)


class ForallToParallel(Replacing, name="transform.loop.forall_to_parallel"):
    loop = Result(Ops)


class Coalesce(Replacing, name="transform.loop.coalesce"):
    transformed = Result(Ops)


class Outline(Replacing, name="transform.loop.outline"):
    func_name = Property(kinds.String())
    function = Result(Ops, hint="function")
    call = Result(Ops, hint="call")


class FuseSibling(Transform, name="transform.loop.fuse_sibling"):
    target = Operand(Ops)
    source = Operand(Ops)
    fused_loop = Result(Ops)
    consumes = ("target", "source")
    format = f"$target `into` $source {FUNCTIONAL}"


class MultiBuffer(Replacing, name="transform.memref.multibuffer"):
    factor = Property(kinds.Integer(ir.I64, "that is positive", lambda factor: factor > 0))
    skip_analysis = Flag()
    transformed = Result(Ops)


class MapForallToBlocks(Replacing, name="transform.gpu.map_forall_to_blocks"):
    grid_dims = Property(kinds.IntegerArray(), default=(), stored=False)
    generate_gpu_launch = Flag()
    result = Result(Ops)
    format = f"$target (`generate_gpu_launch` $generate_gpu_launch^)? (`grid_dims` `=` $grid_dims^)? {FUNCTIONAL}"


class MapForallToThreads(Replacing, name="transform.gpu.map_nested_forall_to_threads"):
    block_dims = Property(kinds.IntegerArray())
    sync_after_distribute = Property(kinds.Boolean(), default=True)
    warp_size = Property(kinds.Integer(), default=32)
    result = Result(Ops)
    format = f"""$target `block_dims` `=` $block_dims (`sync_after_distribute` `=` $sync_after_distribute^)?
        (`warp_size` `=` $warp_size^)? {FUNCTIONAL}"""

"""The transforms of structured ops and of loops."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects.transform.handles import FUNCTIONAL, InPlace, Ops, Params, Transform
from pyopt.ir import Flag, MixedIndices, Operand, OptionalProperty, Property, Result, Results, kinds

_SIZE = Ops | Params
"""A parameter, or a handle to ops that give an index. It has one entry for each target."""
_NUMBERS = kinds.ArrayOf(kinds.Integer())


class _Replacing(Transform):
    target = Operand(Ops)
    consumes = ("target",)
    format = f"$target {FUNCTIONAL}"


def _verify_loops(op: TileUsingFor | Fuse, count: int) -> None:
    if len(op.loops) != count:
        raise op.error(f"makes {count} loops, but has results for {len(op.loops)}")


class TileUsingFor(_Replacing, name="transform.structured.tile_using_for"):
    tile_sizes = MixedIndices("static_sizes", _SIZE)
    interchange = Property(kinds.IntegerArray(), default=(), stored=False)
    tiled = Result(Ops, hint="tiled_linalg_op")
    loops = Results(Ops, hint="loops")
    format = f"$target `tile_sizes` $tile_sizes (`interchange` `=` $interchange^)? {FUNCTIONAL}"

    def verify(self) -> None:
        _verify_loops(self, sum(size != 0 for size in self.tile_sizes))


class TileUsingForall(_Replacing, name="transform.structured.tile_using_forall"):
    num_threads = MixedIndices("static_num_threads", _SIZE)
    tile_sizes = MixedIndices("static_tile_sizes", _SIZE)
    mapping = OptionalProperty(kinds.ArrayOf(kinds.Kind[ir.Attribute]()))
    tiled = Result(Ops, hint="tiled_op")
    forall = Result(Ops, hint="forall_op")
    format = f"""$target (`num_threads` $num_threads^)? (`tile_sizes` $tile_sizes^)?
        (`(` `mapping` `=` $mapping^ `)`)? {FUNCTIONAL}"""

    def verify(self) -> None:
        if bool(self.num_threads) == bool(self.tile_sizes):
            raise self.error("needs either num_threads or tile_sizes")


class Fuse(_Replacing, name="transform.structured.fuse"):
    """Tiles, and then fuses every producer that can be."""

    tile_sizes = MixedIndices("static_tile_sizes", _SIZE)
    interchange = MixedIndices("static_tile_interchange", Params)
    use_forall = Flag()
    tiled = Result(Ops, hint="transformed")
    loops = Results(Ops, hint="loops")
    format = f"$target (`tile_sizes` $tile_sizes^)? (`interchange` $interchange^)? {FUNCTIONAL}"

    def verify(self) -> None:
        _verify_loops(self, 1 if self.use_forall else sum(size != 0 for size in self.tile_sizes))


class FuseIntoContainingOp(Transform, name="transform.structured.fuse_into_containing_op"):
    producer_op = Operand(Ops)
    containing_op = Operand(Ops)
    fused = Result(Ops, hint="fused_op")
    container = Result(Ops, hint="new_containing_op")
    consumes = ("producer_op",)
    format = f"$producer_op `into` $containing_op {FUNCTIONAL}"


class Generalize(_Replacing, name="transform.structured.generalize"):
    transformed = Result(Ops)


class Interchange(_Replacing, name="transform.structured.interchange"):
    iterator_interchange = Property(kinds.IntegerArray(), default=(), stored=False)
    transformed = Result(Ops)
    format = f"$target (`iterator_interchange` `=` $iterator_interchange^)? {FUNCTIONAL}"


class Pad(_Replacing, name="transform.structured.pad"):
    """The padding is always neutral, whatever `padding_values` says."""

    pad_to_multiple_of = MixedIndices("static_pad_to_multiple_of", Params)
    padding_values = OptionalProperty(kinds.ArrayOf(kinds.Kind[ir.Attribute]()))
    padding_dimensions = Property(_NUMBERS, default=(), stored=False)
    padded = Result(Ops, hint="padded")
    pads = Result(Ops, hint="pad")
    copies = Result(Ops, hint="copy")
    format = f"$target (`pad_to_multiple_of` $pad_to_multiple_of^)? {FUNCTIONAL}"

    def verify(self) -> None:
        if self.pad_to_multiple_of and len(self.pad_to_multiple_of) != len(self.padding_dimensions):
            raise self.error("needs one multiple for each of its padding_dimensions")


class Pack(_Replacing, name="transform.structured.pack"):
    packed_sizes = MixedIndices("static_packed_sizes", _SIZE)
    packed = Result(Ops)
    format = f"$target `packed_sizes` `=` $packed_sizes {FUNCTIONAL}"


class LowerPack(_Replacing, name="transform.structured.lower_pack"):
    pad = Result(Ops, hint="pad_op")
    expand = Result(Ops, hint="expand_shape_op")
    transpose = Result(Ops, hint="transpose_op")


class LowerUnpack(_Replacing, name="transform.structured.lower_unpack"):
    empty = Result(Ops, hint="empty_op")
    transpose = Result(Ops, hint="transpose_op")
    collapse = Result(Ops, hint="collapse_shape_op")
    slice = Result(Ops, hint="extract_slice_op")


class Promote(_Replacing, name="transform.structured.promote"):
    operands_to_promote = Property(_NUMBERS, default=(), stored=False)
    transformed = Result(Ops)


class Vectorize(_Replacing, name="transform.structured.vectorize"):
    static_vector_sizes = Property(kinds.IntegerArray(), default=(), stored=False)
    vectorize_nd_extract = Flag()
    format = "$target (`vector_sizes` $static_vector_sizes^)? attr-dict `:` type($target)"


class VectorizeChildren(_Replacing, name="transform.structured.vectorize_children_and_apply_patterns"):
    vectorize_nd_extract = Flag()
    transformed = Result(Ops)


class HoistTransfers(_Replacing, name="transform.structured.hoist_redundant_vector_transfers"):
    transformed = Result(Ops)


class HoistSubsets(InPlace, name="transform.loop.hoist_loop_invariant_subsets"): ...


class Peel(_Replacing, name="transform.loop.peel"):
    peel_front = Property(kinds.Boolean(), default=False)
    fail_if_already_divisible = Property(kinds.Boolean(), default=False)
    main = Result(Ops, hint="peeled_loop")
    rest = Result(Ops, hint="remainder_loop")


class Unroll(InPlace, name="transform.loop.unroll"):
    factor = Property(kinds.Integer(ir.I64, "that is positive", lambda factor: factor > 0))
    consumes = ("target",)


class ForallToFor(_Replacing, name="transform.loop.forall_to_for"):
    loops = Results(Ops)


class ForallToParallel(_Replacing, name="transform.loop.forall_to_parallel"):
    loop = Result(Ops)

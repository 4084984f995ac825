"""The transforms of structured ops."""

from __future__ import annotations

from typing import Any

from pyopt import ir
from pyopt.dialects.transform.handles import FUNCTIONAL, AnyOpType, AnyValueType, Ops, Params, Replacing, Transform
from pyopt.ir import Flag, MixedIndices, Operand, OptionalOperand, OptionalProperty, Property, Result, Results, kinds
from pyopt.ir.schema.fields import DYNAMIC
from pyopt.syntax import Directive, Draft, Printer

_SIZE = Ops | Params
"""A parameter, or a handle to ops that give an index. It has one entry for each target."""
_NUMBERS = kinds.ArrayOf(kinds.Integer())


def _verify_loops(op: TileUsingFor | Fuse, count: int) -> None:
    if len(op.loops) != count:
        raise op.error(f"makes {count} loops, but has results for {len(op.loops)}")


class TileUsingFor(Replacing, name="transform.structured.tile_using_for"):
    tile_sizes = MixedIndices("static_sizes", _SIZE)
    interchange = Property(kinds.IntegerArray(), default=(), stored=False)
    tiled = Result(Ops, hint="tiled_linalg_op")
    loops = Results(Ops, hint="loops")
    format = f"$target `tile_sizes` $tile_sizes (`interchange` `=` $interchange^)? {FUNCTIONAL}"

    def verify(self) -> None:
        _verify_loops(self, sum(size != 0 for size in self.tile_sizes))


class _ListedOrPacked(Directive):
    """`[4, %size]`, or `*(%sizes)` for one handle that holds them all."""

    rule = 'mixed_list | "*" "(" VALUE ")"'

    def __init__(self, field: str) -> None:
        self._listed, self._packed, self.covers = field, f"packed_{field}", (f"static_{field}",)

    def parse(self, draft: Draft, *children: Any) -> None:
        draft.fields[self._listed if isinstance(children[0], list | tuple) else self._packed] = children[0]

    def print(self, printer: Printer, op: ir.Op) -> str:
        packed = getattr(op, self._packed)
        return f"*({printer.values([packed])})" if packed else f"[{printer.mixed(getattr(op, self._listed))}]"

    def is_present(self, op: ir.Op) -> bool:
        return bool(getattr(op, self._listed) or getattr(op, self._packed))


class TileUsingForall(Replacing, name="transform.structured.tile_using_forall"):
    num_threads = MixedIndices("static_num_threads", _SIZE)
    tile_sizes = MixedIndices("static_tile_sizes", _SIZE)
    packed_num_threads = OptionalOperand(_SIZE)
    packed_tile_sizes = OptionalOperand(_SIZE)
    mapping = OptionalProperty(kinds.ArrayOf(kinds.Kind[ir.Attribute]()))
    tiled = Result(Ops, hint="tiled_op")
    forall = Result(Ops, hint="forall_op")
    _threads, _sizes = _ListedOrPacked("num_threads"), _ListedOrPacked("tile_sizes")
    format = f"""$target (`num_threads` $_threads^)? (`tile_sizes` $_sizes^)?
        (`(` `mapping` `=` $mapping^ `)`)? {FUNCTIONAL}"""

    def verify(self) -> None:
        if sum(map(bool, (self.num_threads, self.tile_sizes, self.packed_num_threads, self.packed_tile_sizes))) != 1:
            raise self.error("needs either num_threads or tile_sizes")


class Fuse(Replacing, name="transform.structured.fuse"):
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


class Generalize(Replacing, name="transform.structured.generalize"):
    transformed = Result(Ops)


class Interchange(Replacing, name="transform.structured.interchange"):
    iterator_interchange = Property(kinds.IntegerArray(), default=(), stored=False)
    transformed = Result(Ops)
    format = f"$target (`iterator_interchange` `=` $iterator_interchange^)? {FUNCTIONAL}"


class Pad(Replacing, name="transform.structured.pad"):
    """The padding is always neutral, whatever `padding_values` says."""

    pad_to_multiple_of = MixedIndices("static_pad_to_multiple_of", Params)
    padding_values = OptionalProperty(kinds.ArrayOf(kinds.Kind[ir.Attribute]()))
    padding_dimensions = Property(_NUMBERS, default=(), stored=False)
    nofold_flags = Property(_NUMBERS, default=(), stored=False)
    copy_back_op = Property(kinds.String(), default="bufferization.materialize_in_destination", stored=False)
    padded = Result(Ops, hint="padded")
    pads = Result(Ops, hint="pad")
    copies = Result(Ops, hint="copy")
    format = f"$target (`pad_to_multiple_of` $pad_to_multiple_of^)? {FUNCTIONAL}"

    def verify(self) -> None:
        if self.copy_back_op not in ("bufferization.materialize_in_destination", "linalg.copy", "none"):
            raise self.error(f"cannot copy back by '{self.copy_back_op}'")
        if self.pad_to_multiple_of and len(self.pad_to_multiple_of) != len(self.padding_dimensions):
            raise self.error("needs one multiple for each of its padding_dimensions")


class Pack(Replacing, name="transform.structured.pack"):
    packed_sizes = MixedIndices("static_packed_sizes", _SIZE)
    packed = Result(Ops)
    format = f"$target `packed_sizes` `=` $packed_sizes {FUNCTIONAL}"


class LowerPack(Replacing, name="transform.structured.lower_pack"):
    by_slice = Property(kinds.Boolean(), key="lowerPadLikeWithInsertSlice", default=True)
    pad = Result(Ops, hint="pad_op")
    expand = Result(Ops, hint="expand_shape_op")
    transpose = Result(Ops, hint="transpose_op")


class LowerUnpack(Replacing, name="transform.structured.lower_unpack"):
    by_slice = Property(kinds.Boolean(), key="lowerUnpadLikeWithExtractSlice", default=True)
    empty = Result(Ops, hint="empty_op")
    transpose = Result(Ops, hint="transpose_op")
    collapse = Result(Ops, hint="collapse_shape_op")
    slice = Result(Ops, hint="extract_slice_op")


class Promote(Replacing, name="transform.structured.promote"):
    """A copy has the size of the operand, within a buffer for a whole tile, whatever the flags on tiles say."""

    operands_to_promote = Property(_NUMBERS, default=(), stored=False)
    use_full_tile_buffers = OptionalProperty(kinds.ArrayOf(kinds.Boolean()))
    use_full_tiles_by_default = Flag()
    use_original_subview_size = Flag()
    use_alloca = Flag()
    memory_space = OptionalProperty(kinds.Kind[ir.Attribute]())
    mapping = OptionalProperty(kinds.ArrayOf(kinds.Kind[ir.Attribute]()))
    alignment = OptionalProperty(kinds.Integer())
    transformed = Result(Ops)


class Vectorize(Replacing, name="transform.structured.vectorize"):
    vector_sizes = MixedIndices("static_vector_sizes", _SIZE)
    vectorize_nd_extract = Flag()
    format = """$target (`vector_sizes` $vector_sizes^)? attr-dict `:` type($target) (`,` type($vector_sizes)^)?"""


class VectorizeChildren(Replacing, name="transform.structured.vectorize_children_and_apply_patterns"):
    vectorize_nd_extract = Flag()
    vectorize_padding = Flag()
    flatten_1d_depthwise_conv = Flag()
    disable_multi_reduction_to_contract_patterns = Flag()
    disable_transfer_permutation_map_lowering_patterns = Flag()
    transformed = Result(Ops)


class HoistTransfers(Replacing, name="transform.structured.hoist_redundant_vector_transfers"):
    transformed = Result(Ops)


class PackTranspose(Transform, name="transform.structured.pack_transpose"):
    target = Operand(Ops)
    compute_op = Operand(Ops)
    outer_perm = Property(kinds.IntegerArray(), default=(), stored=False)
    inner_perm = Property(kinds.IntegerArray(), default=(), stored=False)
    packed = Result(Ops, hint="packed_op")
    pack = Result(Ops, hint="pack_op")
    unpack = Result(Ops, hint="un_pack_op")
    consumes = ("target", "compute_op")
    format = f"""$target `with_compute_op` `(` $compute_op `)` (`outer_perm` `=` $outer_perm^)?
        (`inner_perm` `=` $inner_perm^)? {FUNCTIONAL}"""


class Specialize(Replacing, name="transform.structured.specialize"):
    transformed = Result(Ops)


class Decompose(Replacing, name="transform.structured.decompose"):
    transformed = Result(Ops)


class ToDestinationStyle(Replacing, name="transform.structured.rewrite_in_destination_passing_style"):
    transformed = Result(Ops)


class Im2Col(Replacing, name="transform.structured.convert_conv2d_to_img2col"):
    rows = Result(Ops, hint="img2col_tensor")
    transformed = Result(Ops, hint="transformed")


class _Point(Directive):
    rule = "mixed_index"
    covers = ("static_chunk_sizes",)

    def parse(self, draft: Draft, *children: Any) -> None:
        draft.fields["static_chunk_sizes" if isinstance(children[0], int) else "dynamic_chunk_sizes"] = children[0]

    def print(self, printer: Printer, op: Split) -> str:
        return printer.mixed([op.point])


class Split(Replacing, name="transform.structured.split"):
    """Its result holds all the first parts, and then all the second ones."""

    dimension = Property(kinds.Integer())
    dynamic_chunk_sizes = OptionalOperand(_SIZE)
    static_chunk_sizes = Property(kinds.Integer(), default=DYNAMIC)
    parts = Result(Ops, like="target")
    _point = _Point()
    format = "$target `after` $_point attr-dict `:` type($target) (`,` type($dynamic_chunk_sizes)^)?"

    @property
    def point(self) -> ir.MixedIndex:
        return self.dynamic_chunk_sizes or self.static_chunk_sizes


class SplitReduction(Replacing, name="transform.structured.split_reduction"):
    split_factor = Property(kinds.Integer(), default=0)
    insert_split_dimension = Property(kinds.Integer(), default=0)
    inner_parallel = Flag()
    empty = Result(Ops, hint="init_or_alloc_op")
    fill = Result(Ops, hint="fill_op")
    partial = Result(Ops, hint="split_linalg_op")
    merge = Result(Ops, hint="combining_linalg_op")


class TileReduction(Replacing):
    """It has a fill for each output, and then the partial op, the merges and the loops."""

    reduction_dims = Property(_NUMBERS, default=(), stored=False)
    outputs = Results(Ops)


class TileReductionUsingFor(TileReduction, name="transform.structured.tile_reduction_using_for"):
    tile_sizes = Property(_NUMBERS, default=(), stored=False)
    format = f"$target (`reduction_dims` `=` $reduction_dims^)? `by` `tile_sizes` `=` $tile_sizes {FUNCTIONAL}"


class TileReductionUsingForall(TileReduction, name="transform.structured.tile_reduction_using_forall"):
    num_threads = Property(kinds.IntegerArray(), default=(), stored=False)
    tile_sizes = Property(kinds.IntegerArray(), default=(), stored=False)
    mapping = OptionalProperty(kinds.ArrayOf(kinds.Kind[ir.Attribute]()))
    format = f"""$target (`reduction_dims` `=` $reduction_dims^)? `by` (`num_threads` `=` $num_threads^)?
        (`tile_sizes` `=` $tile_sizes^)? (`mapping` `=` $mapping^)? {FUNCTIONAL}"""


class BufferizeToAllocation(Replacing, name="transform.structured.bufferize_to_allocation"):
    memory_space = OptionalProperty(kinds.Kind[ir.Attribute]())
    alloc_op = Property(kinds.String(), default="memref.alloc")
    bufferize_destination_only = Flag()
    emit_dealloc = Flag()
    buffers = Result(AnyValueType(), hint="allocated_buffer")
    new_ops = Result(AnyOpType(), hint="new_ops")
    format = "$target attr-dict `:` type($target)"

    def consumed_handles(self) -> list[ir.Value]:
        return [] if self.bufferize_destination_only else [self.target]

    def verify(self) -> None:
        if self.alloc_op not in ("memref.alloc", "memref.alloca"):
            raise self.error(f"cannot allocate by '{self.alloc_op}'")

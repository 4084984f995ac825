"""In-place assembly: computes the pieces of a concat, a pad or an inserted slice where they are to end up.

As written, each piece has a buffer of its own, and is then copied into the whole:

    %ea = tensor.empty() : tensor<4xf32>                   %w0 = tensor.empty() : tensor<8xf32>
    %a = linalg.exp ins(%x) outs(%ea)                      %sa = tensor.extract_slice %w0[0] [4] [1]
                                                           %a = linalg.exp ins(%x) outs(%sa)
    %eb = tensor.empty() : tensor<4xf32>        becomes    %w1 = tensor.insert_slice %a into %w0[0] [4] [1]
    %b = linalg.log ins(%y) outs(%eb)                      %sb = tensor.extract_slice %w1[4] [4] [1]
                                                           %b = linalg.log ins(%y) outs(%sb)
    %w = tensor.concat dim(0) %a, %b                       %w = tensor.insert_slice %b into %w1[4] [4] [1]

One-Shot Bufferize does "extract, update, insert" in place, so the right side needs one buffer and no copy. A pad is a
concat whose whole starts as a fill of the border.

The model. In destination-passing style a piece is the end of a *chain* of ops, each of which updates the result of the
one before. The chain can *start* at any op that overwrites its destination without reading it. That destination gives
only a shape, so a slice of the whole may replace it and no result changes. The earliest such op is chosen, so that
fill, convolution and activation all run in the slice.

Whatever is chosen, the program means the same, provided that the slice can be taken so early. So a chain may not start
before the offsets and the whole exist, nor above an op with effects, which may be the assertion that guards the slice:

    %p = linalg.exp ins(%x) outs(%e)                       Left alone: with a slice of %t for %e, an %i that is out of
    cf.assert %i_is_in_bounds                              bounds would be used before it is checked.
    %r = tensor.insert_slice %p into %t[%i] [4] [1]

The other conditions keep the rewrite from trading one copy for another:

    %p = linalg.exp ins(%x) outs(%e)                       Left alone: %p would be written into %t before this read of
    %v = tensor.extract %t[%j]                             %t, which is a read-after-write conflict.
    %r = tensor.insert_slice %p into %t[%i] [4] [1]

    %p = linalg.exp ins(%x) outs(%e)                       Left alone: a slice may have gaps between its rows, so the
    %flat = tensor.collapse_shape %p                       reshape would copy it. So would a return of %p.
    %w = tensor.concat dim(1) %p, %q

    %w = tensor.concat dim(0) %p, %p                       The first %p is placed, and the second is copied.

Compilers of array languages know this as in-place concatenation, or as short-circuiting.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from pyopt import ir
from pyopt.analysis.bounds import Term, ValueBounds
from pyopt.bufferize.one_shot.interface import tensors, value_at
from pyopt.bufferize.one_shot.slices import part_key
from pyopt.dialects import linalg, tensor
from pyopt.ir import Builder, MixedIndex, Op, Use, Value
from pyopt.manager import Pass
from pyopt.memory.tensors.concats import join_before_collapsing
from pyopt.memory.tensors.reuse import can_overwrite, overwrite, replace_destination
from pyopt.memory.tensors.uses import Role, Uses, analyse_functions, destination_of, is_static, is_unit_reshape
from pyopt.rewrite.emit.arithmetic import as_values
from pyopt.transforms.linalg.forms.decomposition import uniform_border

_UPDATES = (linalg.Structured, tensor.Insert)


class AssembleInPlace(Pass, name="assemble-in-place"):
    """Compute the pieces of a concat, a pad or an inserted slice where they are to end up."""

    def run(self, op: Op) -> None:
        for concat in op.walk(tensor.Concat):
            join_before_collapsing(concat)
        for uses in analyse_functions(op, tensor.Concat, tensor.Pad, tensor.InsertSlice):
            assembler = _Assembler(uses)
            for each in uses.ops():
                if not each.erased:
                    assembler.visit(each)
            self.statistics["placed"] += assembler.count


class _Piece(NamedTuple):
    value: Value[ir.TensorType]
    corner: Sequence[MixedIndex]
    sizes: Sequence[MixedIndex]
    start: Use | None
    """The destination that is to be its place in the whole; None if it must be copied there."""


class _Assembler:
    def __init__(self, uses: Uses) -> None:
        self.count = 0
        self._uses = uses
        self._last_effect = 0
        self._claimed: dict[Value, None] = {}
        """The tensors that some chain has passed. A tensor can lie in only one place."""
        self._assembled: dict[Value, Use] = {}
        """For each pad or concat that is now built within an empty tensor, the first use of that."""
        self._wholes: dict[Value, None] = {}
        """The empty tensors within which pads and concats are built."""
        self._origins: dict[Value, Value] = {}
        """For each updated tensor, the first destination in its chain."""

    def visit(self, op: Op) -> None:
        for result in tensors(op.results):
            if isinstance(op, ir.DestinationStyle) and (dest := destination_of(result)) is not None:
                self._origins[result] = self._origins.get(dest, dest)
        if not ir.has_no_effects(op):
            self._last_effect = self._uses.start[op]
        elif isinstance(op, tensor.InsertSlice):
            self._insert(op)
        elif isinstance(op, tensor.Pad) and has_fixed_places(op):
            self._pad(op)
        elif isinstance(op, tensor.Concat) and has_fixed_places(op):
            self._concat(op)

    def _insert(self, op: tensor.InsertSlice) -> None:
        if self._replaces_everything(op):
            op.replace_with([op.source])
            self.count += 1
            return
        if self._update_in_step(op):
            self.count += 1
            return
        # What is still to be read of the destination must not be overwritten early. An assert may guard the slice.
        others = [user for user, _ in self._uses.contents(op.dest).uses[-2:] if user is not op]
        after = max(self._last_effect, *map(self._position, op.operands[1:]), *map(self._uses.end.__getitem__, others))
        piece = _unexpanded(op.source)
        if start := self._find_start(piece, op, after):
            op.source = piece
            self._redirect(start, piece, tensor.ExtractSlice(op.dest, op.offsets, op.sizes, op.strides, piece.type))

    def _replaces_everything(self, op: tensor.InsertSlice) -> bool:
        """Whether the slice is all of a temporary, so that the source can serve as the result."""
        empty = self._origins[op.result].op
        if not isinstance(empty, tensor.Empty) or empty.block is not op.block or op.source.type is not op.dest.type:
            return False
        return (
            self._are_equal(op.sizes, ir.LinearForm.shape(op.dest))
            and set(op.offsets) <= {0}
            and set(op.strides) <= {1}
        )

    def _are_equal(self, a: Sequence[Term], b: Sequence[Term]) -> bool:
        return all(map(self._uses.bounds.are_equal, a, b))

    def _update_in_step(self, op: tensor.InsertSlice) -> bool:
        """As in `x[1:] += y`, the piece may be computed from the slice that it replaces, element by element."""
        piece, producer = op.source, op.source.op
        if not isinstance(producer, linalg.Structured) or producer.block is not op.block or len(piece.uses) > 1:
            return False
        output = producer.destination_indices[piece.index]
        if isinstance(producer.operands[output].op, tensor.ExtractSlice):
            return False
        for old in producer.inputs:
            if _is_replaced_by(old, op, self._uses.bounds) and can_overwrite(
                producer, output, old, self._uses, ignoring=op
            ):
                overwrite(producer, output, old)
                return True
        return False

    def _pad(self, op: tensor.Pad) -> None:
        border, sizes = uniform_border(op), self._sizes(op.source)
        if border is not None and sizes and (start := self._find_start(op.source, op, self._position(border))):
            self._assemble(op, [_Piece(op.source, op.low, sizes, start)], border)

    def _concat(self, op: tensor.Concat) -> None:
        """A piece is placed only if its dynamic sizes are those of the first, since an assert may guard them."""
        offsets = accumulate((value.type.shape[op.dim] or 0 for value in op.inputs), initial=0)
        parts = zip(map(_unexpanded, op.inputs), op.inputs, offsets, strict=False)
        parts_in_order = sorted(parts, key=lambda part: self._position(part[0]))
        first = next(filter(None, (self._sizes(given) for _, given, _ in parts_in_order)), None)
        if first is None:
            return
        pieces, after = [], 0
        for value, given, offset in parts_in_order:
            corner = [offset if dim == op.dim else 0 for dim in range(given.type.rank)]
            sizes = _with_sizes(given.type.shape, first)
            start = None
            if (own := self._sizes(given)) is not None and self._are_equal(own, sizes):
                sizes, start = own, self._find_start(value, op, after)
            pieces.append(_Piece(value, corner, sizes, start))
            after = self._position(value) if start else after
        if any(piece.start for piece in pieces):
            self._assemble(op, sorted(pieces, key=lambda piece: piece.start is None), None)

    def _assemble(self, op: tensor.Pad | tensor.Concat, pieces: Sequence[_Piece], border: Value | None) -> None:
        """Each piece is taken out of the whole, computed and put back before the next one starts."""
        assert pieces[0].start is not None
        with Builder(op.block, pieces[0].start[0], op.location) as builder:
            whole = empty = builder.emit(tensor.Empty(_dynamic_sizes(op, pieces[0]), op.result.type))
        whole.name = op.result.name
        if border is not None:
            whole = builder.emit(linalg.Fill([border], [whole]))
        for value, corner, sizes, start in pieces:
            box = corner, sizes, [1] * len(corner)
            if start:
                self._redirect(start, value, tensor.ExtractSlice(whole, *box, value.type))
            builder.anchor = value.op.next if start and value.op else op
            insertion = builder.insert(tensor.InsertSlice(value, whole, *box))
            self._uses.stands_for(insertion, value.op if start and value.op else op)
            whole = insertion.result
        op.replace_with([whole])
        self._assembled[whole] = first_use = next(iter(empty.uses))
        self._wholes[empty] = None
        self._origins[whole] = empty
        self._uses.stands_for(first_use[0], pieces[0].start[0])

    def _sizes(self, value: Value[ir.TensorType]) -> tuple[MixedIndex, ...] | None:
        """Returns the sizes of a tensor as values that exist before the first op of its chain, if there are such."""
        empty = self._origins.get(value, value).op
        if value.type.dynamic_dims and not isinstance(empty, tensor.Empty):
            return None
        dynamic = iter(empty.dynamic_sizes if isinstance(empty, tensor.Empty) else ())
        return tuple(next(dynamic) if size is None else size for size in value.type.shape)

    def _position(self, value: Value) -> int:
        return self._uses.end.get(value.op, 0) if value.op else 0

    def _find_start(self, piece: Value, user: Op, after: int) -> Use | None:
        """Returns the earliest destination past a position at which the chain that gives `piece` can start."""
        start, value = None, piece
        while (op := value.op) and op.block is user.block and value not in self._claimed:
            inner = self._assembled.get(value)
            if not (inner or isinstance(op, _UPDATES)):
                break
            self._claimed[value] = None
            position = self._uses.start.get(inner[0] if inner else op, 0)
            if position <= after or not self._may_have_gaps(value, is_last=value is piece):
                break
            if not isinstance(op, _UPDATES):
                return inner
            index = op.destination_indices[value.index]
            value = op.operands[index]
            if isinstance(value.op, tensor.ExtractSlice):  # the program has chosen a place for it
                return None
            if self._uses.overwrites(op, index):
                start = op, index
        return start

    def _may_have_gaps(self, value: Value, is_last: bool) -> bool:
        """Whether the value can lie in a slice. A reshape or a return would copy it, and so would a second writer."""
        uses = [use for use in value.uses if not _is_expanded_piece(use[0])]
        if any(self._uses.role(*use) in (Role.VIEW, Role.ESCAPE) for use in uses):
            return False
        writes = [use for use in uses if self._uses.role(*use) is Role.WRITE]
        return all(self._uses.overwrites(*use) for use in writes) if is_last else len(writes) == 1

    def _redirect(self, start: Use, piece: Value, place: tensor.ExtractSlice) -> None:
        """Start the chain in `place`. An op that used the piece only as a shape gets an empty tensor instead."""
        Builder.before(start[0]).insert(place)
        old = value_at(start)
        for use in list(old.uses) if old in self._wholes else [start]:
            replace_destination(*use, place.result)
        self.count += 1
        dynamic_sizes = [size for size in place.sizes if isinstance(size, Value)]
        for user, index in list(piece.uses):
            if self._uses.overwrites(user, index):
                user.set_operand(index, Builder.before(user).emit(tensor.Empty(dynamic_sizes, piece.type)))


def _dynamic_sizes(op: tensor.Pad | tensor.Concat, piece: _Piece) -> list[Value]:
    """Emits the dynamic sizes of the whole. A concat has those of any piece."""
    sizes = piece.sizes
    if isinstance(op, tensor.Pad):
        sizes = [size + (low + high) for size, low, high in zip(sizes, op.low, op.high, strict=True)]
    return as_values(sizes[dim] for dim in op.result.type.dynamic_dims)


def _is_expanded_piece(op: Op | None) -> bool:
    """Whether the op adds dimensions of size 1 only to fit a larger tensor, as a slice of lower rank can."""
    if not (isinstance(op, tensor.ExpandShape) and is_unit_reshape(op) and is_static(op.result)):
        return False
    return all(
        isinstance(user, tensor.Concat) or (isinstance(user, tensor.InsertSlice) and index == 0)
        for user, index in op.result.uses
    )


def _unexpanded(piece: Value[ir.TensorType]) -> Value[ir.TensorType]:
    op = piece.op
    return op.source if isinstance(op, tensor.ExpandShape) and _is_expanded_piece(op) else piece


def _is_replaced_by(value: Value, insertion: tensor.InsertSlice, bounds: ValueBounds) -> bool:
    """Whether the value is taken from the very place that `insertion` replaces."""
    op = value.op
    if not isinstance(op, tensor.ExtractSlice) or op.source is not insertion.dest:
        return False
    return part_key(op, bounds) == part_key(insertion, bounds)


def _with_sizes(shape: ir.Shape, sizes: Sequence[MixedIndex]) -> tuple[MixedIndex, ...]:
    return tuple(size if static is None else static for static, size in zip(shape, sizes, strict=True))


def has_fixed_places(op: tensor.Pad | tensor.Concat) -> bool:
    """Whether each piece has static offsets, is dynamic where the whole is, and is not known to be empty."""
    dynamic = op.result.type.dynamic_dims
    if isinstance(op, tensor.Pad):
        pieces, amounts = [op.source], ir.static_part([*op.low, *op.high])
        is_fixed = all(amount is not None and amount >= 0 for amount in amounts)
    else:
        pieces, is_fixed = list(op.inputs), op.dim not in dynamic
    return is_fixed and all(piece.type.dynamic_dims == dynamic and 0 not in piece.type.shape for piece in pieces)

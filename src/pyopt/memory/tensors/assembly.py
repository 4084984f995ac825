"""Computes the pieces of a concat, a pad or an inserted slice where they are to end up."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from pyopt import ir
from pyopt.bufferize.one_shot.interface import tensors, value_at
from pyopt.dialects import arith, linalg, tensor
from pyopt.ir import Builder, MixedIndex, Op, Use, Value
from pyopt.manager import Pass
from pyopt.memory.tensors.concats import join_before_collapsing
from pyopt.memory.tensors.reuse import can_overwrite, overwrite, replace_destination
from pyopt.memory.tensors.uses import (
    Role,
    Uses,
    analyse_functions,
    destination_of,
    is_static,
    is_unit_reshape,
)

_UPDATES = (linalg.Structured, tensor.Insert)


class AssembleInPlace(Pass, name="assemble-in-place"):
    """Compute the pieces of a concat, a pad or an inserted slice where they are to end up."""

    def run(self, op: Op) -> None:
        self.statistics["placed"] += assemble_in_place(op)


def assemble_in_place(root: Op) -> int:
    """Returns how many pieces no longer need a copy."""
    for concat in root.walk(tensor.Concat):
        join_before_collapsing(concat)
    count = 0
    for uses in analyse_functions(root):
        assembler = _Assembler(uses)
        for op in (op for op in uses.ops() if not op.erased):
            assembler.visit(op)
        count += assembler.count
    return count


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
        """Those empty tensors."""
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
        """And the destination is a temporary, so that it does not matter which buffer the result has."""
        empty = self._origins[op.result].op
        if not isinstance(empty, tensor.Empty) or empty.block is not op.block or op.source.type is not op.dest.type:
            return False
        return tuple(op.sizes) == self._sizes(op.result) and set(op.offsets) <= {0} and set(op.strides) <= {1}

    def _update_in_step(self, op: tensor.InsertSlice) -> bool:
        """As in `x[1:] += y`, the piece may be computed from the slice that it replaces, element by element."""
        piece, producer = op.source, op.source.op
        if not isinstance(producer, linalg.Structured) or producer.block is not op.block or len(piece.uses) > 1:
            return False
        output = producer.destination_indices[piece.index]
        if isinstance(producer.operands[output].op, tensor.ExtractSlice):
            return False
        for old in producer.inputs:
            if _is_replaced_by(old, op) and can_overwrite(producer, output, old, self._uses, ignoring=op):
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
            start = self._find_start(value, op, after) if self._sizes(given) == sizes else None
            pieces.append(_Piece(value, corner, sizes, start))
            after = self._position(value) if start else after
        if any(piece.start for piece in pieces):
            self._assemble(op, sorted(pieces, key=lambda piece: piece.start is None), None)

    def _assemble(self, op: tensor.Pad | tensor.Concat, pieces: Sequence[_Piece], border: Value | None) -> None:
        """Each piece is taken out of the whole, computed and put back before the next one starts."""
        assert pieces[0].start is not None
        builder = Builder(op.block, pieces[0].start[0], op.location)
        whole = empty = builder.emit(tensor.Empty(_dynamic_sizes(op, pieces[0], builder), op.result.type))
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
        """If they are known before the first op of its chain."""
        empty = self._origins.get(value, value).op
        if value.type.dynamic_dims and not isinstance(empty, tensor.Empty):
            return None
        dynamic = iter(empty.dynamic_sizes if isinstance(empty, tensor.Empty) else ())
        return tuple(next(dynamic) if size is None else size for size in value.type.shape)

    def _position(self, value: Value) -> int:
        return self._uses.end.get(value.op, 0) if value.op else 0

    def _find_start(self, piece: Value, user: Op, after: int) -> Use | None:
        """The earliest destination past a position whose contents do not matter, in the chain that gives `piece`."""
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
            if self._uses.role(op, index) is Role.OVERWRITE:
                start = op, index
        return start

    def _may_have_gaps(self, value: Value, is_last: bool) -> bool:
        """A reshape or a return may need it without them, and a second writer would need a copy."""
        roles = [self._uses.role(*use) for use in value.uses if not _is_expanded_piece(use[0])]
        writes = roles.count(Role.OVERWRITE) + roles.count(Role.UPDATE)
        if Role.VIEW in roles or Role.ESCAPE in roles:
            return False
        return Role.UPDATE not in roles if is_last else writes == 1

    def _redirect(self, start: Use, piece: Value, place: tensor.ExtractSlice) -> None:
        Builder.before(start[0]).insert(place)
        old = value_at(start)
        for use in list(old.uses) if old in self._wholes else [start]:
            replace_destination(*use, place.result)
        self.count += 1
        dynamic_sizes = [size for size in place.sizes if isinstance(size, Value)]
        for user, index in list(piece.uses):
            if self._uses.role(user, index) is Role.OVERWRITE:
                user.set_operand(index, Builder.before(user).emit(tensor.Empty(dynamic_sizes, piece.type)))


def _dynamic_sizes(op: tensor.Pad | tensor.Concat, piece: _Piece, builder: Builder) -> list[Value]:
    """Those of the whole."""
    sizes = []
    for dim, size in enumerate(piece.sizes):
        if isinstance(size, Value):
            added = ir.static_sum(ir.static_part([op.low[dim], op.high[dim]])) if isinstance(op, tensor.Pad) else 0
            sizes.append(
                builder.emit(arith.AddI(size, builder.emit(arith.Constant.of(added, ir.INDEX)))) if added else size
            )
    return sizes


def _is_expanded_piece(op: Op | None) -> bool:
    """Whether it adds dimensions of size 1 only to fit a larger tensor, which a slice of lower rank does as well."""
    if not (isinstance(op, tensor.ExpandShape) and is_unit_reshape(op) and is_static(op.result)):
        return False
    return all(
        isinstance(user, tensor.Concat) or (isinstance(user, tensor.InsertSlice) and index == 0)
        for user, index in op.result.uses
    )


def _unexpanded(piece: Value[ir.TensorType]) -> Value[ir.TensorType]:
    op = piece.op
    return op.source if isinstance(op, tensor.ExpandShape) and _is_expanded_piece(op) else piece


def _is_replaced_by(value: Value, insertion: tensor.InsertSlice) -> bool:
    """Whether the value is taken from the very place that `insertion` replaces."""
    op = value.op
    if not isinstance(op, tensor.ExtractSlice) or op.source is not insertion.dest:
        return False
    return (op.offsets, op.sizes, op.strides) == (insertion.offsets, insertion.sizes, insertion.strides)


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


def uniform_border(op: tensor.Pad) -> Value | None:
    """The one value of all the padding, if a fill can write it."""
    body = op.body.entry
    (border,) = body.terminator.operands
    is_uniform = body.first is body.last and border.block is not body and ir.element_of(border.type) is border.type
    return border if is_uniform else None

"""Makes transfers simpler: transposes and broadcasts become ops of their own, and plain transfers loads and stores."""

from __future__ import annotations

from functools import partial
from itertools import takewhile

from pyopt import ir
from pyopt.dialects import vector
from pyopt.rewrite import Pattern, Patterns, Rewriter
from pyopt.rewrite.emit import emit
from pyopt.rewrite.emit.vectors import spread, transposed

PERMUTATION_PATTERNS = Patterns()
_BROADCAST = ir.AffineConstant(0)


def _is_plain(op: vector.Transfer) -> bool:
    return not op.masking_op and not isinstance(op.base.type.element, ir.VectorType)


def _minor_order(op: vector.Transfer) -> list[int] | None:
    """The vector's dimensions in an order that follows the innermost of the base. Broadcasts fill gaps, or lead."""
    dims, rank = op.permutation_map.positions, op.base.type.rank
    spare = [lane for lane, dim in enumerate(dims) if dim is None]
    first = min((dim for dim in dims if dim is not None), default=rank)
    if rank - first > len(dims):
        return None
    inner = [dims.index(dim) if dim in dims else spare.pop() for dim in reversed(range(first, rank))]
    return spare + inner[::-1]


@PERMUTATION_PATTERNS.on(vector.TransferRead)
def _simplify_read(op: vector.TransferRead, rewriter: Rewriter) -> bool:
    results, lanes = op.permutation_map.results, range(op.vector_type.rank)
    if not _is_plain(op) or (order := _minor_order(op)) is None:
        return rewriter.fail("it is masked, or skips dimensions")
    kept = order[sum(1 for _ in takewhile(lambda lane: results[lane] is _BROADCAST, order)) :]
    if kept == list(lanes) or (op.mask and not kept):
        return rewriter.fail("it is as simple as can be")
    shape, map = op.vector_type.shape, op.permutation_map.replace(results=tuple(results[lane] for lane in kept))
    type, whole = (op.vector_type.replace(shape=tuple(shape[lane] for lane in own)) for own in (kept, order))
    in_bounds = [op.in_bounds[lane] for lane in kept]
    value = emit(vector.TransferRead(op.base, op.indices, op.padding, type, map, in_bounds, op.mask))
    return rewriter.replace(op, transposed(spread(value, whole), order, lanes))


@PERMUTATION_PATTERNS.on(vector.TransferWrite)
def _simplify_write(op: vector.TransferWrite, rewriter: Rewriter) -> bool:
    dims, rank = [dim or 0 for dim in op.permutation_map.positions], op.base.type.rank
    skipped = [dim for dim in range(min(dims, default=rank), rank) if dim not in dims]
    if op.is_minor_identity or not _is_plain(op) or (skipped and op.mask):
        return rewriter.fail("it is masked, or as simple as can be")
    value = spread(op.value_to_store, op.vector_type.replace(shape=(1,) * len(skipped) + op.vector_type.shape))
    order, in_bounds = sorted(skipped + dims), dict(zip(dims, op.in_bounds, strict=True))
    value, promises = transposed(value, skipped + dims, order), [in_bounds.get(dim, True) for dim in order]
    return rewriter.replace(op, vector.TransferWrite(value, op.base, op.indices, in_bounds=promises, mask=op.mask))


def load_store_patterns(most_dims: int | None) -> Patterns:
    return Patterns([Pattern("transfer_to_load_or_store", (vector.Transfer,), partial(_as_load_or_store, most_dims))])


def _as_load_or_store(most_dims: int | None, op: vector.Transfer, rewriter: Rewriter) -> bool:
    base, type = op.base.type, op.vector_type
    is_dense = isinstance(base, ir.MemRefType) and base.strided and base.strided.strides[-1:] in ((), (1,))
    # Each lane follows one of the last dimensions, in their order, unless it is a broadcast.
    dims = op.permutation_map.positions
    is_minor = all(dim in (None, at) for at, dim in enumerate(dims, base.rank - len(dims))) and len(dims) <= base.rank
    is_whole = base.element is type.element or (base.element is type and not op.mask)
    if not (is_dense and is_minor and is_whole and all(op.in_bounds)) or op.masking_op or (op.mask and None in dims):
        return rewriter.fail("it is not a dense transfer within the bounds of a memref")
    if type.rank > (type.rank if most_dims is None else most_dims) or (op.mask and type.rank != 1):
        return rewriter.fail("it has too many dimensions")
    place = op.base, op.indices
    if isinstance(op, vector.TransferRead):
        if op.mask:
            return rewriter.replace(op, vector.MaskedLoad(*place, op.mask, spread(op.padding, type)))
        shape = tuple(1 if at < len(dims) and dims[at] is None else size for at, size in enumerate(type.shape))
        return rewriter.replace(op, spread(emit(vector.Load(*place, type.replace(shape=shape))), type))
    value = op.operands[0]
    return rewriter.replace(op, vector.MaskedStore(*place, op.mask, value) if op.mask else vector.Store(value, *place))

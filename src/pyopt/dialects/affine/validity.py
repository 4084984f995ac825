"""Which values an affine op may use as dimensions and as symbols.

A symbol is fixed for a whole run of the nearest `AffineScope` op. A dimension may also follow the affine loops.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from pyopt import ir
from pyopt.ir import Op, Value
from pyopt.ir.constants import constant_integer
from pyopt.ir.registry import dialect_of
from pyopt.ir.traits import AffineScope, NoEffects, Pure
from pyopt.ir.verifier import verifier_memo

_INDEX_MAPS = ("affine.apply", "affine.delinearize_index", "affine.linearize_index")
_SIZE_FIELDS = {"memref.alloc": "dynamic_sizes", "memref.subview": "sizes", "memref.view": "sizes"}

_Need = tuple[Value, bool]
"""A value that must be a symbol, or if the flag is set, at least a dimension."""


def is_valid_symbol(value: Value, user: Op) -> bool:
    return _holds((value, False), user)


def is_valid_dim(value: Value, user: Op) -> bool:
    """Every valid symbol is also a valid dimension."""
    return _holds((value, True), user)


def follows_loop(value: Value, user: Op) -> bool:
    """Whether it is a dimension and no symbol."""
    return not is_valid_symbol(value, user) and is_valid_dim(value, user)


def supporting_ops(users: Iterable[Op]) -> set[Op]:
    """The ops below the top level of an affine scope from which `users` get their dimensions and symbols."""
    found: set[Op] = set()
    for user in users:
        _, varying = _scope_of(user)
        pending = [value for value in user.operands if is_valid_dim(value, user)]
        while pending:
            op = pending.pop().op
            if op is not None and op not in found and op.block.parent in varying:
                found.add(op)
                pending += op.operands
    return found


def verify_inputs(op: Op, values: Sequence[Value], num_dims: int) -> None:
    """The first `num_dims` values must be dimensions, and the rest symbols."""
    for position, value in enumerate(values):
        if not _holds((value, position < num_dims), op):
            rule = "a dimension: it must be an affine function of symbols and affine induction variables"
            if position >= num_dims:
                rule = "a symbol: it must be an index that is fixed throughout the function"
            error = op.error(f"cannot use {value.name or f'input {position}'} as {rule}")
            raise error.note("defined here", value.location)


def _holds(first: _Need, user: Op) -> bool:
    scope, varying = _scope_of(user)
    known: dict[_Need, bool] = verifier_memo().setdefault((_holds, scope), {})  # or a long chain would be quadratic
    pending, seen = [first], {first}
    while pending:
        value, as_dim = need = pending.pop()
        if known.get(need) or (value.type is ir.INDEX and value.block.parent not in varying):
            continue
        needs = _needs(value, as_dim) if value.type is ir.INDEX and need not in known else None
        if needs is None:
            known[first] = False
            return False
        pending += [need for need in needs if need not in seen]
        seen.update(needs)
    known.update(dict.fromkeys(seen, True))
    return True


def _scope_of(user: Op) -> tuple[Op | None, set[ir.Region | None]]:
    """The affine scope of `user`, and the regions around `user` that lie below the top level of that."""
    regions: set[ir.Region | None] = set()
    inner = user
    for outer in user.ancestors():
        if AffineScope in outer.traits:
            return outer, regions
        regions.add(inner.block.parent)
        inner = outer
    return None, regions


def _needs(value: Value, as_dim: bool) -> list[_Need] | None:
    """What makes a value valid that is defined below the top level; None if nothing does."""
    op = value.op
    if op is None:
        return [] if as_dim and _is_affine_induction_variable(value) else None
    if op.name in ("memref.dim", "tensor.dim"):
        return _size_needs(op.operands[0], constant_integer(op.operands[1]))
    if Pure in op.traits or NoEffects in op.traits:
        return [(operand, as_dim and op.name in _INDEX_MAPS) for operand in op.operands]
    return None


def _is_affine_induction_variable(argument: Value) -> bool:
    loop = argument.block.parent_op
    if not isinstance(loop, ir.LoopLike) or dialect_of(loop.name) != "affine":
        return False
    return not isinstance(loop, ir.CountedLoop) or argument is loop.induction_variable


def _size_needs(shaped: Value, dim: int | None) -> list[_Need] | None:
    """A size is a symbol if its tensor or buffer is made at the top level, or is made with a symbol for that size."""
    owner = shaped.block.parent_op
    if owner is not None and AffineScope in owner.traits:
        return []
    while shaped.op is not None and shaped.op.name == "memref.cast" and isinstance(shaped.type, ir.MemRefType):
        shaped = shaped.op.operands[0]
    op, type = shaped.op, shaped.type
    if op is None or op.name not in _SIZE_FIELDS or not isinstance(type, ir.MemRefType):
        return None
    if dim is None or not 0 <= dim < type.rank:
        return None
    sizes = [op.operands[index] for index in op.operand_indices(_SIZE_FIELDS[op.name])]
    return [(size, False) for at, size in zip(type.dynamic_dims, sizes, strict=False) if at == dim]

"""What the passes on nests of affine loops share."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt import ir
from pyopt.analysis import ValueBounds
from pyopt.dialects import affine, memref
from pyopt.ir import LinearForm, Op, Value


def bounds_of(loop: Op) -> range:
    """The values of the induction variable, if they are constants; otherwise none."""
    assert isinstance(loop, affine.For)
    lower, upper = loop.lower.constant, loop.upper.constant
    return range(0) if lower is None or upper is None or not loop.step else range(lower, upper, loop.step)


def applied_form(form: LinearForm) -> affine.AppliedMap:
    """A sum of multiples of values that are valid dimensions."""
    terms = (ir.AffineDim(at) * factor for at, factor in enumerate(form.coefficients.values()))
    operands = tuple(atom for atom in form.coefficients if isinstance(atom, Value))
    return affine.AppliedMap(ir.AffineMap(len(operands), 0, (sum(terms, ir.AffineConstant(form.constant)),)), operands)


def shrink_buffer(buffer: Value, outer: Sequence[affine.For]) -> None:
    """Array contraction. Nothing may pass through the buffer from one iteration of the `outer` loops to another.

    That holds if all its accesses lie within them, and each of those loops has a dimension whose subscript is that loop
    plus a constant in every access. Such a dimension gets the size 1.
    """
    accesses = [user for user in buffer.users if not isinstance(user, memref.Dealloc)]
    type, allocation = buffer.type, buffer.op
    if not isinstance(allocation, memref.AllocLike) or allocation.parent is not outer[0].parent or allocation.operands:
        return
    plain = [it for it in accesses if isinstance(it, affine.Load | affine.Store) and outer[-1].contains(it)]
    if plain != accesses or not isinstance(type, ir.MemRefType) or type.layout is not None:
        return
    bounds = ValueBounds(index_wraps=False)
    forms = [set(map(bounds.form, each)) for each in zip(*(access.subscripts() for access in plain), strict=True)]
    drivers = {dim: (form - form.constant).leaf for dim, own in enumerate(forms) if len(own) == 1 for form in own}
    variables = [loop.induction_variable for loop in outer]
    dims = [dim for dim, driver in drivers.items() if driver in variables]
    if {drivers[dim] for dim in dims} != set(variables):
        return
    buffer.type = type.replace(shape=tuple(1 if dim in dims else size for dim, size in enumerate(type.shape)))
    for access in plain:
        results = (ir.AffineConstant(0) if dim in dims else each for dim, each in enumerate(access.map.results))
        access.map = access.map.replace(results=tuple(results))

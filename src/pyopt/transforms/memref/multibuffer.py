"""Gives successive iterations of a loop different copies of a scratch buffer, so that they could overlap."""

from __future__ import annotations

from pyopt import ir
from pyopt.analysis.graphs import closure
from pyopt.dialects import linalg, memref
from pyopt.ir import Op, Value
from pyopt.ir.traits import Terminator
from pyopt.rewrite.emit import emit, insert, quotient, remainder
from pyopt.rewrite.emit.emitter import emitter_for
from pyopt.rewrite.emit.indices import expand_form
from pyopt.transforms.base import TransformError


def multibuffer(op: Op, factor: int, *, assume_scratch: bool = False) -> memref.Alloc:
    """Each iteration must start by overwriting the whole buffer, or else the caller must say that it is scratch."""
    if not isinstance(op, memref.Alloc) or op.result.type.layout is not None:
        raise TransformError(op, "which is not a 'memref.alloc' with the identity layout")
    buffer, type = op.result, op.result.type
    users = [user for user in buffer.users if not isinstance(user, memref.Dealloc)]
    holders = users[0].ancestors() if users else ()
    loop = next((it for it in holders if isinstance(it, ir.CountedLoop) and all(map(it.contains, users))), None)
    if loop is None or loop.contains(op) or len(loop.inductions()[0].lower) != 1:
        raise TransformError(op, "whose uses are not all within one later loop")
    if loop.inductions()[0].variable.type is not ir.INDEX:
        raise TransformError(op, "whose loop does not count in 'index'")
    first = next(each for each in loop.body_block if any(map(each.contains, users)))
    if not (assume_scratch or _overwrites(first, buffer)):
        raise TransformError(op, "whose contents may pass from one iteration to the next", is_hazard=True)
    views = closure(buffer.users, lambda it: [user for r in it.results if _is_view(r) for user in r.users])
    if any(not isinstance(it, memref.SubView | memref.Dealloc) and _needs_type(it) for it in views):
        raise TransformError(op, "which has a user that needs its exact type")
    with emitter_for(op):
        copies = insert(
            memref.Alloc(op.dynamic_sizes, type.replace(shape=(factor, *type.shape)), alignment=op.alignment)
        )
    with emitter_for(loop.body_block.first or loop):
        (induction,) = loop.inductions()
        turn = remainder(
            quotient(induction.variable - expand_form(induction.lower[0]), expand_form(induction.step)), factor
        )
        box = [turn, *[0] * type.rank], [1, *op.result_sizes], [1] * (type.rank + 1)
        layout = ir.StridedLayout(ir.dense_strides(type.shape), None)
        own = emit(memref.SubView(copies.result, *box, type.replace(layout=layout)))
    buffer.replace_uses(own, where=users.__contains__)
    _retype_subviews(own)
    op.replace_with(copies.results)
    return copies


def _overwrites(op: Op, buffer: Value) -> bool:
    if isinstance(op, linalg.Fill | linalg.Copy):
        return op.outputs[0] is buffer and buffer not in op.inputs
    return isinstance(op, memref.Copy) and op.target is buffer and op.source is not buffer


def _is_view(value: Value) -> bool:
    return isinstance(value.op, memref.SubView)


def _needs_type(op: Op) -> bool:
    gives_memref = any(isinstance(type, ir.MEMREF_TYPES) for type in op.result_types)
    return gives_memref or isinstance(op, ir.CallLike | ir.RegionBranch) or Terminator in op.traits


def _retype_subviews(source: Value) -> None:
    for view in (user for user in source.users if isinstance(user, memref.SubView)):
        view.result.type = view.result.type.replace(layout=memref.strided_layout(view.result.type).replace(offset=None))
        _retype_subviews(view.result)

"""Whether the iterations of a structured op may be reordered: not if an output overlaps another operand."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import reduce

from pyopt import ir
from pyopt.dialects import arith, linalg, memref
from pyopt.ir import Op, Value
from pyopt.lowering.emitter import Emitter, lower
from pyopt.lowering.layout import Layout, element_bytes
from pyopt.lowering.linalg_to_loops import convert_linalg_to_loops
from pyopt.lowering.nests import enter_branches
from pyopt.lowering.regular import is_regular, iterations, kept_loops
from pyopt.rewrite import Pattern, Patterns

_WORTH_A_TEST = 256
"""In iterations."""


def origin(view: Value) -> Value:
    """The memref of which this one is a view."""
    while isinstance(view.op, ir.ViewLike):
        view = view.op.operands[0]
    return view


def are_distinct(a: Value, b: Value) -> bool:
    """Whether two origins are sure to be different buffers."""
    fresh = [isinstance(value.op, memref.AllocLike) for value in (a, b)]
    return a is not b and (all(fresh) or (any(fresh) and any(map(_precedes_function, (a, b)))))


def _precedes_function(value: Value) -> bool:
    if value.op is not None:
        return isinstance(value.op, memref.GetGlobal)
    return isinstance(value.block.parent_op, ir.FunctionLike) and value.block.previous is None


def _doubtful_pairs(op: linalg.Structured) -> Iterator[tuple[Value, Value]]:
    maps, elementwise = op.indexing_maps, len(kept_loops(op)) == op.num_loops
    for at, output in enumerate(op.outputs, len(op.inputs)):
        for other, operand in enumerate(op.operands[:at]):
            in_place = elementwise and operand is output and maps[other] is maps[at]
            if isinstance(operand.type, ir.MemRefType) and not (
                in_place or are_distinct(*map(origin, (operand, output)))
            ):
                yield operand, output


def is_free(op: Op, assume_disjoint: bool) -> bool:
    """Whether it is a regular structured op whose parallel loops may run in any order."""
    return isinstance(op, linalg.Structured) and is_regular(op) and (assume_disjoint or not any(_doubtful_pairs(op)))


def rewrite_free_ops(root: Op, rewrite: Callable[[linalg.Structured, Emitter], bool], assume_disjoint: bool) -> None:
    """`rewrite` builds the loops that stand for an op, or returns False. What it builds in vain is erased."""

    def attempt(op: linalg.Structured, emitter: Emitter) -> bool:
        return is_free(op, assume_disjoint) and rewrite(op, emitter) and emitter.erase(op)

    old = set(root.walk())
    lower(root, Patterns([Pattern("rewrite", (linalg.Structured,), attempt)]))
    for op in reversed(list(root.walk())):
        if op not in old and op.results and not op.regions and ir.is_dead(op):
            op.erase()


def guard_overlaps(root: Op) -> None:
    """Afterwards no regular structured op runs on overlapping operands: plain loops do that."""
    lower(root, Patterns([Pattern("guard", (linalg.Structured,), _guard)]))


def _guard(op: linalg.Structured, emitter: Emitter) -> bool:
    if not is_regular(op) or not (pairs := dict.fromkeys(_doubtful_pairs(op))):
        return False
    if iterations(op) < _WORTH_A_TEST:
        convert_linalg_to_loops(op.block.region.op, "scf", [op])
        return True
    spans = {view: _addresses(emitter, view) for view in dict.fromkeys(view for pair in pairs for view in pair)}

    def precedes(a: Value, b: Value) -> Value:
        return emitter.emit(arith.CmpI("ule", spans[a][1], spans[b][0]))

    tests = [emitter.emit(arith.OrI(precedes(a, b), precedes(b, a))) for a, b in pairs]
    apart, overlapping = enter_branches(emitter, reduce(lambda a, b: emitter.emit(arith.AndI(a, b)), tests))
    overlapping.insert(op.clone())
    convert_linalg_to_loops(overlapping.block.region.op, "scf")
    apart.move(op)
    return True


def _addresses(emitter: Emitter, view: Value) -> list[Value]:
    """That of the first byte, and that after the last."""
    base, size = emitter.emit(memref.ExtractAlignedPointerAsIndex(view)), element_bytes(view.type)
    return emitter.values(
        emitter.add(base, emitter.multiply(at, size)) for at in Layout.of(emitter, view).span(emitter)
    )

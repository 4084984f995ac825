"""Whether a structured op's iterations may be reordered: not if an output overlaps another operand or itself."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from pyopt import ir
from pyopt.dialects import linalg, memref
from pyopt.ir import Op, Value
from pyopt.rewrite import Pattern, Patterns
from pyopt.rewrite.emit.emitter import Emitter, lower
from pyopt.transforms.linalg.regular import is_regular, kept_loops


def origin(view: Value) -> Value:
    """The memref of which this one is a view."""
    while isinstance(view.op, ir.ViewLike):
        view = view.op.operands[0]
    return view


def are_distinct(a: Value, b: Value, *, disjoint_arguments: bool = False) -> bool:
    """Whether two origins are sure to be different buffers."""
    if isinstance(a.op, memref.GetGlobal) and isinstance(b.op, memref.GetGlobal):
        return a.op.global_name != b.op.global_name
    fresh, older = sum(isinstance(it.op, memref.AllocLike) for it in (a, b)), sum(map(precedes_function, (a, b)))
    return a is not b and fresh + older == 2 and (fresh > 0 or disjoint_arguments)


def precedes_function(value: Value) -> bool:
    """Whether it is an argument of its function, or a global."""
    if value.op is not None:
        return isinstance(value.op, memref.GetGlobal)
    return isinstance(value.block.parent_op, ir.FunctionLike) and value.block.previous is None


def doubtful_pairs(op: linalg.Structured, disjoint_arguments: bool = False) -> Iterator[tuple[Value, Value]]:
    maps, elementwise = op.indexing_maps, len(kept_loops(op)) == op.num_loops
    for at, output in enumerate(op.outputs, len(op.inputs)):
        for other, operand in enumerate(op.operands[:at]):
            in_place = elementwise and operand is output and maps[other] is maps[at]
            if isinstance(operand.type, ir.MemRefType) and not (
                in_place or are_distinct(origin(operand), origin(output), disjoint_arguments=disjoint_arguments)
            ):
                yield operand, output


def is_free(op: Op, assume_disjoint: bool) -> bool:
    """Whether it is a regular structured op whose parallel loops may run in any order."""
    return isinstance(op, linalg.Structured) and is_regular(op) and (assume_disjoint or not any(doubtful_pairs(op)))


def rewrite_free_ops(root: Op, rewrite: Callable[[linalg.Structured, Emitter], bool], assume_disjoint: bool) -> None:
    """`rewrite` builds the loops that stand for an op, or returns False. What it builds in vain is erased."""

    def attempt(op: linalg.Structured, emitter: Emitter) -> bool:
        return is_free(op, assume_disjoint) and rewrite(op, emitter) and emitter.erase(op)

    old = set(root.walk())
    lower(root, Patterns([Pattern("rewrite", (linalg.Structured,), attempt)]))
    for op in reversed(list(root.walk())):
        if op not in old and op.results and not op.regions and ir.is_dead(op):
            op.erase()

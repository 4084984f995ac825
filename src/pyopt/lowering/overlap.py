"""Whether a structured op's iterations may be reordered: not if an output overlaps another operand or itself."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial

from pyopt import ir
from pyopt.dialects import arith, linalg, memref
from pyopt.ir import MixedIndex, Op, Value
from pyopt.lowering.counting import minimum, product
from pyopt.lowering.emitter import Emitter, lower
from pyopt.lowering.layout import Layout, element_bytes
from pyopt.lowering.linalg_to_loops import convert_linalg_to_loops
from pyopt.lowering.nests import enter_branches
from pyopt.lowering.regular import is_regular, iterations, kept_loops
from pyopt.lowering.self_overlap import check_one_to_one, is_one_to_one
from pyopt.rewrite import Pattern, Patterns

_WORTH_A_TEST = 256
"""In iterations."""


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


def _doubtful_pairs(op: linalg.Structured, disjoint_arguments: bool = False) -> Iterator[tuple[Value, Value]]:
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


def guard_overlaps(root: Op, ops: Iterable[Op] | None = None, *, disjoint_arguments: bool = False) -> None:
    """Afterwards none of `ops`, by default the regular ones, runs on overlapping operands: plain loops do that."""
    guard = Pattern("guard", (linalg.Structured,), partial(_guard, disjoint_arguments))
    if ops is None:
        ops = [op for op in root.walk(linalg.Structured) if is_regular(op)]
    lower(root, Patterns([guard]), ops)


def _guard(disjoint_arguments: bool, op: linalg.Structured, emitter: Emitter) -> bool:
    if op.results:
        return False
    pairs = dict.fromkeys(_doubtful_pairs(op, disjoint_arguments))
    unproved = [output for output in op.outputs if not is_one_to_one(output, trust_arguments=disjoint_arguments)]
    if not pairs and not unproved:
        return False
    has_strides = all(type.strided for type in op.operand_types if isinstance(type, ir.MemRefType))
    if iterations(op) < _WORTH_A_TEST or not has_strides or False in map(is_one_to_one, unproved):
        convert_linalg_to_loops(op.block.region.op, "scf", [op])
        return True
    tests = [*_lie_apart(emitter, pairs), *(check_one_to_one(emitter, output) for output in unproved)]
    apart, overlapping = enter_branches(emitter, emitter.all_of(tests))
    overlapping.insert(op.clone())
    convert_linalg_to_loops(overlapping.block.region.op, "scf")
    apart.move(op)
    return True


def _lie_apart(emitter: Emitter, pairs: Iterable[tuple[Value, Value]]) -> list[Value]:
    """For each pair of memrefs, whether one ends before the other begins."""
    span = cache(partial(address_range, emitter))

    def precedes(a: Value, b: Value) -> Value:
        return emitter.compare("ule", span(a)[1], span(b)[0])

    return [emitter.emit(arith.OrI(precedes(a, b), precedes(b, a))) for a, b in pairs]


def address_range(emitter: Emitter, view: Value) -> list[MixedIndex]:
    """That of the first byte, and that after the last; 0 if it is empty. With no strides, only its start is known."""
    base, size = emitter.emit(memref.ExtractAlignedPointerAsIndex(view)), element_bytes(view.type)
    if not isinstance(view.type, ir.MemRefType) or view.type.strided is None:
        return [base, emitter.add(base, 1)]
    layout = Layout.of(emitter, view)
    occupied = minimum(emitter, product(emitter, layout.sizes), 1)
    return [emitter.multiply(emitter.add(base, emitter.multiply(at, size)), occupied) for at in layout.span(emitter)]

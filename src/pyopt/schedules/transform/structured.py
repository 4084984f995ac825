"""The steps on structured ops and loops, each a thin wrapper of a function in `pyopt.transforms`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from pyopt import ir
from pyopt.analysis import ValueBounds
from pyopt.dialects import linalg, transform
from pyopt.ir import MixedIndex, Op
from pyopt.ir.traits import Isolated
from pyopt.lowering.loops.overlap_guards import guard_overlap
from pyopt.rewrite.emit import ceil_quotient, maximum
from pyopt.rewrite.emit.emitter import emitter_for
from pyopt.schedules.state import STEPS, Payloads, SilenceableError, State
from pyopt.transforms.canonicalize import Canonicalize
from pyopt.transforms.linalg import (
    TransformError,
    interchange,
    pack,
    pad,
    peel,
    promote,
    tile,
    tile_to_forall,
    vectorize,
)
from pyopt.transforms.linalg.decomposition import lower_pack, lower_unpack
from pyopt.transforms.linalg.errors import as_structured, size_for_each_loop
from pyopt.transforms.linalg.fusion import fuse, fuse_producers
from pyopt.transforms.linalg.generalize import generalize
from pyopt.transforms.linalg.interface import tiling_of
from pyopt.transforms.linalg.regular import domain_of
from pyopt.transforms.scf.parallel import forall_to_for, forall_to_parallel
from pyopt.transforms.scf.subsets import hoist_subsets, hoist_transfers
from pyopt.transforms.scf.unrolling import unroll

_MOST_ELEMENTS = 1 << 16
_T = TypeVar("_T")
_F = TypeVar("_F", bound=Callable[..., Payloads])


class _Target(NamedTuple):
    """One of the ops that a step is applied to."""

    op: Op
    step: Any
    state: State
    position: int

    def sizes(self, given: Sequence[MixedIndex]) -> list[MixedIndex]:
        """A handle has an entry for each target: an integer, or an op that gives an index."""
        return [size if isinstance(size, int) else self._size(self.state[size]) for size in given]

    def numbers(self, given: Sequence[MixedIndex]) -> list[int]:
        numbers = list(map(ValueBounds().constant, self.sizes(given)))
        if None in numbers:
            raise SilenceableError(self.step, "needs sizes that are constants", self.op)
        return [number or 0 for number in numbers]

    def apply(self, function: Callable[..., _T], *arguments: Any, **options: Any) -> _T:
        """Calls a function that reorders iterations. Operands that may overlap are first tested, at run time."""
        op, blocks = self.op, self.state.disjoint_in
        is_disjoint = any(each.parent in blocks for each in (op, *op.ancestors()))
        if (
            not is_disjoint
            and isinstance(op, linalg.Structured)
            and tiling_of(op).may_overlap(op)
            and guard_overlap(op)
        ):
            blocks.add(op.block)
            is_disjoint = True
        return function(op, *arguments, **options, assume_disjoint=is_disjoint)

    def _size(self, entries: Sequence[Any]) -> MixedIndex:
        if self.position >= len(entries):
            raise SilenceableError(self.step, f"has a size with only {len(entries)} entries for its targets", self.op)
        if isinstance(entry := entries[self.position], ir.IntegerAttr):
            return entry.value
        if not isinstance(entry, Op) or entry.result_types != (ir.INDEX,):
            raise SilenceableError(self.step, "needs each size to be an integer, or an op that gives one index")
        if not any(each.parent is entry.parent and entry.is_before(each) for each in (self.op, *self.op.ancestors())):
            raise SilenceableError(self.step, "needs a size that is computed before the op", self.op)
        return entry.results[0]


def _for_each(step_class: type[Op]) -> Callable[[_F], _F]:
    """Registers a function of a step and one of its targets, and joins what that returns for all of them."""

    def register(apply: _F) -> _F:
        @STEPS.register(step_class)
        def step(op: Any, state: State) -> Payloads:
            targets = [_Target(each, op, state, at) for at, each in enumerate(state[op.target])]
            rows = [apply(op, _alive(target)) for target in targets]
            if any(len(row) != len(op.results) for row in rows):
                raise op.error(f"has {len(op.results)} results, but gives {len(rows[0])} handles for this payload")
            return [[item for row in rows for item in row[at]] for at in range(len(op.results))]

        return apply

    return register


def _alive(target: _Target) -> _Target:
    if target.op.erased:
        raise target.step.error("has a target within an earlier one, which it has replaced")
    return target


@_for_each(transform.TileUsingFor)
def _tile(step: transform.TileUsingFor, target: _Target) -> Payloads:
    tiled = target.apply(tile, target.sizes(step.tile_sizes), interchange=step.interchange)
    return [[tiled.op], *([loop] for loop in tiled.loops)]


@_for_each(transform.TileUsingForall)
def _tile_to_forall(step: transform.TileUsingForall, target: _Target) -> Payloads:
    sizes = target.sizes(step.tile_sizes or step.num_threads)
    if step.num_threads:
        with emitter_for(op := target.op):
            domain = tiling_of(op).iteration_domain(op)
            counts = zip(domain, size_for_each_loop(op, len(domain), sizes), strict=True)
            sizes = [0 if count == 0 else maximum(ceil_quotient(size, count), 1) for size, count in counts]
    tiled = target.apply(tile_to_forall, sizes, mapping=step.mapping)
    return [[tiled.op], tiled.loops]


@_for_each(transform.Fuse)
def _tile_and_fuse(step: transform.Fuse, target: _Target) -> Payloads:
    cut = tile_to_forall if step.use_forall else tile
    tiled = target.apply(cut, target.sizes(step.tile_sizes), interchange=target.numbers(step.interchange))
    if tiled.loops:
        fuse_producers(tiled.loops[0])
    return [[tiled.op], *([loop] for loop in tiled.loops)]


@STEPS.register(transform.FuseIntoContainingOp)
def _fuse(op: transform.FuseIntoContainingOp, state: State) -> Payloads:
    """One producer may feed another, so each round takes one that the loop already uses."""
    loop, pending, fused = state.only(op, op.containing_op), state[op.producer_op], list[Op]()
    while pending:
        used = (each for each in pending if any(loop.contains(user) for value in each.results for user in value.users))
        pending.remove(producer := next(used, pending[-1]))
        fused += fuse(producer, loop).ops
    return [fused, [loop]]


@_for_each(transform.Generalize)
def _generalize(step: Op, target: _Target) -> Payloads:
    return [[generalize(as_structured(target.op))]]


@_for_each(transform.Interchange)
def _interchange(step: transform.Interchange, target: _Target) -> Payloads:
    return [[target.apply(interchange, step.iterator_interchange).op]]


def _bounds(op: Op) -> list[int | None]:
    return list(map(ValueBounds().upper_bound, domain_of(as_structured(op))))


@_for_each(transform.Pad)
def _pad(step: transform.Pad, target: _Target) -> Payloads:
    """With no multiple, a loop grows to its bound."""
    bounds = _bounds(target.op)
    loops = step.padding_dimensions or range(len(bounds))
    if not set(loops) <= set(range(len(bounds))):
        raise TransformError(target.op, f"which does not have all of the loops {list(loops)}")
    wanted = dict(zip(loops, target.numbers(step.pad_to_multiple_of) or [1] * len(loops), strict=True))
    multiples = [(bound or 0) if wanted.get(loop) == 1 else wanted.get(loop, 0) for loop, bound in enumerate(bounds)]
    if any(bounds[loop] is None and wanted[loop] == 1 for loop in loops):
        raise TransformError(target.op, "which has a loop with no constant bound to pad it to")
    padded = target.apply(pad, multiples)
    return [[padded.op], padded.pads, padded.copies_out]


@_for_each(transform.Pack)
def _pack(step: transform.Pack, target: _Target) -> Payloads:
    return [[pack(target.op, target.numbers(step.packed_sizes)).op]]


@_for_each(transform.LowerPack)
def _lower_pack(step: Op, target: _Target) -> Payloads:
    return [[op] for op in lower_pack(target.op)]


@_for_each(transform.LowerUnpack)
def _lower_unpack(step: Op, target: _Target) -> Payloads:
    return [[op] for op in lower_unpack(target.op)]


@_for_each(transform.Promote)
def _promote(step: transform.Promote, target: _Target) -> Payloads:
    shaped = [at for at, type in enumerate(target.op.operand_types) if isinstance(type, ir.MemRefType | ir.TensorType)]
    return [[target.apply(promote, step.operands_to_promote or shaped).op]]


@_for_each(transform.Vectorize)
def _vectorize(step: transform.Vectorize, target: _Target) -> Payloads:
    """The vectors take their sizes from the bounds of the loops, so the sizes given must only hold those."""
    bounds, sizes = _bounds(target.op), step.static_vector_sizes
    if sizes and (
        len(sizes) != len(bounds) or any(b is None or b > size for b, size in zip(bounds, sizes, strict=True))
    ):
        raise TransformError(target.op, f"whose loops are not known to fit the vector sizes {list(sizes)}")
    target.apply(vectorize, most_elements=_MOST_ELEMENTS)
    return []


@_for_each(transform.VectorizeChildren)
def _vectorize_children(step: Op, target: _Target) -> Payloads:
    if Isolated not in target.op.traits:
        raise step.error(f"needs a target that is isolated from above, such as a function, not '{target.op.name}'")
    for op in list(target.op.walk(linalg.Structured, post_order=True)):
        with suppress(TransformError):
            target._replace(op=op).apply(vectorize, most_elements=_MOST_ELEMENTS)
    Canonicalize().run(target.op)
    return [[target.op]]


@_for_each(transform.HoistTransfers)
def _hoist_transfers(step: Op, target: _Target) -> Payloads:
    hoist_transfers(target.op)
    return [[target.op]]


@_for_each(transform.HoistSubsets)
def _hoist_subsets(step: Op, target: _Target) -> Payloads:
    if not isinstance(target.op, ir.CountedLoop):
        raise TransformError(target.op, "which is not a counted loop")
    hoist_subsets(target.op)
    return []


@_for_each(transform.Peel)
def _peel(step: transform.Peel, target: _Target) -> Payloads:
    main, peeled = peel(target.op, front=step.peel_front)
    if peeled is None and step.fail_if_already_divisible:
        raise TransformError(target.op, "whose step already divides its range")
    return [[main], [peeled] if peeled else []]


@_for_each(transform.Unroll)
def _unroll(step: transform.Unroll, target: _Target) -> Payloads:
    unroll(target.op, step.factor)
    return []


@_for_each(transform.ForallToFor)
def _forall_to_for(step: Op, target: _Target) -> Payloads:
    return [[loop] for loop in forall_to_for(target.op)]


@_for_each(transform.ForallToParallel)
def _forall_to_parallel(step: Op, target: _Target) -> Payloads:
    return [[forall_to_parallel(target.op)]]

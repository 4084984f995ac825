"""Shows that a function of one program refines that of another, by bounded symbolic execution.

The target refines the source if, on all inputs for which the source has no fault, it has none either, makes the same
external calls, and leaves the same results, memref arguments and globals, but for elements that the source leaves
undefined.

Every list of dynamic sizes within a bound is a *world* of its own, and so is each way for two memref arguments to
overlap. Within a world, values are symbolic. The bound doubles for as long as that stays cheap.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from pyopt import ir
from pyopt.checking.cases import Case
from pyopt.checking.inputs import has_dynamic_layout, placeable_arguments
from pyopt.checking.proving.executor import Event, Executor
from pyopt.checking.proving.memory import View
from pyopt.checking.proving.ops.memref import global_view
from pyopt.checking.proving.outcomes import BoundError, FaultError, UnknownError
from pyopt.checking.proving.paths import SymbolicPath
from pyopt.checking.proving.solver import Model, Solver
from pyopt.checking.proving.terms import SMTTerm, Terms, sort_of
from pyopt.checking.subjects import Subject
from pyopt.dialects import memref
from pyopt.interpreter.engine.harness import Placement
from pyopt.runtime.calling import entry_function
from pyopt.runtime.numbers import OBJECT, Array, from_bits

_BOUNDS = (1, 2, 4, 8, 16, 32, 64)
_CHEAP_BOUND, _CHEAP_STEPS, _PATH_STEPS = 16, 60_000, 100
"""The bound doubles up to the first while a round costs at most the second. A path or a query costs the third."""
_MOST_SHIFTS = 16
_UNRANKED_RANKS = (0, 1, 2)


class Bounds(NamedTuple):
    """Where a proof holds. None stands for no bound."""

    sizes: int | None = None
    counts: int | None = None
    overlaps: bool = False
    strides: bool = False

    def tightest(self, other: Bounds) -> Bounds:
        sizes, counts = (min(filter(None, pair), default=None) for pair in zip(self[:2], other[:2], strict=True))
        return Bounds(sizes, counts, self.overlaps or other.overlaps, self.strides or other.strides)

    def __str__(self) -> str:
        limits = {
            f"dynamic sizes up to {self.sizes}": self.sizes,
            f"trips, sizes and offsets that depend on the inputs up to {self.counts}": self.counts,
            "at most two memref arguments overlapping, at the shifts tried": self.overlaps,
            "dynamic strides dense or padded by one": self.strides,
        }
        stated = [words for words, applies in limits.items() if applies]
        return f"for all inputs with {'; '.join(stated)}" if stated else "for all inputs"


class CounterexampleError(Exception):
    """The solver has found inputs on which the programs seem to differ."""

    def __init__(self, case: Case) -> None:
        self.case = case


class _World(NamedTuple):
    shapes: Sequence[tuple[int, ...]]
    placements: Mapping[int, Placement] = {}


class _Trace(NamedTuple):
    """What one program did on one path."""

    seen: dict[str, Array]
    events: list[Event]
    leaks: bool
    writes_arguments: bool


class Refinement:
    def __init__(
        self, terms: Terms, solver: Solver, entries: Sequence[tuple[Subject, str]], signature: ir.FunctionType
    ) -> None:
        """`entries` has the source and then the target, each with the name of its function."""
        self._terms, self._solver, self._signature = terms, solver, signature
        self._functions = [entry_function(subject.running, name) for subject, name in entries]
        self._surroundings = entries[0][0].surroundings
        self._state = {
            name: terms.symbols(("global", name), type.static_shape, sort_of(type))
            for name, type in self._surroundings.state.items()
        }
        self.leak: Case | None = None
        """A case on which the target may leak."""
        self._steps, self._is_cut, self._has_completed, self._writes = 0, False, False, False

    def prove(self, disjoint_arguments: bool, may_be_vacuous: bool = False) -> Bounds:
        """Raises `CounterexampleError` or `UnknownError` unless it holds."""
        dims = sum(len(shape) and shape.count(None) for shape in map(_largest_shape, self._signature.inputs))
        placeable = placeable_arguments(self._functions[0], self._signature)
        for bound in _BOUNDS[dims < 6 :]:
            self._steps, self._is_cut, overlaps = 0, False, False
            for shapes in product(*(_shapes(type, bound) for type in self._signature.inputs)):
                self._writes = False
                self._explore(_World(shapes), bound)
                for placements in self._placements(shapes, placeable, self._writes and not disjoint_arguments):
                    overlaps |= len({each.allocation for each in placements.values()}) < len(placements)
                    self._explore(_World(shapes, placements), bound)
            is_exact = not dims and not self._is_cut
            is_dear = self._steps * 2 ** max(dims, 1) > _CHEAP_STEPS or bound >= _CHEAP_BOUND
            if is_exact or (self._has_completed and is_dear):
                break
        if not (self._has_completed or may_be_vacuous):
            raise UnknownError(
                "the program itself has a fault on all inputs within the bounds", self._functions[0].location
            )
        has_strides = any(has_dynamic_layout(self._signature.inputs[at]) for at in placeable)
        return Bounds(bound if dims else None, bound if self._is_cut else None, overlaps, has_strides)

    def _placements(
        self, shapes: Sequence[tuple[int, ...]], placeable: Sequence[int], may_overlap: bool
    ) -> Iterator[dict[int, Placement]]:
        """Overlaps matter only if an argument is written."""
        types = self._signature.inputs
        if padded := {at: Placement(at, gap=1) for at in placeable if has_dynamic_layout(types[at])}:
            yield padded
        for a, b in combinations(placeable if may_overlap else (), 2):
            if ir.element_of(types[a]) is ir.element_of(types[b]) and 0 not in shapes[a] + shapes[b]:
                shifts = range(1 - math.prod(shapes[b]), math.prod(shapes[a]))
                for shift in shifts if len(shifts) <= _MOST_SHIFTS else (shifts[0], -1, 0, 1, shifts[-1]):
                    yield {a: Placement(a, max(-shift, 0)), b: Placement(a, max(shift, 0))}

    def _explore(self, world: _World, bound: int) -> None:
        sorts = map(sort_of, self._signature.inputs)
        arguments = [
            self._terms.symbols(at, shape, sort)
            for at, (shape, sort) in enumerate(zip(world.shapes, sorts, strict=True))
        ]
        pending: list[list[int]] = [[]]
        while pending:
            self._solver.check_time()
            path = SymbolicPath(self._terms, self._solver, bound, pending.pop())
            queries = self._solver.queries
            try:
                self._follow(path, world, arguments)
            except BoundError:
                self._is_cut = True
            self._steps += _PATH_STEPS * (1 + self._solver.queries - queries)
            pending += path.others

    def _follow(self, path: SymbolicPath, world: _World, arguments: Sequence[Array]) -> None:
        terms = self._terms

        def case_for(source: SMTTerm, target: SMTTerm) -> Case | None:
            model = self._solver.counterexample(list(path.conditions), source, target)
            return model and self._case(model, world, arguments)

        try:
            before = self._run(self._functions[0], path, world, arguments)
        except FaultError:
            return
        path.in_target = True
        try:
            after = self._run(self._functions[1], path, world, arguments)
            pairs = [(terms.true, each) for each in path.obligations] + list(_pairs(before, after))
        except FaultError:
            after, pairs = before, [(terms.true, terms.false)]
        for source, target in dict.fromkeys(pairs):
            if source is not target and (case := case_for(source, target)):
                raise CounterexampleError(case)
        if after.leaks and self.leak is None:
            self.leak = (
                case_for(terms.true, terms.false) if path.conditions else self._case(lambda _: 0, world, arguments)
            )
        self._writes |= before.writes_arguments or after.writes_arguments
        self._has_completed = self._has_completed or not path.conditions or self._solver.may_hold(path.conditions)

    def _run(self, function: ir.FunctionLike, path: SymbolicPath, world: _World, arguments: Sequence[Array]) -> _Trace:
        ex, own, stated = Executor(path, self._state, self._surroundings.externals), function.signature, self._signature
        if function.name != "func.func":
            raise UnknownError("a proof cannot follow the LLVM dialect", function.location)
        if [list(map(sort_of, each)) for each in (own.inputs, own.results)] != [
            list(map(sort_of, each)) for each in (stated.inputs, stated.results)
        ]:
            raise UnknownError(
                f"@{function.sym_name} has the type {own}, which cannot stem from {stated}", function.location
            )
        placed = self._place(ex, world.placements, arguments)
        values = [
            placed.get(at) or ex.from_contents(arguments[at], type, "given") for at, type in enumerate(own.inputs)
        ]
        try:
            results = ex.call(function, values)
        finally:
            self._steps += ex.steps
        seen = {f"result {at}": ex.contents(result) for at, result in enumerate(results)}
        buffers = {at: values[at] for at, type in enumerate(stated.inputs) if isinstance(type, ir.MEMREF_TYPES)}
        seen |= {f"argument {at}": ex.contents(view) for at, view in buffers.items()}
        assert function.parent_op is not None
        for each in function.parent_op.walk(memref.Global):
            if each.sym_name in self._surroundings.globals:
                seen[f"@{each.sym_name}"] = ex.contents(global_view(ex, each))
        returned = {each.buffer for each in results if isinstance(each, View)}
        leaks = any(each.kind == "heap" and each.is_live and each not in returned for each in ex.memory.buffers)
        return _Trace(
            seen, ex.events, leaks, any(isinstance(view, View) and view.buffer.is_written for view in buffers.values())
        )

    def _place(self, ex: Executor, placements: Mapping[int, Placement], arguments: Sequence[Array]) -> dict[int, View]:
        types, placed = self._signature.inputs, {}
        layouts = {at: placement.layout(types[at], arguments[at].shape) for at, placement in placements.items()}
        cells = max((needed for *_, needed in layouts.values()), default=0)
        buffers = {
            each.allocation: ex.memory.buffer(cells, sort_of(types[at]), "given") for at, each in placements.items()
        }
        for at, (strides, offset, base, _) in sorted(layouts.items()):
            buffer = buffers[placements[at].allocation]
            placed[at] = View(buffer, buffer.sort, arguments[at].shape, strides, offset, base)
            buffer.cells[placed[at].positions.ravel()] = arguments[at].ravel()
        return placed

    def _case(self, model: Model, world: _World, arguments: Sequence[Array]) -> Case:
        def concrete(symbols: Array, type: ir.Type) -> Array:
            return from_bits(np.array(list(map(model, symbols.flat)), OBJECT), ir.element_of(type)).reshape(
                symbols.shape
            )

        state = {name: concrete(self._state[name], type) for name, type in self._surroundings.state.items()}
        return Case(list(map(concrete, arguments, self._signature.inputs)), world.placements, state)


def _pairs(before: _Trace, after: _Trace) -> Iterator[tuple[SMTTerm, SMTTerm]]:
    """Yields the elements that must match. Where even their shapes do not, the target has failed as with a fault."""
    if [each.name for each in before.events] != [each.name for each in after.events]:
        raise FaultError
    arrays = [(old, after.seen[name]) for name, old in before.seen.items() if name in after.seen]
    for old, new in zip(before.events, after.events, strict=True):
        arrays += zip(old.values, new.values, strict=False)
    for source, target in arrays:
        if source.shape != target.shape:
            raise FaultError
        yield from zip(source.flat, target.flat, strict=True)


def _largest_shape(type: ir.Type) -> Sequence[int | None]:
    if isinstance(type, ir.ShapedType):
        return type.shape
    return [None] * _UNRANKED_RANKS[-1] if isinstance(type, ir.ContainerType) else []


def _shapes(type: ir.Type, bound: int) -> list[tuple[int, ...]]:
    is_unranked = isinstance(type, ir.ContainerType) and not isinstance(type, ir.ShapedType)
    stated = [[None] * rank for rank in _UNRANKED_RANKS] if is_unranked else [_largest_shape(type)]
    return [
        shape for each in stated for shape in product(*(range(bound + 1) if size is None else [size] for size in each))
    ]

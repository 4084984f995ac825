"""Data dependence: whether two memory accesses may touch one element, and how many iterations apart.

    affine.for %i = 1 to 100 {
      affine.for %j = 0 to 99 {
        %x = affine.load %a[%i - 1, %j + 1]        the sink
        affine.store %x, %a[%i, %j]                the source: distances (1, -1), directions (<, >)

The source runs first. A dependence is *carried* by the outermost loop in which the sink has a later iteration, and is
*loop-independent* if there is none. Each of these cases is a system of integer constraints, over two copies of every
number that changes within the carrying loop: the bounds of the loops around each access, equal subscripts, and the
order of iterations. If it has no solution, there is no such dependence. MLIR does this in checkMemrefAccessDependence.

A constraint that cannot be stated is left out, so the answer errs towards a dependence. Thus a product of two variables
is an unknown number, the conditions of branches are ignored, and subscripts are compared only within one memref that is
one-to-one. Subviews with constant strides are seen through; other views that may alias may touch any element.
As in MLIR, arithmetic on `index` is taken not to overflow.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

from pyopt import ir
from pyopt.analysis.alias import may_alias, stored_memref, view_base, view_chain
from pyopt.analysis.bounds import ValueBounds
from pyopt.analysis.constraints import Extent, new_variable, ranges_of
from pyopt.analysis.self_overlap import is_one_to_one
from pyopt.dialects import memref
from pyopt.ir import DimSize, Effect, LinearForm, Op, Value
from pyopt.ir.constants import constant_integer
from pyopt.ir.linear import Atom, Nonlinear
from pyopt.ir.traits import ExclusiveRegions

_MOST_ATOMS = 32
"""How many numbers of one access have their bounds looked up."""


class MemoryAccess(NamedTuple):
    """What one op does to one buffer. To allocate or free it counts as a write."""

    op: Op
    buffer: Value | None
    """None if the op may touch any memory."""
    subscripts: tuple[LinearForm, ...] | None
    """The indices of the one element that it touches; None if it may touch any."""
    writes: bool


class Level(NamedTuple):
    """A loop around an access. An op with several induction variables makes one level for each."""

    loop: Op
    induction: ir.Induction | None
    """None for a `while` loop, or any other op that may repeat its regions."""


class Dependence(NamedTuple):
    """The sink may touch an element that the source has touched, and one of them writes it."""

    source: MemoryAccess
    sink: MemoryAccess
    levels: Sequence[Level]
    """The loops around both, outermost first."""
    carrier: int | None
    """The position of the level that carries it; None if it is loop-independent."""
    distances: Sequence[Extent]
    """For each level, the sink's induction variable less the source's."""

    @property
    def directions(self) -> list[str]:
        """For each level, how the source's iteration compares with the sink's: <, <=, =, >=, >, or * for any way."""
        return list(map(_direction, self.distances))

    def is_within(self, loop: Op) -> bool:
        """Whether source and sink lie in one run of a loop around both."""
        return self.carrier is None or loop.contains(self.levels[self.carrier].loop)


def _direction(distance: Extent) -> str:
    low, high = distance
    if low is not None and low >= 0:
        return "<" if low > 0 else "=" if high == 0 else "<="
    if high is not None and high <= 0:
        return ">" if high < 0 else ">="
    return "*"


class _System(NamedTuple):
    zeros: list[LinearForm]
    non_negatives: list[LinearForm]


class DependenceAnalysis:
    """Answers for the accesses of one call of a function, each when asked. The answers hold until `root` is edited.

    `disjoint_arguments` takes it that the function's arguments overlap neither each other, themselves nor a global.
    """

    def __init__(self, root: Op, *, disjoint_arguments: bool = False) -> None:
        self.root = root
        self._disjoint_arguments = disjoint_arguments
        self._bounds = ValueBounds(index_wraps=False)
        self._is_private = cache(_is_private)
        self._domains: dict[MemoryAccess, _System] = {}

    def accesses(self, op: Op | None = None) -> list[MemoryAccess]:
        """The accesses of an op, by default the root, and of the ops within it, in the order of the text."""
        found = []
        for each in (op or self.root).walk():
            if isinstance(each, ir.Symbol):  # a definition, which does not run
                continue
            for effect, buffer in each.effects():
                if buffer is None or effect is Effect.UNKNOWN or not isinstance(buffer.type, ir.MEMREF_TYPES):
                    found.append(MemoryAccess(each, None, None, effect is not Effect.READ))
                else:
                    found.append(MemoryAccess(each, *self._element(each, buffer), effect is not Effect.READ))
        return found

    def dependences(self, source: MemoryAccess, sink: MemoryAccess) -> list[Dependence]:
        """One for each level that may carry a dependence, outermost first, and last a loop-independent one."""
        if not self.may_conflict(source, sink):
            return []
        levels = [level for level in _levels(source.op) if level.loop in sink.op.ancestors()]
        carriers: list[int | None] = list(range(len(levels)))
        if _may_precede(source.op, sink.op):
            carriers.append(None)
        return [found for carrier in carriers if (found := self._test(source, sink, levels, carrier))]

    def is_parallel(self, loop: Op) -> bool:
        """Whether a loop carries no dependence through memory. It may still carry values."""
        if loop.effects():
            return False
        # Of the accesses that name one element in one block, any stands for all.
        accesses = {(each.op.parent, *each[1:]): each for each in self.accesses(loop)}
        outer = len(_levels(loop))
        for source, sink in product(accesses.values(), repeat=2):
            if self.may_conflict(source, sink):
                levels = [level for level in _levels(source.op) if level.loop.contains(loop)]
                if any(self._test(source, sink, levels, carrier) for carrier in range(outer, len(levels))):
                    return False
        return True

    def _element(self, op: Op, buffer: Value) -> tuple[Value, tuple[LinearForm, ...] | None]:
        """The memref and the subscripts of an access, seen through subviews."""
        if not isinstance(op, ir.ElementAccess):
            return buffer, None
        subscripts = op.subscripts()
        for source in view_chain(buffer)[1:]:
            if not isinstance(view := buffer.op, memref.SubView) or not self._is_one_to_one(source):
                break
            if None in map(constant_integer, view.strides):
                break
            indices = dict(zip(view.kept_dims, subscripts, strict=True))
            buffer, subscripts = source, [LinearForm.of(offset) for offset in view.offsets]
            for dim, index in indices.items():
                subscripts[dim] += index * LinearForm.of(view.strides[dim])
        return buffer, tuple(map(self._bounds.form, subscripts)) if self._is_one_to_one(buffer) else None

    def _is_one_to_one(self, buffer: Value) -> bool:
        return bool(is_one_to_one(buffer, trust_arguments=self._disjoint_arguments))

    def may_conflict(self, a: MemoryAccess, b: MemoryAccess) -> bool:
        """Whether they may touch one buffer, and one of them writes it."""
        if not (a.writes or b.writes):
            return False
        if a.buffer and b.buffer:
            return may_alias(a.buffer, b.buffer, disjoint_arguments=self._disjoint_arguments)
        known = a.buffer or b.buffer
        return known is None or not self._is_private(known)

    def may_interfere(self, ops: Iterable[Op], others: Iterable[Op]) -> bool:
        """Whether an op of each group may conflict, so that one group cannot move past the other."""
        ours, theirs = ([access for op in group for access in self.accesses(op)] for group in (ops, others))
        return any(self.may_conflict(a, b) for a in ours for b in theirs)

    def _test(
        self, source: MemoryAccess, sink: MemoryAccess, levels: Sequence[Level], carrier: int | None
    ) -> Dependence | None:
        """Look for a dependence that one level carries."""
        if carrier is None:
            fixed = set(source.op.ancestors()) & set(sink.op.ancestors())
        else:
            fixed = set(levels[carrier].loop.ancestors())

        def is_shared(value: Value) -> bool:
            """Whether both accesses see the same instance of a value."""
            return value.block.parent_op in fixed

        allocation = _common_allocation(source, sink)
        if allocation is not None and carrier is not None and not is_shared(allocation):
            return None  # each iteration has a buffer of its own

        later = _renaming(is_shared)
        first, second = self._domain(source), self._domain(sink)
        zeros = [*first.zeros, *map(later, second.zeros)]
        non_negatives = [*first.non_negatives, *map(later, second.non_negatives)]
        same_memref = source.buffer is not None and source.buffer is sink.buffer and is_shared(source.buffer)
        if same_memref and source.subscripts and sink.subscripts:
            zeros += [a - later(b) for a, b in zip(source.subscripts, sink.subscripts, strict=True)]

        distances = [_distance(level, later) for level in levels]
        zeros += distances[:carrier]
        if carrier is not None:
            non_negatives.append(distances[carrier] - 1)
        ranges = ranges_of(distances, zeros, non_negatives)
        return None if ranges is None else Dependence(source, sink, levels, carrier, ranges)

    def _domain(self, access: MemoryAccess) -> _System:
        """What is known to hold whenever the access runs: the iteration domain, and facts on the numbers in it."""
        if access in self._domains:
            return self._domains[access]
        zeros, non_negatives = system = self._domains[access] = _System([], [])
        form, known = self._bounds.form, set[Atom]()
        for _, induction in _levels(access.op):
            if induction:
                known.add(induction.variable)
                variable, step = LinearForm.of(induction.variable), form(induction.step).number
                non_negatives += [variable - form(bound) for bound in induction.lower]
                non_negatives += [form(bound) - 1 - variable for bound in induction.upper]
                if step is not None and step > 1 and len(induction.lower) == 1:
                    zeros.append((variable - form(induction.lower[0])) % step)
        pending = [*(access.subscripts or ()), *zeros, *non_negatives]
        for each in pending:
            for atom in each.coefficients:
                if atom not in known and len(known) < _MOST_ATOMS:
                    known.add(atom)
                    facts = self._facts(atom)
                    zeros += facts.zeros
                    non_negatives += facts.non_negatives
                    pending += facts.zeros + facts.non_negatives
        return system

    def _facts(self, atom: Atom) -> _System:
        """A division by a constant is linear: `a = d * (a floordiv d) + a mod d`, and `0 <= a mod d < d`."""
        if not isinstance(atom, Nonlinear):
            return _System([], self._bounds.inequalities(atom))
        divisor = atom.rhs.number or 0
        if atom.operator == "*" or divisor <= 0:
            return _System([], [])
        quotient, remainder = atom.lhs // divisor, atom.lhs % divisor
        return _System([quotient * divisor + remainder - atom.lhs], [remainder, divisor - 1 - remainder])


def _is_private(buffer: Value) -> bool:
    """Whether only its own loads and stores can reach a buffer, whatever an unknown op does."""
    is_plain = (
        isinstance(it, memref.Dealloc) or (isinstance(it, ir.ElementAccess) and stored_memref(it) is None)
        for it in buffer.users
    )
    return isinstance(buffer.op, memref.AllocLike) and all(is_plain)


def _common_allocation(a: MemoryAccess, b: MemoryAccess) -> Value | None:
    if a.buffer is None or b.buffer is None:
        return None
    base = view_base(a.buffer)
    return base if isinstance(base.op, memref.AllocLike) and base is view_base(b.buffer) else None


def _levels(op: Op) -> list[Level]:
    """The loops around an op in its function, outermost first."""
    levels = []
    for holder in op.ancestors():
        is_function = isinstance(holder, ir.FunctionLike)
        if any(region.first is not region.last for region in holder.regions):
            levels.append(Level(holder, None))  # its branches may form a cycle
        if isinstance(holder, ir.LoopLike):
            levels += [Level(holder, each if _increases(each) else None) for each in reversed(holder.inductions())]
        elif not is_function and ExclusiveRegions not in holder.traits:
            levels.append(Level(holder, None))
        if is_function:
            break
    return levels[::-1]


def _increases(induction: ir.Induction) -> bool:
    """Whether a later iteration has a larger induction variable, read as signed."""
    return not induction.unsigned and induction.step.number != 0


def _distance(level: Level, later: Callable[[LinearForm], LinearForm]) -> LinearForm:
    if level.induction is None:
        return LinearForm.of(new_variable())
    variable = LinearForm.of(level.induction.variable)
    return later(variable) - variable


def _may_precede(a: Op, b: Op) -> bool:
    """Whether `a` may run before `b` within one iteration of the loops around both."""
    if a.contains(b) or b.contains(a):
        return a is not b
    around_a = {op.parent: op for op in (a, *a.ancestors())}
    later = next(op for op in (b, *b.ancestors()) if op.parent in around_a)
    earlier = around_a[later.parent]
    return earlier is later or earlier.is_before(later)


def _renaming(is_shared: Callable[[Value], bool]) -> Callable[[LinearForm], LinearForm]:
    """Gives the sink its own copy of each number that is not shared."""
    copies: dict[Value | DimSize, Value] = defaultdict(new_variable)

    def rename(leaf: Value | DimSize) -> LinearForm:
        return LinearForm.of(leaf if is_shared(leaf.shaped if isinstance(leaf, DimSize) else leaf) else copies[leaf])

    return lambda form: form.substitute(rename)

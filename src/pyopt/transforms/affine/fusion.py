"""Fuses an affine loop nest into a later one that reads what it writes, or that reads the same memref.

The later nest keeps its loops. At some depth within them it gains a *slice* of the earlier one: the iterations that
this iteration needs (Bondhugula, "Effective Automatic Parallelization and Locality Optimization", 2008).

    for i: a[i] = f(i)                  for j:
    for j: b[j] = g(a[j])         =>      a[0] = f(j)
                                          b[j] = g(a[0])

If the slices partition the earlier nest, it simply moves. The fused nest is built, and kept unless the dependence
analysis finds that a slice now follows an access that it used to precede. Otherwise the slices overlap or leave some
iterations out. They are then computed anew, which is right if the earlier nest only computes a function of its indices.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import dropwhile, islice, product, takewhile
from math import prod
from typing import Literal, NamedTuple, TypeAlias

from pyopt import ir
from pyopt.analysis import DependenceAnalysis
from pyopt.analysis.dependence import MemoryAccess
from pyopt.dialects import affine, memref
from pyopt.ir import Builder, LinearForm, Op, Value
from pyopt.ir.loops import perfect_nest
from pyopt.manager import option
from pyopt.transforms.affine.nests import applied_form, bounds_of, shrink_buffer
from pyopt.transforms.base import Reordering

# A fused nest has at most so many accesses, and partners lie at most so many ops apart. Thus the time is linear.
_MOST_ACCESSES = _MOST_APART = 64


class AffineLoopFusion(Reordering, name="affine-loop-fusion"):
    """Fuse affine loop nests that share a memref, and shrink the buffers that then pass values within one iteration.

    A fused nest has at most 64 accesses, and two nests must lie within 64 ops of each other.
    """

    mode: Literal["greedy", "producer", "sibling"] = option(default="greedy", help="Which pairs of nests to fuse.")
    maximal: bool = option(default=False, help="Fuse as deep as is legal, whatever is then computed again.")
    compute_tolerance: float = option(default=0.3, help="By what fraction fusion may add to the work.")

    def run(self, op: Op) -> None:
        blocks = dict.fromkeys(loop.block for loop in op.walk(affine.For))
        for block in blocks:
            for nest in reversed([each for each in block if isinstance(each, affine.For)]):
                while not nest.erased and any(self._fuse(first, nest) for first in _partners(nest)):
                    self.statistics["fused"] += 1

    def _analysis(self, op: Op) -> DependenceAnalysis:
        return DependenceAnalysis(op, disjoint_arguments=self.assume_disjoint)

    def _fuse(self, first: affine.For, second: affine.For) -> bool:
        early, late = (self._analysis(nest).accesses() for nest in (first, second))
        if first.results or len(early) + len(late) > _MOST_ACCESSES:
            return False
        pairs = [
            (a, b) for a, b in product(early, late) if a.buffer is b.buffer and None not in (a.subscripts, b.subscripts)
        ]
        produced = [(a, b) for a, b in pairs if a.writes and not b.writes] or [(a, b) for a, b in pairs if a.writes]
        siblings = [(a, b) for a, b in pairs if not b.writes and not produced]
        pairs = {"greedy": produced or siblings, "producer": produced, "sibling": siblings}[self.mode]
        if not pairs:
            return False
        outer = [loop for loop in _loops_around(pairs[0][1].op, second) if all(loop.contains(b.op) for _, b in pairs)]
        for depth in range(len(outer), 0, -1):
            cut = _slice(first, outer[:depth], pairs)
            if cut and (self._move(cut, early) if cut.is_partition else produced and self._recompute(cut, early, late)):
                for buffer in dict.fromkeys(access.buffer for access in early if access.writes and access.buffer):
                    shrink_buffer(buffer, outer[:depth])
                return True
        return False

    def _meeting_place(self, moved: Sequence[MemoryAccess], first: Op, second: Op) -> Op | None:
        """The op before which the fused nest may stand: `moved` sinks as far as it can, and the second nest rises."""
        analysis = self._analysis(first)

        def conflicts(own: Sequence[MemoryAccess], op: Op) -> bool:
            return any(analysis.may_conflict(a, b) for b in analysis.accesses(op) for a in own)

        between = list(first.later_ops(second))
        crossed, late = list(dropwhile(lambda op: not conflicts(moved, op), between)), analysis.accesses(second)
        used = {value.op for value in second.used_values()}
        if crossed and any(op in used or conflicts(late, op) for op in crossed):
            return None
        return crossed[0] if crossed else second

    def _move(self, cut: _Slice, early: Sequence[MemoryAccess]) -> bool:
        first, second, analysis = cut.nest[0], cut.outer[0], self._analysis(cut.nest[0])
        fixed = [loop for loop in cut.nest if loop in cut.windows]
        keeps_order = fixed == cut.nest[: len(fixed)] and cut.is_in_order
        place = self._meeting_place(early, first, second)
        if place is None or not (keeps_order or all(map(analysis.is_parallel, fixed))):
            return False
        made, analysis = cut.insert(), self._analysis(second)
        moved = [access for op in made for access in analysis.accesses(op)]
        ops = {access.op for access in moved}
        stayed = (access for access in analysis.accesses() if access.op not in ops)
        found = (each for a in stayed for b in moved for each in analysis.dependences(a, b))
        if any(each.is_within(second) for each in found):
            for op in reversed(made):
                op.erase()
            return False
        first.erase()
        if place is not second:
            second.move_before(place)
        return True

    def _recompute(self, cut: _Slice, early: Sequence[MemoryAccess], late: Sequence[MemoryAccess]) -> bool:
        """The slices write a buffer of their own, and the first nest stays if anything else reads the old one."""
        first, second, stores = cut.nest[0], cut.outer[0], [access for access in early if access.writes]
        buffer, inputs = stores[0].buffer, [access for access in early if not access.writes]
        if len(stores) != 1 or buffer is None or not cut.covers_reads or not cut.is_one_to_one:
            return False
        readers = [access for access in late if access.buffer is buffer and not access.writes]
        if any(access.subscripts is None for access in readers):  # it reads all, and not only what the slice covers
            return False
        writers = [*stores, *(access for access in late if access.writes)]
        conflict = self._analysis(first).may_conflict
        changed = any(conflict(a, b) for a in inputs for b in writers)
        if changed or any(conflict(stores[0], b) for b in late if b not in readers):
            return False
        if self._meeting_place([*inputs, stores[0]._replace(writes=False)], first, second) is not second:
            return False
        others = [it for it in buffer.users if not (first.contains(it) or second.contains(it))]
        is_dead = isinstance(buffer.op, memref.AllocLike) and all(isinstance(it, memref.Dealloc) for it in others)
        added = cut.work() - (_work(first) if is_dead else 0)
        if not self.maximal and added > self.compute_tolerance * (_work(first) + _work(second)):
            return False
        type = buffer.type
        if not isinstance(type, ir.MemRefType) or type.dynamic_dims:
            return False
        own = buffer if is_dead else Builder.before(second).emit(memref.Alloc([], type.replace(layout=None)))
        cut.insert()
        if is_dead:
            first.erase()
        else:
            buffer.replace_uses(own, where=second.contains)
            if not _awaits_deallocation(buffer):
                Builder.after(second).insert(memref.Dealloc(own))
            shrink_buffer(own, cut.outer)
        return True


def _before(op: Op) -> Iterator[Op]:
    while op.previous is not None:
        yield (op := op.previous)


def _partners(nest: affine.For) -> list[affine.For]:
    """The earlier nests of its block that use a memref that it accesses, the nearest first."""
    buffers = {op.memref for op in nest.walk() if isinstance(op, affine.Load | affine.Store)}
    earlier = (op for op in islice(_before(nest), _MOST_APART) if isinstance(op, affine.For))
    return [each for each in earlier if any(buffers.intersection(op.operands) for op in each.walk())]


def _awaits_deallocation(buffer: Value) -> bool:
    """Whether a buffer is neither freed nor handed on. Its program then leaves all frees to the deallocation pass."""
    return isinstance(buffer.op, memref.Alloc) and all(isinstance(it, ir.ElementAccess) for it in buffer.users)


def _loops_around(op: Op, outermost: affine.For) -> list[affine.For]:
    """From the outermost down, as far as only loops with constant bounds hold the op."""
    holders = [each for each in op.ancestors() if outermost.contains(each)][::-1]
    return [
        each
        for each in takewhile(lambda it: isinstance(it, affine.For) and bounds_of(it), holders)
        if isinstance(each, affine.For)
    ]


def _work(loop: Op) -> int:
    """How many ops run."""
    inner = sum(_work(op) for region in loop.regions for block in region for op in block if op.next)
    return inner * len(bounds_of(loop) or [0]) if isinstance(loop, affine.For) else inner + 1


_Extent: TypeAlias = tuple[LinearForm, LinearForm]


class _Window(NamedTuple):
    """The iterations of a loop in one slice."""

    start: LinearForm
    length: int


class _Slice(NamedTuple):
    nest: list[affine.For]
    """The perfectly nested loops of the first nest."""
    outer: Sequence[affine.For]
    """The loops of the second nest within which it goes."""
    windows: dict[affine.For, _Window]
    """The other loops run whole."""
    covers_reads: bool
    """Whether every element that the second nest reads is written by the slice."""
    is_one_to_one: bool
    """Whether each iteration of the first nest writes another element."""

    @property
    def is_partition(self) -> bool:
        """Whether each outer loop steps through one loop of the nest, by whole windows, from end to end."""
        followed = []
        for loop, (start, length) in self.windows.items():
            own, drivers = bounds_of(loop), [it for it in self.outer if it.induction_variable in start.coefficients]
            if len(drivers) != 1 or len(start.coefficients) != 1:
                return False
            (factor,), theirs = start.coefficients.values(), bounds_of(drivers[0])
            starts = range(
                theirs[0] * factor + start.constant, theirs[-1] * factor + start.constant + 1, abs(factor) * theirs.step
            )
            if factor < 0 or starts != own[::length] or len(own) % length:
                return False
            followed += drivers
        return len(followed) == len(set(followed)) == len(self.outer)

    @property
    def is_in_order(self) -> bool:
        starts = [self.windows[loop].start for loop in self.nest if loop in self.windows]
        pairs = zip(starts, self.outer, strict=True)
        is_thin = all(self.windows[loop].length == 1 for loop in self.nest[: len(starts) - 1] if loop in self.windows)
        return is_thin and all(loop.induction_variable in start.coefficients for start, loop in pairs)

    def work(self) -> int:
        trips = [self.windows[loop].length if loop in self.windows else len(bounds_of(loop)) for loop in self.nest]
        body = _work(self.nest[-1]) // len(bounds_of(self.nest[-1]))
        return body * prod(trips) * prod(len(bounds_of(loop)) for loop in self.outer)

    def insert(self) -> list[Op]:
        """Puts the slice at the start of the innermost outer loop, and returns the new ops of that block."""
        block = self.outer[-1].body_block
        end, mapping = block.first, dict[Value, Value]()
        builder = Builder(block, end, self.nest[0].location)
        for loop in self.nest:
            own = bounds_of(loop)
            start, length = self.windows.get(loop) or (LinearForm(own.start), len(own))
            if length == 1:
                leaf = start.leaf
                index = leaf if isinstance(leaf, Value) else builder.emit(affine.Apply(*applied_form(start)))
            else:
                new = builder.insert(
                    affine.For.build(applied_form(start), applied_form(start + length * own.step), own.step)
                )
                builder, index = (
                    Builder.before(builder.at(new.body_block).insert(affine.Yield())),
                    new.induction_variable,
                )
            mapping[loop.induction_variable] = index
        for op in list(self.nest[-1].body_block)[:-1]:
            builder.insert(op.clone(mapping))
        return list(takewhile(lambda op: op is not end, block))


def _slice(
    first: affine.For, outer: Sequence[affine.For], pairs: Sequence[tuple[MemoryAccess, MemoryAccess]]
) -> _Slice | None:
    """A subscript of the first nest that is a loop plus a constant ties that loop to what the second nest reaches."""
    nest = list(takewhile(bounds_of, perfect_nest(first)))
    if not nest or any(loop.results for loop in (*nest, *outer)):
        return None
    loops: dict[object, affine.For] = {loop.induction_variable: loop for loop in nest}
    fixed: set[Value] = {loop.induction_variable for loop in outer}
    reach: dict[affine.For, list[_Extent | None]] = {}
    hulls: dict[affine.For, list[_Extent | None]] = {}
    covers = all(a.op.parent is nest[-1].body_block for a, _ in pairs)
    for a, b in pairs:
        tied = set()
        whole_subscripts = list(zip(a.subscripts or (), b.subscripts or (), strict=True))
        subscripts = [digit for pair in whole_subscripts for digit in _digits(*pair)]
        covers &= subscripts == whole_subscripts
        for own, theirs in subscripts:
            loop = loops.get((own - own.constant).leaf)
            if loop is None or loop in tied:
                covers &= own.number is not None and own == theirs
                continue
            tied.add(loop)
            reach.setdefault(loop, []).append(_extent(theirs - own.constant, fixed, outer[0]))
            whole = _extent(theirs - own.constant, set(), outer[0])
            hulls.setdefault(loop, []).append(whole)
            ends = [None] if whole is None else [end.number for end in whole]
            covers &= loop.step == 1 and all(end is not None and end in bounds_of(loop) for end in ends)
    windows = {loop: it for loop, it in _windows(reach) if it.start.coefficients}
    windows = windows or {loop: it for loop, it in _windows(hulls) if it.length < len(bounds_of(loop))}
    return _Slice(nest, outer, windows, covers, len(reach) == len(nest)) if windows else None


def _digits(own: LinearForm, theirs: LinearForm) -> list[tuple[LinearForm, LinearForm]]:
    """Delinearization: `8 * i + j` and `k + 8 * l` pair `i` with `l`, and `j` with `k`. Others stay one pair."""
    mine, other = ({factor: atom for atom, factor in form.coefficients.items()} for form in (own, theirs))
    if not mine or mine.keys() != other.keys() or mine.keys() == {1} or own.constant != theirs.constant:
        return [(own, theirs)]
    return [(LinearForm.of(mine[factor]), LinearForm.of(other[factor])) for factor in mine]


def _windows(reach: dict[affine.For, list[_Extent | None]]) -> Iterator[tuple[affine.For, _Window]]:
    """For each loop the least window that holds all its extents, if they move together."""
    for loop, extents in reach.items():
        ends = [end for extent in extents for end in extent or ()]
        if None not in extents and all(end.coefficients == ends[0].coefficients for end in ends):
            low, high = min(end.constant for end in ends), max(end.constant for end in ends)
            yield loop, _Window(ends[0] - ends[0].constant + low, (high - low) // loop.step + 1)


def _extent(form: LinearForm, fixed: set[Value], nest: Op) -> _Extent | None:
    """The least and the greatest value of a form while the `fixed` induction variables stand still."""
    low = high = LinearForm(form.constant)
    for atom, factor in form.coefficients.items():
        loop = atom.block.parent_op if isinstance(atom, ir.BlockArgument) else None
        if atom in fixed:
            low, high = low + LinearForm.of(atom) * factor, high + LinearForm.of(atom) * factor
        elif (
            isinstance(loop, affine.For) and nest.contains(loop) and atom is loop.induction_variable and bounds_of(loop)
        ):
            least, greatest = sorted(bounds_of(loop)[end] * factor for end in (0, -1))
            low, high = low + least, high + greatest
        else:
            return None
    return low, high

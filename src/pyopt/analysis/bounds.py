"""Sizes and indices as linear forms, and proofs of inequalities between them. MLIR calls this ValueBoundsConstraintSet.

Every integer and dynamic size is traced to a linear form over atoms, the numbers that no op spells out: arguments,
induction variables, minima. Equal forms are equal numbers. A form is exact, so a sum that may wrap is an atom.

An atom has bounds in terms of the atoms before it. To prove that a form is not negative, the latest atom is replaced by
its worst bound, until only a constant is left: Fourier-Motzkin elimination, in the order of definition.

    %n = memref.dim %m, %c0                          n
    scf.for %i = %c0 to %n step %c8 {                0 <= i <= n - 1
      %size = affine.min (8, %n - %i)                size <= 8, size <= n - i
      memref.subview %m[%i] [%size] [1]              n - (i + size) >= n - (i + (n - i)) = 0

It leaves out the conditions of branches, and values that a loop carries.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import NamedTuple, TypeAlias

from pyopt import ir
from pyopt.analysis.definitions import Extremes, copied_from, define, stated_size
from pyopt.analysis.intervals import SIZES, Interval
from pyopt.ir import DimSize, LinearForm, Value
from pyopt.ir.linear import Atom, Nonlinear
from pyopt.ir.traits import Pure

_MOST_LEAVES = 16
"""A longer form becomes an atom, so that a long chain of sums takes linear time."""
_MOST_STEPS = 200
"""A proof gives up after so many eliminations."""
_NUMBERING_DEPTH = 4
"""How many ops deep two computations are compared."""
_LARGEST_BOUND = 1 << 30
"""A larger bound is taken to come from the width of a type, and not from the program."""

_Leaf: TypeAlias = Value | DimSize
Term: TypeAlias = LinearForm | Value | DimSize | int
Size: TypeAlias = Value | DimSize | int
"""A number under one name. `DimSize` is for a size that no integer value holds."""


class _Facts(NamedTuple):
    order: int
    """Larger than that of every atom in its bounds."""
    interval: Interval
    range: Extremes


class _UntracedError(Exception):
    """A definition needs a leaf that has yet to be traced."""

    def __init__(self, leaf: _Leaf) -> None:
        self.leaf = leaf


class ValueBounds:
    """Traces values when they are first asked about. Its answers hold until an op that they depend on is edited.

    Unless `index_wraps`, sums of indices with modest coefficients are taken not to overflow, as MLIR takes them.
    """

    def __init__(self, *, index_wraps: bool = True) -> None:
        self._index_wraps = index_wraps
        self._forms: dict[_Leaf, LinearForm] = {}
        self._facts: dict[Atom, _Facts] = {}
        self._pending: dict[_Leaf, None] = {}
        self._origins: dict[Size, Size] = {}
        self._value_numbers: dict[Hashable, Value] = {}

    def form(self, term: Term) -> LinearForm:
        """The same number, in terms of atoms alone. Each of them is defined wherever the term is."""
        if isinstance(term, LinearForm):
            return term.substitute(self._trace)
        return LinearForm(term) if isinstance(term, int) else self._trace(term)

    def constant(self, term: Term) -> int | None:
        """The number itself, if it is the same in every run."""
        return term if isinstance(term, int) else self.form(term).number

    def upper_bound(self, term: Term) -> int | None:
        """A constant that the number does not exceed, such as the size of a whole tile for a partial one."""
        form = self.form(term)
        high = self._interval(form).high
        return high if high <= _LARGEST_BOUND else form.number

    def key(self, term: Term) -> Hashable:
        """A key that only equal numbers share. Two copies of a computation share it, even one that may wrap."""
        return self._numbered(self.form(term), _NUMBERING_DEPTH)

    def are_equal(self, a: Term, b: Term) -> bool:
        """Whether two numbers are known to be equal wherever both are defined."""
        return a == b or self.key(a) == self.key(b)

    def origin(self, size: Size) -> Size:
        """The earliest name of a number: a constant, an integer value, or a dimension. It is in scope at `size`."""
        copies = []
        while size not in self._origins:
            self._origins[size] = size  # code that cannot be reached may use its own results
            copies.append(size)
            size = size if isinstance(size, int) else copied_from(size)
        self._origins.update(dict.fromkeys(copies, self._origins[size]))
        return self._origins[size]

    def interval(self, term: Term) -> Interval:
        """Constant bounds on a number, or on the elements of a tensor or vector of integers."""
        return self._interval(self.form(term))

    def is_non_negative(self, term: Term) -> bool:
        """Whether a number can be proved to be at least 0."""
        return self._is_proved(self.form(term))

    def inequalities(self, atom: Atom) -> list[LinearForm]:
        """Forms that are not negative, which bound an atom of a form that `form` has given."""
        facts, number = self._facts_of(atom), LinearForm.of(atom)
        lower = [*facts.range.lower, LinearForm(facts.interval.low)]
        upper = [*facts.range.upper, LinearForm(facts.interval.high)]
        found = [number - bound for bound in lower] + [bound - number for bound in upper]
        return [form for form in found if abs(form.constant) <= _LARGEST_BOUND]

    # Tracing.

    def _trace(self, leaf: _Leaf) -> LinearForm:
        """A chain of definitions may be too long for recursion, so one that lacks an operand is put off and retried."""
        if leaf in self._forms:
            return self._forms[leaf]
        if self._pending:
            raise _UntracedError(leaf)
        self._pending[leaf] = None
        while self._pending:
            current = next(reversed(self._pending))
            try:
                self._forms[current] = self._forms.get(current) or self._define(current)
                self._pending.popitem()
            except _UntracedError as untraced:
                if untraced.leaf in self._pending:  # code that cannot be reached may use its own results
                    self._forms[untraced.leaf] = self._new_atom(untraced.leaf, Extremes())
                self._pending[untraced.leaf] = None
        return self._forms[leaf]

    def _define(self, leaf: _Leaf) -> LinearForm:
        if isinstance(leaf, DimSize):
            stated = stated_size(leaf)
            definition = Extremes() if stated is None else self.form(stated)
        else:
            definition = define(leaf, self)
        if isinstance(definition, Extremes):
            return self._new_atom(leaf, definition)
        interval = self._interval(definition)
        if isinstance(leaf, Value) and self._may_wrap(definition, interval, leaf.type):
            return self._new_atom(leaf, Extremes())
        if len(definition.leaves()) > _MOST_LEAVES:
            return self._new_atom(leaf, Extremes([LinearForm(interval.low)], [LinearForm(interval.high)]))
        return definition

    def _may_wrap(self, form: LinearForm, interval: Interval, type: ir.Type) -> bool:
        if type is ir.INDEX and not self._index_wraps:
            return max(map(abs, [form.constant, *form.coefficients.values()])) > _LARGEST_BOUND
        least, most = Interval.of_type(type)
        if interval.low < least and not self._is_proved(form - least):
            return True
        return interval.high > most and not self._is_proved(most - form)

    def _new_atom(self, leaf: _Leaf, range: Extremes) -> LinearForm:
        self._record(leaf, SIZES if isinstance(leaf, DimSize) else Interval.of_type(leaf.type), range)
        return LinearForm.of(leaf)

    def _record(self, atom: Atom, limits: Interval, range: Extremes) -> None:
        lows = [limits.low, *(self._interval(bound).low for bound in range.lower)]
        highs = [limits.high, *(self._interval(bound).high for bound in range.upper)]
        if choices := list(map(self._interval, range.choices)):
            lows.append(min(choice.low for choice in choices))
            highs.append(max(choice.high for choice in choices))
            # That a tile is not empty follows from its loop, which a later proof may have eliminated by then.
            lows += [low for low in (0, 1) if all(self._is_proved(choice - low) for choice in range.choices)]
        # Bounds that cross are those of code that never runs, such as the body of an empty loop.
        self._facts[atom] = _Facts(len(self._facts), Interval(max(lows), max(*lows, min(highs))), range)

    def _facts_of(self, atom: Atom) -> _Facts:
        if atom not in self._facts:
            assert isinstance(atom, Nonlinear)
            lhs, rhs = self._interval(atom.lhs), self._interval(atom.rhs)
            if atom.operator == "mod":
                upper = [atom.rhs - 1, atom.lhs] if lhs.low >= 0 else [atom.rhs - 1]
                self._record(atom, Interval(0, rhs.high), Extremes(upper=upper))
            else:
                self._record(atom, lhs.times(rhs) if atom.operator == "*" else lhs.floordiv(rhs), Extremes())
        return self._facts[atom]

    def _interval(self, form: LinearForm) -> Interval:
        total = Interval(form.constant, form.constant)
        for atom, coefficient in form.coefficients.items():
            total = total.plus(self._facts_of(atom).interval.times(Interval(coefficient, coefficient)))
        return total

    # Value numbering.

    def _numbered(self, form: LinearForm, depth: int) -> LinearForm:
        return form.substitute(lambda leaf: LinearForm.of(self._first_copy(leaf, depth)))

    def _first_copy(self, leaf: _Leaf, depth: int) -> _Leaf:
        """The first value that was seen to be computed by the same op from equal operands."""
        if isinstance(leaf, DimSize) or depth == 0:
            return leaf
        op = leaf.op
        if op is None or op.regions or not op.operands or Pure not in op.traits:
            return leaf
        operands = [
            self._numbered(self.form(each), depth - 1) if each.type is ir.INDEX else self._first_copy(each, depth - 1)
            for each in op.operands
        ]
        return self._value_numbers.setdefault((op.name, leaf.index, leaf.type, *op.properties.items(), *operands), leaf)

    # Proving.

    def _is_proved(self, form: LinearForm) -> bool:
        return self._prove(form, iter(range(_MOST_STEPS)))

    def _prove(self, form: LinearForm, steps: Iterator[int]) -> bool:
        interval = self._interval(form)
        if interval.low >= 0 or interval.high < 0 or next(steps, None) is None:
            return interval.low >= 0
        atom = max(form.coefficients, key=lambda atom: self._facts[atom].order)
        facts, coefficient = self._facts[atom], form.coefficients[atom]
        rest = form - LinearForm.of(atom) * coefficient

        def holds_at(bound: LinearForm | int) -> bool:
            return self._prove(rest + bound * coefficient, steps)

        if isinstance(atom, Nonlinear) and atom.operator == "floordiv" and (divisor := atom.rhs.number or 0) > 0:
            # With a - d < d * q <= a, multiply through by d. A multiple of d that exceeds -d is not negative.
            scaled = atom.lhs - (divisor - 1) if coefficient > 0 else atom.lhs
            if self._prove(rest * divisor + scaled * coefficient + divisor - 1, steps):
                return True
        return (
            any(map(holds_at, facts.range.lower if coefficient > 0 else facts.range.upper))
            or (bool(facts.range.choices) and all(map(holds_at, facts.range.choices)))
            or holds_at(facts.interval.low if coefficient > 0 else facts.interval.high)
        )

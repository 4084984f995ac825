"""Compiles the left side of a rule into a chain of closures.

What a match finds goes in a list of slots. Each step looks at some slots and calls the next step, so to try a
commutative op the other way round is to swap two slots and call the rest again.
"""

from __future__ import annotations

from collections.abc import Callable
from inspect import signature
from operator import itemgetter
from typing import Any, TypeAlias

from pyopt.ir import Error, FloatAttr, IntegerAttr, Op, Type, Value
from pyopt.ir.constraints import Constraint
from pyopt.ir.diagnostics import did_you_mean
from pyopt.ir.schema.fields import Field, OperandRun, PropertyField, Result
from pyopt.ir.traits import Commutative
from pyopt.rewrite.folding import Scalar, constant_of, scalar_of
from pyopt.rewrite.rules.terms import Application, Guarded, Named, Narrowed, RuleError, Term, Typed, Variable

Slots: TypeAlias = list[Any]
_Step: TypeAlias = Callable[[Slots], str | None]
"""Gives the reason why the match fails, or None."""

_ROOT, _ROOT_RESULT = range(2)


class Matcher:
    """`run(slots(op))` matches. `root` is the application at the top of the source."""

    def __init__(self, source: Term) -> None:
        self._size = 2
        self._bound = {"root": _ROOT}
        self._constants: set[str] = set()
        self._links: list[Callable[[_Step], _Step]] = []
        self._guards: list[Callable[..., object]] = []
        root = core(source)
        if not isinstance(root, Application):
            raise RuleError("the left side must be an op")
        self.root = root
        self._term(source, _ROOT_RESULT, "the result")
        for guard in self._guards:
            self._test(self.caller(guard), "its condition does not hold")
        self.run: _Step = lambda _: None
        for link in reversed(self._links):
            self.run = link(self.run)

    def slots(self, op: Op) -> Slots:
        slots: Slots = [None] * self._size
        slots[_ROOT] = op
        if op.results:
            slots[_ROOT_RESULT] = op.results[0]
        return slots

    def reader(self, name: str) -> Callable[[Slots], Any]:
        """Gives what a variable stands for."""
        if name not in self._bound:
            raise RuleError(f"the left side has no variable '{name}'{did_you_mean(name, self._bound)}")
        return itemgetter(self._bound[name])

    def caller(self, function: Callable[..., object]) -> Callable[[Slots], Any]:
        """Calls a function with the variables that its parameters name."""
        names = [name for name, given in signature(function).parameters.items() if given.default is given.empty]
        readers = [(self.reader(name), name in self._constants) for name in names]
        return lambda slots: function(
            *[_number(read(slots)) if constant else read(slots) for read, constant in readers]
        )

    def _term(self, term: object, at: int, place: str) -> None:
        """Match the value in a slot."""
        if isinstance(term, Variable):
            self._variable(term, at, place)
        elif isinstance(term, Application):
            self._application(term, at, place)
        elif isinstance(term, Narrowed):
            self._term(term.term, at, place)
            self._condition(term, at, place)
        elif isinstance(term, int | float):
            self._test(lambda slots: _equals(term, _scalar(slots[at])), f"{place} is not the constant {term}")
        else:
            raise RuleError(f"{place} must be a variable, an op or a number, not {term!r}")

    def _variable(self, variable: Variable, at: int, place: str) -> None:
        if variable.constant:
            self._constants.add(variable.name)
            self._test(lambda slots: _number(slots[at]) is not None, f"{place} is not a constant")
        if variable.name != "_" and (first := self._bound.setdefault(variable.name, at)) != at:
            self._test(lambda slots: slots[at] == slots[first], f"{place} is not the same as {variable.name}")

    def _condition(self, term: Narrowed, at: int, place: str) -> None:
        if isinstance(term, Typed):
            self._type(term.type, at, place)
        elif isinstance(term, Named):
            self._variable(term.variable, at, place)
        elif isinstance(term, Guarded):
            self._guards.append(term.test)
        else:
            self._test(lambda slots: len(slots[at].uses) == 1, f"{place} has other uses")

    def _type(self, wanted: object, at: int, place: str) -> None:
        if isinstance(wanted, Type):
            self._test(lambda slots: slots[at].type is wanted, f"{place} has another type")
        elif isinstance(wanted, Constraint):
            self._test(lambda slots: wanted.accepts(slots[at].type), f"{place} is not {wanted.description}")
        elif isinstance(wanted, Variable) and not wanted.constant:
            self._variable(wanted, self._derive(lambda slots: slots[at].type), f"the type of {place}")
        else:
            raise RuleError(f"the type of {place} must be a type, a constraint or a variable, not {wanted!r}")

    def _application(self, term: Application, at: int, place: str) -> None:
        op_class, schema = term.op_class, term.op_class.schema
        name = op_class.name or op_class.__name__
        holder = _ROOT
        if at != _ROOT_RESULT:
            require_one_result(op_class)
            self._test(lambda slots: _is_result_of(slots[at], op_class), f"{place} does not come from {name}")
            holder = self._derive(lambda slots: slots[at].op)
        # An operand that the rule leaves out must be absent: to overlook a mask would change the meaning.
        arguments = {field.name: None if field.optional else [] for field in schema.operands} | term.arguments
        places = {field: self._derive(_field_reader(holder, field)) for field in arguments}
        if Commutative in op_class.traits and len(schema.operands) == 2:
            self._links.append(_either_way(*(places[field.name] for field in schema.operands)))
        for field, argument in arguments.items():
            self._field(schema.fields[field], argument, places[field], f"'{field}' of {name}")

    def _field(self, field: Field, argument: object, at: int, place: str) -> None:
        if isinstance(field, Result):
            self._type(argument, at, place)
        elif isinstance(field, OperandRun) and not field.variadic:
            self._term(argument, at, place)
        elif not isinstance(field, OperandRun | PropertyField):
            raise RuleError(f"a rule cannot match {place}")
        elif isinstance(argument, Variable) and not argument.constant:
            self._variable(argument, at, place)
        elif isinstance(field, PropertyField):
            wanted = property_value(field, argument, place)
            self._test(lambda slots: slots[at] == wanted, f"{place} is not {argument!r}")
        elif field.optional:
            self._test(lambda slots: (slots[at] is None) == (argument is None), f"{place} differs in presence")
            if argument is not None:
                self._term(argument, at, place)
        elif isinstance(argument, list):
            self._test(lambda slots: len(slots[at]) == len(argument), f"{place} does not have length {len(argument)}")
            for index, member in enumerate(argument):
                self._term(member, self._derive(_member_reader(at, index)), f"a member of {place}")
        else:
            raise RuleError(f"{place} must be a list or a variable")

    def _test(self, test: Callable[[Slots], object], reason: str) -> None:
        self._links.append(lambda rest: lambda slots: rest(slots) if test(slots) else reason)

    def _derive(self, read: Callable[[Slots], object]) -> int:
        """A new slot, filled from the earlier ones."""
        at, self._size = self._size, self._size + 1

        def link(rest: _Step) -> _Step:
            def step(slots: Slots) -> str | None:
                slots[at] = read(slots)
                return rest(slots)

            return step

        self._links.append(link)
        return at


def core(term: object) -> object:
    """The term without its conditions."""
    while isinstance(term, Narrowed):
        term = term.term
    return term


def require_one_result(op_class: type[Op]) -> None:
    results = op_class.schema.results
    if len(results) != 1 and not any(field.variadic for field in results):
        raise RuleError(f"{op_class.__name__} has {len(results)} results, so it cannot be an operand")


def property_value(field: PropertyField[Any], given: object, place: str) -> object:
    """What reading the field gives once `given` is stored in it."""
    if given is None or given is False:
        return given
    try:
        if isinstance(given, Term) or not field.kind.accepts(attribute := field.kind.to_attribute(given)):
            raise TypeError
    except (Error, TypeError):
        raise RuleError(f"{place} must be {field.kind.description}, not {given!r}") from None
    return field.kind.decode(attribute)


def _either_way(left: int, right: int) -> Callable[[_Step], _Step]:
    def link(rest: _Step) -> _Step:
        def step(slots: Slots) -> str | None:
            if (reason := rest(slots)) is None:
                return None
            slots[left], slots[right] = slots[right], slots[left]
            return rest(slots) and reason

        return step

    return link


def _field_reader(holder: int, name: str) -> Callable[[Slots], object]:
    return lambda slots: getattr(slots[holder], name)


def _member_reader(holder: int, index: int) -> Callable[[Slots], object]:
    return lambda slots: slots[holder][index]


def _is_result_of(value: Value | int, op_class: type[Op]) -> bool:
    return isinstance(value, Value) and isinstance(value.op, op_class) and len(value.op.results) == 1


def _scalar(value: Value | int) -> Scalar | None:
    """An int is an index that is written in the op."""
    return scalar_of(constant_of(value)) if isinstance(value, Value) else IntegerAttr(value)


def _number(value: Value | int) -> float | None:
    scalar = _scalar(value)
    return None if scalar is None else scalar.value


def _equals(number: float, scalar: Scalar | None) -> bool:
    """Integers wrap, so -1 is all ones. Floats are equal only if their signs are, so 0.0 is not -0.0."""
    if isinstance(scalar, FloatAttr):
        return scalar.value == number and scalar is FloatAttr.of(number, scalar.type)
    return scalar is not None and isinstance(number, int) and scalar is IntegerAttr(number, scalar.type)

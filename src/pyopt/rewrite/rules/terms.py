"""The rule language: the trees on the two sides of `source >> result`."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from pyopt.ir import Op, Type
from pyopt.ir.constraints import Constraint
from pyopt.ir.diagnostics import did_you_mean
from pyopt.ir.schema.fields import OperandRun, PropertyField


class RuleError(TypeError):
    """A rule is malformed."""


class Term:
    """Stands for a value. The methods narrow what it matches, so they belong on the left of `>>`."""

    def of(self, type: Type | Constraint | Variable) -> Term:
        """The value has this type, a type that meets this constraint, or the type that this variable stands for."""
        return Typed(self, type)

    def once(self) -> Term:
        """The value has no other use."""
        return UsedOnce(self)

    def named(self, variable: Variable) -> Term:
        """`variable` stands for the value."""
        return Named(self, variable)

    def where(self, test: Callable[..., object]) -> Term:
        """`test` holds. Its parameters name variables, or `root` for the matched op."""
        return Guarded(self, test)

    def __rshift__(self, result: object) -> Rule:
        return Rule(self, result)


class Rule(NamedTuple):
    """What `source >> result` gives. `Rules` checks it and names it."""

    source: Term
    result: object
    benefit: int = 1

    def with_benefit(self, benefit: int) -> Rule:
        return self._replace(benefit=benefit)


class Variable(Term):
    """Stands for a value, a property or a type. Where it is repeated, it stands for the same one."""

    def __init__(self, name: str, constant: bool = False) -> None:
        if not name.isidentifier() or name == "root":
            raise RuleError(f"'{name}' cannot be the name of a variable")
        self.name = name
        self.constant = constant


class Application(Term):
    """An op, with a term or a plain value for some of its fields."""

    def __init__(self, op_class: type[Op], arguments: dict[str, object]) -> None:
        self.op_class = op_class
        self.arguments = arguments


class Narrowed(Term):
    """A term with one more condition."""

    def __init__(self, term: Term) -> None:
        self.term = term


class UsedOnce(Narrowed):
    pass


class Typed(Narrowed):
    def __init__(self, term: Term, type: Type | Constraint | Variable) -> None:
        super().__init__(term)
        self.type = type


class Named(Narrowed):
    def __init__(self, term: Term, variable: Variable) -> None:
        super().__init__(term)
        self.variable = variable


class Guarded(Narrowed):
    def __init__(self, term: Term, test: Callable[..., object]) -> None:
        super().__init__(term)
        self.test = test


def variables(names: str) -> list[Variable]:
    """`x, y = variables("x y")`. The one named `_` matches anything each time."""
    return [Variable(name) for name in names.split()]


def constants(names: str) -> list[Variable]:
    """Variables that match only a constant scalar or splat. Functions in a rule see them as Python numbers."""
    return [Variable(name, constant=True) for name in names.split()]


def match(op_class: type[Op]) -> Callable[..., Term]:
    """The op's stand-in within rules. It takes the op's operands and properties, and a result's type only by name."""
    if not (isinstance(op_class, type) and issubclass(op_class, Op)):
        raise RuleError(f"match() takes an op class, not {op_class!r}")
    fields = op_class.schema.fields
    in_order = [name for name, field in fields.items() if isinstance(field, OperandRun | PropertyField)]

    def apply(*positional: object, **named: object) -> Term:
        arguments = dict(zip(in_order, positional, strict=False), **named)
        for name in named:
            if name not in fields:
                raise RuleError(f"{op_class.__name__} has no field '{name}'{did_you_mean(name, fields)}")
        if len(arguments) != len(positional) + len(named):
            raise RuleError(f"{op_class.__name__} takes ({', '.join(in_order)})")
        for field in op_class.schema.operands:
            if not field.variadic and field.name not in arguments:
                raise RuleError(f"{op_class.__name__} needs its operand '{field.name}'")
        return Application(op_class, arguments)

    return apply

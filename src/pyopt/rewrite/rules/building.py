"""Compiles the right side of a rule into closures that build it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

from pyopt.dialects import arith
from pyopt.ir import INDEX, Builder, MixedIndices, Op, ShapedType, Type, Value
from pyopt.ir.constraints import Index
from pyopt.ir.schema.fields import Field, OperandRun, PropertyField, TypedRun
from pyopt.rewrite.rules.matching import Matcher, Slots, property_value, require_one_result
from pyopt.rewrite.rules.terms import Application, Narrowed, RuleError, Variable

_Make: TypeAlias = Callable[[Slots, Builder], Any]
"""Gives a value, or a number that is still to become a constant."""


def compile_leaf(matcher: Matcher, term: object) -> Callable[[Slots], Any]:
    """Compile a term that needs no new op: a variable, a function of variables, or a plain value."""
    if isinstance(term, Narrowed | Application):
        raise RuleError("conditions belong on the left side" if isinstance(term, Narrowed) else "an op is out of place")
    if isinstance(term, Variable):
        return matcher.reader(term.name)
    return matcher.caller(term) if callable(term) else lambda _: term


def compile_value(matcher: Matcher, term: object) -> Callable[[Slots], Any]:
    """As `compile_leaf`, where a value is needed."""
    read = compile_leaf(matcher, term)
    if not (isinstance(term, Variable | int | float) or callable(term)):
        raise RuleError(f"a value must be a variable, an op, a number or a function, not {term!r}")
    return read


def compile_op(matcher: Matcher, term: Application, outermost: bool) -> Callable[[Slots, Builder], Op]:
    """The outermost op takes the types of the matched one, where it has no way to infer its own."""
    op_class, schema = term.op_class, term.op_class.schema
    if not op_class.name or schema.regions or schema.successors:
        raise RuleError(f"a rule cannot build {op_class.__name__}: it must be one op, with no region or successor")
    for field in schema.declared_properties:
        if field.required and field.name not in term.arguments:
            raise RuleError(f"{op_class.__name__} needs its property '{field.name}'")
    makers = {name: _compile_field(matcher, schema.fields[name], given) for name, given in term.arguments.items()}
    for result in schema.results:
        if result.name not in makers and result.like is None and not isinstance(result.constraint, Type):
            if not outermost:
                raise RuleError(f"{op_class.__name__} needs the type of its result: pass {result.name}=...")
            makers[result.name] = _root_types(matcher, result)
    typings = {field.name: _typing(field, term) for field in schema.operands if not field.variadic}

    def build(slots: Slots, builder: Builder) -> Op:
        given = {name: make(slots, builder) for name, make in makers.items()}
        for name, typing in typings.items():
            if not isinstance(given[name], Value):
                given[name] = builder.emit(arith.Constant.of(given[name], typing(given)))
        return builder.insert(op_class(**given))

    return build


def has_constants(type: Type) -> bool:
    """A splat needs a static shape."""
    return not type.dynamic_dims if isinstance(type, ShapedType) else not hasattr(type, "element")


def _compile_field(matcher: Matcher, field: Field, term: object) -> _Make:
    if isinstance(field, OperandRun) and field.variadic and isinstance(term, list):
        members = [_compile_operand(matcher, member) for member in term]
        if isinstance(field, MixedIndices):
            return lambda slots, builder: [make(slots, builder) for make in members]
        return lambda slots, builder: [_as_index(make(slots, builder), builder) for make in members]
    if isinstance(field, OperandRun) and term is not None:
        return _compile_operand(matcher, term)
    if isinstance(field, PropertyField) and not (isinstance(term, Variable) or callable(term)):
        property_value(field, term, f"'{field.name}'")
    read = compile_leaf(matcher, term)
    return lambda slots, _: read(slots)


def _compile_operand(matcher: Matcher, term: object) -> _Make:
    if isinstance(term, Application):
        require_one_result(term.op_class)
        build = compile_op(matcher, term, outermost=False)
        return lambda slots, builder: build(slots, builder).results[0]
    read = compile_value(matcher, term)
    return lambda slots, _: read(slots)


def _as_index(member: Value | int, builder: Builder) -> Value:
    return member if isinstance(member, Value) else builder.emit(arith.Constant.of(member))


def _root_types(matcher: Matcher, result: TypedRun) -> _Make:
    root = matcher.reader("root")
    return lambda slots, _: root(slots).result_types[result.span]


def _typing(field: OperandRun, term: Application) -> Callable[[dict[str, Any]], Type]:
    """How to find the type of a number that is given for an operand: from its field, or from one of the same type."""
    exact = INDEX if field.constraint is Index else field.constraint
    if isinstance(exact, Type):
        return lambda _: exact
    peers = [
        other.name
        for other in term.op_class.schema.operands
        if _family(other) == _family(field) and isinstance(term.arguments.get(other.name), Variable | Application)
    ]
    problem = RuleError(f"nothing gives a type to the number for '{field.name}' of {term.op_class.__name__}")
    if not peers and isinstance(term.arguments[field.name], int | float):
        raise problem

    def typing(given: dict[str, Any]) -> Type:
        if not peers:
            raise problem
        value: Value = given[peers[0]]
        return value.type

    return typing


def _family(field: OperandRun) -> str:
    return field.like if isinstance(field.like, str) else field.name

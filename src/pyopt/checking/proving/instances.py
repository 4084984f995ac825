"""Writes out the left side of a rule as functions, one for each choice of types, properties and constants."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import combinations, product
from typing import Any, TypeAlias

from pyopt import ir
from pyopt.dialects import arith, builtin, func
from pyopt.ir import Op, Type, Value, kinds
from pyopt.ir.registry import per_class
from pyopt.ir.schema.fields import PropertyField
from pyopt.rewrite.rules.terms import Application, Guarded, Named, Narrowed, Rule, Term, Variable, match

TYPES: Sequence[Type] = (*map(ir.IntegerType, (1, 2, 3, 4, 8, 16, 32, 64)), ir.INDEX, ir.F16, ir.BF16, ir.F32, ir.F64)
_FLAG_SETS: dict[str, Sequence[Sequence[str]]] = {
    "overflow": [(), ("nsw",), ("nuw",), ("nsw", "nuw")],
    "fastmath": [(), ("nnan",), ("ninf",), ("nsz",), ("nnan", "ninf"), ("nnan", "nsz"), ("nnan", "ninf", "nsz")],
}

Choices: TypeAlias = Mapping[object, Any]
"""The type of each variable, the value of each that stands for a property, and the signature of each application."""


def _core(term: object) -> object:
    return _core(term.term) if isinstance(term, Narrowed) else term


@per_class
def _signatures(op_class: type[Op]) -> list[tuple[Type, ...]]:
    """The lists of operand and result types that the op accepts, of those with no more than two different ones."""
    schema, found = op_class.schema, list[tuple[Type, ...]]()
    if any(field.variadic for field in (*schema.operands, *schema.results)) or schema.regions:
        return found
    count, fields = len(schema.operands), [field for field in schema.properties.values() if _is_required(field)]
    properties = schema.gather_properties({field.name: next(iter(_values(field)), None) for field in fields})
    lists = (each for pair in combinations(TYPES, 2) for each in product(pair, repeat=count + len(schema.results)))
    for types in dict.fromkeys(lists):
        with suppress(ir.Error):
            block = ir.Block(types[:count])
            ir.verify(ir.Builder(block).insert(op_class.create(block.arguments, types[count:], properties)))
            found.append(types)
    return found


def _is_required(field: PropertyField[Any]) -> bool:
    return (
        type(field) is ir.Property
        and getattr(field, "default", None) is None
        and not isinstance(field.kind, kinds.Flags)
    )


def _values(field: PropertyField[Any]) -> Sequence[object]:
    if isinstance(field.kind, kinds.Flags):
        return list(map(frozenset, _FLAG_SETS.get(field.name, [()])))
    return list(getattr(field.kind, "cases", ()))


def typings(term: object, type: Type | None, choices: Choices) -> Iterator[Choices]:
    """Yields each way to extend the choices so that the term is valid IR. The rule itself tests its conditions."""
    term = _core(term)
    if isinstance(term, Variable) and term.name != "_":
        if choices.get(term, type) is type:
            yield {**choices, term: type}
    elif isinstance(term, Application):
        schema = term.op_class.schema
        for signature in _signatures(term.op_class):
            if type in (None, signature[len(schema.operands)]):
                partial: list[Choices] = [{**choices, term: signature}]
                for field, wanted in zip(schema.operands, signature, strict=False):
                    partial = [
                        each for so_far in partial for each in typings(term.arguments[field.name], wanted, so_far)
                    ]
                for stated in schema.properties.values():
                    partial = [each for so_far in partial for each in _with_property(term, stated, so_far)]
                yield from partial
    else:
        yield choices


def _with_property(term: Application, field: PropertyField[Any], choices: Choices) -> Iterator[Choices]:
    given = term.arguments.get(field.name)
    if not isinstance(given, Term) and (given is not None or not _is_required(field)):
        yield choices if given is None else {**choices, (term, field.name): given}
        return
    shared = given if isinstance(given, Variable) and given.name != "_" else (term, field.name)
    for value in [choices[shared]] if shared in choices else _values(field):
        yield {**choices, shared: value, (term, field.name): value}


def instance(source: Term, choices: Choices, constants: Mapping[Variable, float]) -> tuple[Op, Op]:
    """Returns a module whose function computes the term from its arguments, and the op at the root."""
    builder, values = ir.Builder(block := ir.Block()), dict[object, Value]()

    def build(term: object, type: Type) -> Value:
        inner = _core(term)
        if inner in values:
            return values[inner]
        if isinstance(inner, Application):
            value = build_op(inner).results[0]
        elif isinstance(inner, Variable) and not inner.constant:
            value = block.add_argument(type)
        else:
            value = builder.emit(arith.Constant.of(constants.get(inner, inner), type))  # type: ignore[call-overload]
        if isinstance(inner, Variable) and inner.name != "_":
            values[inner] = value
        while isinstance(term, Narrowed):
            values.update({term.variable: value} if isinstance(term, Named) else {})
            term = term.term
        return value

    def build_op(term: Application) -> Op:
        schema, signature = term.op_class.schema, choices[term]
        operands = [
            build(term.arguments[field.name], type) for field, type in zip(schema.operands, signature, strict=False)
        ]
        names = (field.name for field in schema.properties.values() if (term, field.name) in choices)
        properties = schema.gather_properties({name: choices[term, name] for name in names})
        return builder.insert(term.op_class.create(operands, signature[len(operands) :], properties))

    top = _core(source)
    assert isinstance(top, Application)
    root = build_op(top)
    builder.insert(func.Return(root.results))
    function = func.Func("rule", ir.FunctionType(block.argument_types, root.result_types), block)
    return builtin.Module(body=ir.Block(ops=[function])), root


class _Traced:
    """Stands for a constant in a function of a rule. It has only the operators that agree with wrapping around."""

    def __init__(self, term: object) -> None:
        self.term = term

    def __bool__(self) -> bool:
        raise TypeError

    def __eq__(self, other: object) -> bool:
        raise TypeError

    def __neg__(self) -> _Traced:
        return _Traced(match(arith.MulI)(self.term, -1))

    def __invert__(self) -> _Traced:
        return _Traced(match(arith.XOrI)(self.term, -1))


def _operator(op_class: type[Op], is_reflected: bool) -> Callable[[_Traced, object], _Traced]:
    def apply(self: _Traced, other: object) -> _Traced:
        operands = [self.term, other.term if isinstance(other, _Traced) else other]
        return _Traced(match(op_class)(*operands[:: -1 if is_reflected else 1]))

    return apply


for _name, _class in {
    "add": arith.AddI,
    "sub": arith.SubI,
    "mul": arith.MulI,
    "and": arith.AndI,
    "or": arith.OrI,
    "xor": arith.XOrI,
}.items():
    setattr(_Traced, f"__{_name}__", _operator(_class, is_reflected=False))
    setattr(_Traced, f"__r{_name}__", _operator(_class, is_reflected=True))


def generalized(rule: Rule) -> Rule | None:
    """The rule for any values in place of its constants, which implies it. None if it tests them, or divides."""
    variables: dict[str, Variable] = {}

    def convert(term: Any) -> Any:
        if isinstance(term, Variable):
            return variables.setdefault(term.name, Variable(term.name)) if term.constant else term
        if isinstance(term, Application):
            return Application(term.op_class, {name: convert(each) for name, each in term.arguments.items()})
        if isinstance(term, Narrowed):
            copy = object.__new__(type(term))
            vars(copy).update(vars(term), term=convert(term.term))
            if isinstance(term, Guarded) and not variables.keys().isdisjoint(inspect.signature(term.test).parameters):
                raise TypeError
            return copy
        if inspect.isfunction(term) and not variables.keys().isdisjoint(names := inspect.signature(term).parameters):
            return term(*(_Traced(variables[name]) for name in names)).term
        return list(map(convert, term)) if isinstance(term, list) else term

    try:
        return rule._replace(source=convert(rule.source), result=convert(rule.result))
    except (TypeError, KeyError, AttributeError):
        return None

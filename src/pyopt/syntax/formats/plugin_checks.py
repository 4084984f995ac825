"""Checks the custom syntax of a plugin's op, type or attribute where it is defined."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from pyopt.ir import DialectAttribute, Op, Type
from pyopt.ir.schema.plugin_checks import check_overrides
from pyopt.syntax import tokens
from pyopt.syntax.formats import directives
from pyopt.syntax.formats.compiler import Format
from pyopt.syntax.formats.directives import Directive
from pyopt.syntax.parsing.builtin.dialects import syntax_automaton

_LITERAL_KINDS = (tokens.WORD, tokens.PUNCTUATION, tokens.INTEGER, tokens.INTEGER_TYPE)


def check_format(op_class: type[Op]) -> None:
    if op_class.format is None:
        return
    if not isinstance(op_class.format, str):
        raise TypeError(f"{op_class.__name__}: its format must be a string, not {op_class.format!r}")
    format = Format(op_class)
    for fault in _faults(op_class, format):
        raise ValueError(f"in the format of '{op_class.name}': {fault}")
    try:
        _ = format.automaton
    except ValueError as fault:
        raise ValueError(f"in the format of '{op_class.name}': {fault}") from None


def _faults(op_class: type[Op], format: Format) -> Iterator[str]:
    for literal in filter(str.strip, format.literals):
        token = tokens.next_token(literal)
        if token is None or token.lastindex not in _LITERAL_KINDS or token[token.lastindex] != literal:
            yield f"`{literal}` must be one word or one mark of MLIR's punctuation"
    own = [directive for directive in format.directives if type(directive).__module__ != directives.__name__]
    for kind in [type(directive) for directive in own]:
        check_overrides(kind)
        if kind.parse is Directive.parse or kind.print is Directive.print:
            yield f"{kind.__name__} must define both parse and print"
    if not own:  # there is no telling what such a directive reads
        yield from _omissions(op_class, format.directives)


def _omissions(op_class: type[Op], written: list[Directive]) -> Iterator[str]:
    schema = op_class.schema
    counts = Counter(part.field.name for part in written if isinstance(part, directives.RunDirective))
    for field in (*schema.operands, *schema.regions, *schema.successors):
        if not counts[field.name]:
            yield f"${field.name} is missing"
        if counts[field.name] > 1:
            yield f"${field.name} occurs more than once"
    parts = [part for directive in written for part in getattr(directive, "parts", [directive])]
    typed = {part.name for part in parts if isinstance(part, directives.TypesDirective)}
    for result in () if "results" in typed else schema.results:
        is_inferred = not result.optional and (result.like is not None or isinstance(result.constraint, Type))
        if result.name not in typed and not is_inferred:
            yield f"type(${result.name}) is missing, and cannot be inferred"
    if not any(isinstance(directive, directives.AttributesDirective) for directive in written):
        yield "attr-dict is missing, so attributes would be lost in printing"


def check_attribute_class(kind: type[DialectAttribute]) -> None:
    check_overrides(kind)
    mark = "!" if issubclass(kind, Type) else "#"
    if not kind.mnemonic.startswith(mark) or not all(kind.mnemonic[1:].partition(".")):
        raise TypeError(f"{kind.__name__}: its mnemonic must be like '{mark}dialect.name', not '{kind.mnemonic}'")
    if kind.rule and kind.print is DialectAttribute.print:
        raise TypeError(f"{kind.__name__} has a rule, so it must define print(self, spell)")
    try:
        syntax_automaton(kind)
    except ValueError as fault:
        raise ValueError(f"in the rule of '{kind.mnemonic}': {fault}") from None

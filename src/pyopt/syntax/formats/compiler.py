"""Compiles an op's format string into its Lark rules and its printer. `docs/dialects.md` describes the language."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

from pyopt.ir import MixedIndices, Op
from pyopt.ir.diagnostics import did_you_mean
from pyopt.ir.registry import per_class
from pyopt.ir.schema.fields import OperandRun, PropertyField, RegionRun, Run, TypedRun
from pyopt.syntax.formats import directives
from pyopt.syntax.formats.directives import Directive
from pyopt.syntax.parsing.lalr.automaton import Action, Automaton

_TOKEN = re.compile(r"`[^`]*`|\$\w+|[\w-]+|\S")
_WORDS = ["attr-dict", "attr-dict-with-keyword", "arrow-type", "functional-type", "oilist"]


class _Group(NamedTuple):
    """`(present)?` or `(present):(absent)?`."""

    present: list[_Element]
    absent: list[_Element]
    anchor: Directive


class _AnyOrder(NamedTuple):
    """`oilist(a | b)`: optional clauses, read in any order."""

    clauses: list[_Group]


_Element: TypeAlias = str | Directive | _Group | _AnyOrder
_Piece: TypeAlias = str | Callable[[Any, Op], str]


class Format:
    def __init__(self, op_class: type[Op]) -> None:
        reader = _FormatReader(op_class)
        self._elements = reader.read()
        self.directives, self.literals = reader.directives, reader.literals

    @cached_property
    def automaton(self) -> Automaton:
        writer = _RuleWriter()
        start = writer.sequence(self._elements)
        return Automaton("\n".join([f"start: {start}", *dict.fromkeys(writer.rules)]), writer.actions)

    @cached_property
    def print(self) -> Callable[[Any, Op], str]:
        """Given a printer and an op, the text after the op's name."""
        return _Layout().sequence(self._elements)


@per_class
def format_of(op_class: type[Op]) -> Format:
    return Format(op_class)


class _FormatReader:
    def __init__(self, op_class: type[Op]) -> None:
        self._op_class = op_class
        self._tokens = ["", *reversed(_TOKEN.findall(op_class.format or ""))]
        self.directives: list[Directive] = []
        self.literals: list[str] = []
        self._anchors: list[Directive] = []

    def read(self) -> list[_Element]:
        elements = self._sequence()
        self._expect("")
        schema = self._op_class.schema
        hidden = schema.properties.keys() - {field.key for field in schema.declared_properties}
        covered = hidden.union(*(directive.covers for directive in self.directives))
        for directive in self.directives:
            if isinstance(directive, directives.AttributesDirective):
                directive.elided = covered
        return elements

    def _sequence(self) -> list[_Element]:
        elements: list[_Element] = []
        while self._tokens[-1] not in ("", ")", "|"):
            token = self._tokens.pop()
            if token == "`":
                raise self._fault("a ` is never closed")
            if token.startswith("`"):
                elements.append(token[1:-1])
                self.literals.append(token[1:-1])
            elif token == "(":
                elements.append(self._group())
            elif token == "oilist":
                elements.append(self._any_order())
            else:
                elements.append(directive := self._directive(token))
                self.directives.append(directive)
                if self._accept("^"):
                    self._anchors.append(directive)
        return elements

    def _group(self) -> _Group:
        outer = len(self._anchors)
        present = self._sequence()
        self._expect(")")
        if len(self._anchors) != outer + 1:
            raise self._fault("an optional group needs exactly one anchor, marked ^")
        anchor, absent = self._anchors.pop(), []
        if self._accept(":"):
            self._expect("(")
            absent = self._sequence()
            self._expect(")")
        self._expect("?")
        return _Group(present, absent, anchor)

    def _any_order(self) -> _AnyOrder:
        self._expect("(")
        clauses: list[_Group] = []
        while not clauses or self._accept("|"):
            clause = self._sequence()
            anchor = next((element for element in clause if isinstance(element, Directive)), None)
            if anchor is None:
                raise self._fault("each clause of an oilist needs a field")
            clauses.append(_Group(clause, [], anchor))
        self._expect(")")
        return _AnyOrder(clauses)

    def _directive(self, token: str) -> Directive:
        match token, self._arguments() if token in ("type", "arrow-type", "functional-type", "bare") else []:
            case "attr-dict" | "attr-dict-with-keyword", []:
                return directives.AttributesDirective(keyword=token != "attr-dict")
            case "type", [name]:
                return self._types(name)
            case "arrow-type", [name]:
                return directives.ArrowTypesDirective(self._types(name))
            case "functional-type", [inputs, results]:
                return directives.FunctionalTypeDirective(self._types(inputs), self._types(results))
            case "bare", [name]:
                return directives.RegionDirective(self._member(name, RegionRun, "a region"), entry_arguments=False)
        member = self._member(token)
        if member in self._op_class.schema.results:
            raise self._fault(f"{token} is a result, which is named before the op; its type is type({token})")
        for kind, directive in _FIELD_DIRECTIVES:
            if isinstance(member, kind):
                return directive(member)
        raise self._fault(f"{token} is neither a field nor a directive")

    def _arguments(self) -> list[str]:
        if not self._accept("("):
            return []
        arguments = [self._tokens.pop()]
        while self._accept(","):
            arguments.append(self._tokens.pop())
        self._expect(")")
        return arguments

    def _types(self, token: str) -> directives.TypesDirective:
        field = None if token in ("operands", "results") else self._member(token, TypedRun, "an operand or a result")
        return directives.TypesDirective(token.lstrip("$"), field)

    def _member(self, token: str, kind: type = object, noun: str = "") -> Any:
        if not token.startswith("$") or not hasattr(self._op_class, token[1:]):
            advice = did_you_mean(token, [f"${name}" for name in self._op_class.schema.fields] + _WORDS)
            raise self._fault(f"{token} names nothing{advice or '; write $name for a field, and `word` for a literal'}")
        member = getattr(self._op_class, token[1:])
        if not isinstance(member, kind):
            raise self._fault(f"{token} is not {noun}")
        return member

    def _accept(self, token: str) -> bool:
        return self._tokens[-1] == token and self._tokens.pop() is not None

    def _expect(self, token: str) -> None:
        if not self._accept(token):
            raise self._fault(f"expected '{token}' before '{self._tokens[-1]}'")

    def _fault(self, message: str) -> ValueError:
        return ValueError(f"in the format of '{self._op_class.name}': {message}")


_FIELD_DIRECTIVES: list[tuple[type, Callable[[Any], Directive]]] = [
    (Directive, lambda directive: directive),
    (PropertyField, directives.PropertyDirective),
    (MixedIndices, directives.MixedIndicesDirective),
    (OperandRun, directives.OperandDirective),
    (RegionRun, directives.RegionDirective),
    (Run, directives.SuccessorDirective),
]


class _RuleWriter:
    """Rules are named by position, so ops that differ only in their fields' names have the same grammar."""

    def __init__(self) -> None:
        self.rules: list[str] = []
        self.actions: dict[str, Action] = {}
        self._count = 0

    def sequence(self, elements: list[_Element], committed: bool = False) -> str:
        """In a `committed` sequence the first element decides that a group is present, so it cannot be empty."""
        written = [element for element in elements if not isinstance(element, str) or element.strip()]
        return " ".join(self._symbol(element, committed and not at) for at, element in enumerate(written))

    def _symbol(self, element: _Element, required: bool) -> str:
        if isinstance(element, str):
            return f'"{element}"'
        self._count += 1
        name = f"part{self._count}"
        if isinstance(element, _Group):
            self.rules.append(f"{name}: {self.sequence(element.present, True)} | {self.sequence(element.absent)}")
        elif isinstance(element, _AnyOrder):
            self.rules.append(f"{name}: " + "".join(f" | {name} {self.sequence(c.present)}" for c in element.clauses))
        else:
            rule, *more = re.split(r"\n(?! *\|)", element.rule.strip())
            absent = "\n | -> nothing" if element.optional and not required else ""
            keeps_literals = "!" if rule.startswith("!") else ""
            self.rules += [f"{keeps_literals}{name}: {rule.removeprefix('!')}{absent}", *more]
            self.actions[name] = lambda reader, *children: element.parse(reader.draft, *children)
        return name


class _Layout:
    """Places spaces as MLIR's generated printers do: by the neighbouring elements, whatever they print."""

    def __init__(self) -> None:
        self._space_due = True
        self._after_punctuation = False

    def sequence(self, elements: list[_Element]) -> Callable[[Any, Op], str]:
        pieces = [piece for element in elements for piece in self._pieces(element)]
        template = "".join(piece.replace("%", "%%") if isinstance(piece, str) else "%s" for piece in pieces)
        printers = [piece for piece in pieces if not isinstance(piece, str)]
        return lambda printer, op: template % tuple([piece(printer, op) for piece in printers])

    def _pieces(self, element: _Element) -> Iterator[_Piece]:
        if isinstance(element, str):
            yield self._literal(element)
        elif isinstance(element, _AnyOrder):
            for clause in element.clauses:
                yield from self._pieces(clause)
        elif isinstance(element, _Group):
            present, absent = self.sequence(element.present), self.sequence(element.absent)
            is_present = element.anchor.is_present
            yield lambda printer, op: (present if is_present(op) else absent)(printer, op)
        elif isinstance(element, directives.AttributesDirective | directives.ArrowTypesDirective):
            self._after_punctuation = False
            yield element.print
        elif element.rule:  # a flag has no text of its own
            yield " " if self._space_due or not self._after_punctuation else ""
            self._space_due, self._after_punctuation = True, False
            yield element.print

    def _literal(self, text: str) -> str:
        if not text.strip():  # `` forbids a space, and ` ` is one
            self._space_due, self._after_punctuation = False, not text
            return text
        hugs = len(text) == 1 and text in (">)}]," if self._after_punctuation else "<>(){}[],")
        space = " " if self._space_due and not hugs else ""
        self._space_due = text not in ("<", "(", "{", "[")
        self._after_punctuation = not (text[0].isalpha() or text[0] == "_")
        return space + text

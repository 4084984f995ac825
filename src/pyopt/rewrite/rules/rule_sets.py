"""Sets of declarative rules, each of which becomes an ordinary pattern."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.dialects import arith
from pyopt.ir import Attribute, MisuseError, Op, Value
from pyopt.ir.traits import Commutative, ConstantLike
from pyopt.rewrite.folding import realize
from pyopt.rewrite.patterns import Pattern, Patterns
from pyopt.rewrite.rewriter import Rewriter
from pyopt.rewrite.rules.building import compile_op, compile_value, has_constants
from pyopt.rewrite.rules.matching import Matcher, Slots, core
from pyopt.rewrite.rules.terms import Application, Rule, RuleError, Variable


class Rules(Patterns):
    """`Rules(add_zero=addi(x, 0) >> x, ...)`. A malformed rule raises `RuleError` here."""

    def __init__(self, **rules: Rule) -> None:
        super().__init__()
        for name, rule in rules.items():
            try:
                if not isinstance(rule, Rule):
                    raise RuleError("it must have the form 'source >> result'")
                compiled = CompiledRule(name, rule)
            except RuleError as error:
                raise RuleError(f"in the rule '{name}': {error}") from None
            self.add(Pattern(name, (compiled.root.op_class,), compiled, rule.benefit))


class CompiledRule:
    """The `rewrite` of the pattern that a rule becomes."""

    def __init__(self, name: str, rule: Rule) -> None:
        self._name, self.rule = name, rule
        self._matcher = matcher = Matcher(rule.source)
        self.root = matcher.root
        if isinstance(rule.result, Application):
            self._build, self._leaves = compile_op(matcher, rule.result, outermost=True), None
            count = _result_count(rule.result.op_class)
        else:
            terms = rule.result if isinstance(rule.result, list) else [rule.result]
            self._leaves = [compile_value(matcher, term) for term in terms]
            count = len(terms)
        wanted = _result_count(self.root.op_class)
        if None not in (count, wanted) and count != wanted:
            raise RuleError(f"the left side has {wanted} results, but the right side has {count}")

    def __call__(self, op: Op, rewriter: Rewriter) -> bool:
        slots = self._matcher.slots(op)
        if reason := self._matcher.run(slots):
            return rewriter.fail(reason)
        if self._leaves is not None:
            outcomes = self._outcomes(op, slots)
            values = None if outcomes is None else realize(op, outcomes, rewriter.emit)
            return rewriter.fail("the replacement has another type") if values is None else rewriter.replace(op, values)
        if any(result in op.operands for result in op.results):
            return rewriter.fail("the op is its own operand")
        new = self._build(slots, rewriter)
        if new.result_types != op.result_types:
            message = f"the rule '{self._name}' gives {list(new.result_types)} in place of {list(op.result_types)}"
            raise MisuseError(message, op.location)
        return rewriter.replace(op, new)

    def fold(self, op: Op) -> Sequence[Value | Attribute] | None:
        """What a rule that builds no op makes of each result. The op need not be in a block."""
        if self._leaves is None:
            return None
        slots = self._matcher.slots(op)
        return None if self._matcher.run(slots) else self._outcomes(op, slots)

    def admits(self, producers: Sequence[type]) -> bool:
        """False if the rule cannot match an op whose operands come from ops of these classes."""
        op_class = self.root.op_class
        if any(field.variadic for field in op_class.schema.operands):
            return True
        terms = [core(self.root.arguments[field.name]) for field in op_class.schema.operands]
        orders = [producers, producers[::-1]] if Commutative in op_class.traits else [producers]
        return any(all(map(_may_produce, order, terms)) for order in orders)

    def _outcomes(self, op: Op, slots: Slots) -> list[Value | Attribute] | None:
        assert self._leaves is not None
        if len(self._leaves) != len(op.results):
            return None
        outcomes: list[Value | Attribute] = []
        for leaf, result in zip(self._leaves, op.results, strict=True):
            found = leaf(slots)
            if isinstance(found, int | float) and has_constants(result.type):
                found = arith.Constant.of(found, result.type).value
            if found is result or getattr(found, "type", None) is not result.type:
                return None
            outcomes.append(found)
        return outcomes


def _result_count(op_class: type[Op]) -> int | None:
    results = op_class.schema.results
    return None if any(field.variadic for field in results) else len(results)


def _may_produce(producer: type, term: object) -> bool:
    if isinstance(term, Application):
        return issubclass(producer, term.op_class)
    if isinstance(term, Variable) and not term.constant:
        return True
    return issubclass(producer, Op) and ConstantLike in producer.traits

"""Attaches rules to ops: inline code for scalars, and kernels for vectors, tensors and payloads."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from pyopt import ir
from pyopt.interpreter import EVALUATORS, Code, MemRef, batches, emits
from pyopt.interpreter.engine.evaluators import BATCHED, Key
from pyopt.interpreter.memory.storage import storage_of
from pyopt.interpreter.rules.kernels import ElementKernel, ScalarRule, kernel_of
from pyopt.interpreter.values.constants import constant
from pyopt.interpreter.values.poison import Shaped, as_shaped, choose, spread
from pyopt.interpreter.values.shapes import check_same_shape, check_shape
from pyopt.runtime.numbers import Integer, integer_range, scalar_of, scalar_rounder


class Elementwise:
    """The evaluator of an op that follows one rule for each of its results."""

    def __init__(self, rules: Callable[[Any], Sequence[ScalarRule]]) -> None:
        self.rules = rules

    def kernels(self, op: ir.Op) -> list[ElementKernel]:
        operands = tuple([scalar_of(type) for type in op.operand_types])
        return [
            kernel_of(rule, operands, scalar_of(r.type)) for rule, r in zip(self.rules(op), op.results, strict=True)
        ]

    def __call__(self, code: Code, op: ir.Op) -> None:
        for kernel, result in zip(self.kernels(op), op.results, strict=True):
            if isinstance(result.type, ir.MEMREF_TYPES):
                code.assign(result, code.call(_on_buffer, kernel, op, result.type, *op.operands))
            elif isinstance(result.type, ir.ContainerType):
                code.assign(result, code.call(_on_arrays, kernel, op, *op.operands))
            else:
                name = code.name(result)
                slow = f"{name} = {code.call(kernel.on_scalars, op, *op.operands)}"
                code.attempt(_inline(code, kernel, name, [code.name(operand) for operand in op.operands]), slow)

    def batched(self, op: ir.Op) -> Callable[..., list[Shaped]]:
        kernels = self.kernels(op)
        return lambda *operands: [kernel(op, *operands) for kernel in kernels]


def follows(key: Key, rules: ScalarRule | Callable[[Any], Sequence[ScalarRule]]) -> None:
    """Make an op follow a rule, or the rules that a function of the op gives for its results."""
    evaluator = Elementwise((lambda _: [rules]) if isinstance(rules, ScalarRule) else rules)
    EVALUATORS.add(key, evaluator)
    BATCHED.add(key, evaluator.batched)


def is_constant(key: Key) -> None:
    """Make an op give the attribute that is its `value`."""
    EVALUATORS.add(key, lambda code, op: code.define(op.results[0], constant(op.properties["value"])))
    batches(key)(lambda op: [constant(op.properties["value"])])


def _select(op: ir.Op, condition: Any, chosen: Any, other: Any) -> Any:
    if isinstance(op.operands[0].type, ir.ContainerType):
        check_same_shape(chosen.shape, condition.shape)
        check_same_shape(other.shape, condition.shape)
    return choose(condition, chosen, other, op.results[0].type)


def selects(key: Key, select: Callable[..., Any] = _select) -> None:
    """Makes an op choose between its second and third operands. `select` serves where the condition is no plain bit."""

    @emits(key)
    def emit(code: Code, op: ir.Op) -> None:
        name, (condition, chosen, other) = code.name(op.results[0]), map(code.name, op.operands)
        fast = f"{name} = {chosen} if {condition} else {other}" if op.operands[0].type is ir.I1 else ""
        code.attempt(fast, f"{name} = {code.call(select, op, *op.operands)}")


def _on_arrays(kernel: ElementKernel, op: ir.Op, first: Shaped, *others: Any) -> Shaped:
    """A scalar, such as the power of `llvm.intr.powi`, stands for every element."""
    arrays = [
        each if isinstance(type, ir.ContainerType) else spread(as_shaped(each, type), first.shape)
        for each, type in zip(others, op.operand_types[1:], strict=True)
    ]
    for array in arrays:
        check_same_shape(array.shape, first.shape)
    check_shape(first.shape, op.results[0].type)
    return kernel(op, first, *arrays)


def _on_buffer(kernel: ElementKernel, op: ir.Op, type: ir.ContainerType, source: MemRef) -> MemRef:
    """Casts a buffer. A bitcast is a view; an index cast, as bufferization leaves one, is a copy that nobody frees."""
    if kernel.rule.reads == "b":
        return source.retyped(storage_of(type.element))
    return MemRef.holding(source.allocation.memory, type, kernel(op, source.peek(op)), op, "tensor")


def _inline(code: Code, kernel: ElementKernel, target: str, names: list[str]) -> str:
    """Returns statements that set `target` in the common case and raise in all others; none if there is no shortcut."""
    rule, type = kernel.rule, kernel.result
    wraps = not (rule.flags or rule.divides or rule.reads == "d")
    if rule.inline is None or "exact" in rule.flags or (type is ir.I1 and not wraps):
        return ""
    reads = [_read(*operand) for operand in zip(names, rule.reads, kernel.operands, strict=True)]
    expression = rule.inline.format(*reads, w=kernel.width)
    if rule.fits and (type is not ir.I1 or kernel.operands[0] is not ir.I1):
        return f"{target} = {expression}"
    if isinstance(type, ir.FloatType):
        if type is ir.F64 or (rule.reads[0] == "b" and type.format.specials == "ieee"):
            return f"{target} = {expression}"
        if type is ir.F32:
            return f"single[0] = {expression}; {target} = single[0]"
        return f"{target} = {code.bind(scalar_rounder(type))}({expression})"
    assert isinstance(type, Integer)
    low, high = integer_range(type)
    beyond = f"(t - {low:#x} & {high - low:#x}) + {low:#x}" if wraps else "miss()"
    if "nuw" in rule.flags:  # among numbers that are not negative, the signed and the unsigned readings agree
        return f"{target} = t if 0 <= (t := {expression}) <= {high:#x} and {' | '.join(names)} >= 0 else miss()"
    return f"{target} = t if {low:#x} <= (t := {expression}) <= {high:#x} else {beyond}"


def _read(name: str, way: str, type: ir.Type) -> str:
    if way == "u" and isinstance(type, Integer):
        return f"({name} & {(1 << type.width) - 1:#x})"
    return f"(-{name})" if way == "s" and type is ir.I1 else name

"""Turns a region into a Python function: a template-based just-in-time compiler, whose target is Python source.

Each SSA value becomes a local variable, each op the lines that its evaluator writes, and each structured loop a Python
loop, so that running an op needs no dispatch. In outline:

    %r = scf.for %i = %c0 to %n step %c1        v3 = v2
        iter_args(%sum = %x) -> i8 {            for v4 in k0((0), v1, (1)):
                                                  machine.steps = t = machine.steps - 2
                                                  if t < 0: machine.run_out()
      %next = arith.addi %sum, %x : i8            try: v5 = t if -128 <= (t := v3 + v2) <= 127 else ...
                                                  except Exception: v5 = k1(k2, v3, v2)
      scf.yield %next : i8                        v3 = v5
    }                                           v6 = v3

The `try` line is a fast path on Python numbers, and the `except` line calls the op's full definition. A fast path
gives the definition's result or raises: poison and uninitialized values raise on any use, and `miss()` covers the
rest. So only the definition ever reports a fault, and a fast path cannot hide one.

The source holds only names that this file makes up, and numbers. Everything else that comes from the IR is bound as an
object, such as `k0`. The code keeps no record of where it is: a fault is located from the traceback's line numbers.
"""

from __future__ import annotations

import math
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from inspect import isgeneratorfunction
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

from pyopt import ir
from pyopt.interpreter.engine.dispatch import Dispatch
from pyopt.interpreter.engine.evaluators import EVALUATORS
from pyopt.interpreter.memory.budget import LEAST_COUNTED
from pyopt.ir.graph.dominance import ancestor_in
from pyopt.ir.graph.operation import refuse_if_kept
from pyopt.runtime.refusals import CannotRunError, refusing

if TYPE_CHECKING:
    from pyopt.interpreter.engine.machine import Machine

Compiled: TypeAlias = Callable[[Sequence[Any]], tuple[Any, ...]]

OPS_BY_LINE = "ops_by_line"
"""The global by which a frame of generated code is known."""

_HELD_AS_ARRAYS = (ir.VectorType, *ir.TENSOR_TYPES)
_MAX_NESTING = 12
"""Python allows 20 nested loops and `try` blocks. An op with regions below this depth gets a function of its own."""


class _MissError(Exception):
    """The fast path does not cover this case."""


def _miss() -> NoReturn:
    raise _MissError


def _refuse(error: ir.Error) -> NoReturn:
    with refusing():
        raise error


def finished(results: Any) -> tuple[Any, ...]:
    """Returns the results of compiled code to a caller that cannot wait for other threads."""
    if not isinstance(results, tuple):
        raise CannotRunError("threads cannot wait for each other within this region or call")
    return results


class Closure:
    """A region, with the run-time values that it uses from outside."""

    __slots__ = ("captured", "machine", "region", "values")

    def __init__(self, machine: Machine, region: ir.Region, captured: list[ir.Value], values: tuple[Any, ...]) -> None:
        self.machine = machine
        self.region = region
        self.captured = captured
        self.values = values

    def __call__(self, *arguments: Any) -> tuple[Any, ...]:
        """Run the region, and return the operands of the terminator that leaves it."""
        return finished(self.machine.compiled(self.region, self.captured)(self.values + arguments))


class Code:
    """The source of one Python function. Its code may use `machine`, `math`, `miss()` and the temporary `t`."""

    def __init__(self, machine: Machine, op: ir.Op, parallel: bool) -> None:
        self.machine = machine
        self.parallel = parallel
        """Whether this code runs within a parallel loop, so that each access to memory must be put on record."""
        self._op = op
        self._lines: list[str] = []
        self._ops: list[ir.Op] = []
        self._indent = self._nesting = 0
        self._names: dict[ir.Value, str] = {}
        self._bound: dict[int, str] = {}
        self._count = 0
        self._dispatch: Dispatch | None = None
        self._globals: dict[str, Any] = {"machine": machine, "math": math, "miss": _miss, "single": array("f", [0])}

    # Expressions.

    def fresh(self) -> str:
        """Makes a new variable."""
        self._count += 1
        return f"v{self._count}"

    def name(self, value: ir.Value) -> str:
        """Returns an atom that stands for the value."""
        return self._names.get(value) or self._names.setdefault(value, self.fresh())

    def bind(self, item: object) -> str:
        """Returns an atom that stands for any Python object."""
        if (type(item) is int and item.bit_length() <= 64) or (type(item) is float and math.isfinite(item)):
            return f"({item!r})"
        if id(item) not in self._bound:
            self._bound[id(item)] = name = f"k{len(self._bound)}"
            self._globals[name] = item
        return self._bound[id(item)]

    def expression(self, item: object) -> str:
        """Returns the run-time form of a value, a region, a tuple of such, or any other object."""
        if isinstance(item, ir.Value):
            return self.name(item)
        if type(item) is tuple:
            return f"({''.join(f'{self.expression(part)}, ' for part in item)})"
        if isinstance(item, ir.Region):
            captured = item.captured_values()
            parts = self.bind(item), self.bind(captured), self.expression(tuple(captured))
            return f"{self.bind(Closure)}(machine, {', '.join(parts)})"
        return self.bind(item)

    def call(self, function: Callable[..., Any], *arguments: object) -> str:
        return f"{self.bind(function)}({', '.join(map(self.expression, arguments))})"

    def invoke(self, callee: ir.Op | ir.Value | None, arguments: tuple[ir.Value, ...], site: ir.Op) -> str:
        """Returns an expression that calls a function of the IR, or the one that a value holds."""
        if isinstance(callee, ir.FunctionLike) and self.machine.may_wait(callee):
            return f"(yield from {self.call(self.machine.call_waiting, callee, arguments)})"
        return self.call(self.machine.call, callee, arguments, site)

    # Statements.

    def line(self, text: str) -> None:
        self._lines.append(" " * self._indent + text)
        self._ops.append(self._op)

    @contextmanager
    def suite(self, header: str) -> Iterator[None]:
        """Makes the lines written within the body of `header`."""
        self.line(f"{header}:")
        start = len(self._lines)
        self._indent += 1
        try:
            yield
            if len(self._lines) == start:
                self.line("pass")
        finally:
            self._indent -= 1

    def attempt(self, fast: str, slow: str) -> None:
        """Run `fast` if there is one, and `slow` if that raises. A `try` costs nothing until then."""
        if fast:
            self.line(f"try: {fast}")
        self.line(f"except Exception: {slow}" if fast else slow)

    def assign(self, value: ir.Value, expression: str) -> None:
        self.line(f"{self.name(value)} = {expression}")

    def unpack(self, values: Sequence[ir.Value], expression: str) -> None:
        """Assign the items of a sequence."""
        self.line(f"{self.expression(tuple(values))} = {expression}" if values else expression)

    def copy(self, targets: Sequence[ir.Value], sources: Sequence[ir.Value]) -> None:
        """Assign all at once, so that values can change places."""
        if targets:
            self.line(f"{', '.join(map(self.name, targets))} = {', '.join(map(self.name, sources))}")

    def define(self, value: ir.Value, constant: object) -> None:
        """Make a value stand for a Python object, at no cost at run time."""
        self._names[value] = self.bind(constant)

    # Ops and control flow.

    def body(self, block: ir.Block) -> ir.Op:
        """Write all but the block's terminator, and return that."""
        ops = list(block)
        self.line(f"machine.steps = t = machine.steps - {len(ops)}")
        self.line("if t < 0: machine.run_out()")
        if self.machine.harness:
            self.line(self.call(self.machine.harness.visited.add, block))
        dying = _dying_tensors(block, ops)
        for op in ops[:-1]:
            self._counted(op)
            for value in dying.get(op, ()):
                if self.name(value).startswith("v"):
                    self.assign(value, "None")
        return ops[-1]

    def _counted(self, op: ir.Op) -> None:
        """Write one op, whose large tensors and vectors must fit the limit on memory."""
        sizes = {each: ir.byte_size(each.type) for each in op.results if isinstance(each.type, _HELD_AS_ARRAYS)}
        large = [result for result, size in sizes.items() if size is None or size >= LEAST_COUNTED]
        if not large:
            self.op(op)
            return
        budget = self.machine.memory.budget
        with self.at(op):
            self.line(self.call(budget.check_fits, sum(sizes[result] or 0 for result in large)))
            self.op(op)
            for result in large:
                self.line(self.call(budget.count, result))

    def op(self, op: ir.Op) -> None:
        """Write one op. If it cannot be run, that is an error only when it is reached."""
        outer, start = self._op, len(self._lines)
        self._op = op
        self._nesting += 1
        try:
            evaluator = EVALUATORS.get(type(op))
            if op.regions and self._nesting > _MAX_NESTING:
                self._outline(op)
            elif evaluator is not None:
                evaluator(self, op)
            elif op.next is None and not op.successors and not isinstance(op, ir.Unregistered):
                self.line(f"return {self.expression(op.operands)}")
            else:
                refuse_if_kept(op, "run")
                raise op.error("cannot be run: the interpreter has no evaluator for it; @evaluates adds one")
        except ir.Error as error:
            del self._lines[start:], self._ops[start:]
            self.line(self.call(_refuse, error))
        self._nesting -= 1
        self._op = outer

    @contextmanager
    def at(self, op: ir.Op) -> Iterator[None]:
        """Blame faults in the lines written within on this op."""
        outer, self._op = self._op, op
        yield
        self._op = outer

    def jump(self, branch: ir.Branch, index: int) -> None:
        """Pass control to a successor. No line after this one in the same suite runs."""
        assert self._dispatch is not None
        target = branch.successors[index]
        self.copy(target.arguments, branch.successor_operands(index))
        self._nesting -= 1
        self._dispatch.jump(target)
        self._nesting += 1

    def _outline(self, op: ir.Op) -> None:
        inputs = tuple(op.used_values())
        inner = Code(self.machine, op, self.parallel)
        with inner._function(inputs):
            inner.op(op)
            inner.line(f"return {inner.expression(op.results)}")
        function = inner._finish()
        call = self.call(function, inputs)
        self.unpack(op.results, f"(yield from {call})" if isgeneratorfunction(function) else call)

    def compile(self, region: ir.Region, captured: Sequence[ir.Value]) -> Compiled:
        """Compiles a region to a function of one sequence: the captured values, then the region's arguments."""
        with self._function((*captured, *region.entry.arguments)):
            self._dispatch = Dispatch(self, region)
            self._dispatch.write()
        return self._finish()

    @contextmanager
    def _function(self, parameters: Sequence[ir.Value]) -> Iterator[None]:
        with self.suite("def run(arguments)"):  # a call with * would use up the C stack, which bounds recursion
            self.unpack(parameters, "arguments")
            yield

    def _finish(self) -> Compiled:
        self._globals[OPS_BY_LINE] = self._ops
        exec(compile("\n".join(self._lines), "<pyopt>", "exec"), self._globals)
        function: Compiled = self._globals["run"]
        return function


def _dying_tensors(block: ir.Block, ops: list[ir.Op]) -> dict[ir.Op, list[ir.Value]]:
    """Finds, for each op, the tensors of its block whose live ranges end there, so that their memory can go."""
    dying: dict[ir.Op, list[ir.Value]] = {}
    for op in ops:
        for result in op.results:
            if isinstance(result.type, ir.TensorType):
                users = [ancestor_in(block.region, user) for user in result.users]
                local = [user for user in users if user is not None and user.parent is block]
                if len(local) == len(users):
                    last = reduce(lambda a, b: b if a.is_before(b) else a, local, op)
                    dying.setdefault(last, []).append(result)
    return dying

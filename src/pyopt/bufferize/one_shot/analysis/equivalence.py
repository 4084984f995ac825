"""Equivalence: which tensors are *surely* one buffer, once every operand has been decided.

An alias set says "may overlap", which is what a conflict needs: a write is dangerous if it may hit. Some questions need
"must": whether a loop yields the buffer that it was given, and whether a function returns its argument.

    %u = tensor.insert %x into %t[%i]           In place, %u is equivalent to %t. Out of place, it is not even an alias.
    %s = tensor.extract_slice %t[0] [2] [1]     %s is an alias of %t, but only a part of it.
    %r = arith.select %c, %t, %other            %r is an alias of both, and equivalent to neither.
    %q = arith.select %c, %t, %u                %q is equivalent to %t, since both of its sources are.

The result of a loop is equivalent to its init if the yielded value is equivalent to the iteration argument.
"""

from __future__ import annotations

from collections.abc import Container

from pyopt.bufferize.one_shot.analysis.facts import Facts
from pyopt.bufferize.one_shot.interface import value_at
from pyopt.ir import Use, Value


class Equivalence:
    """The classes of equivalent tensors. One sweep finds them, since it meets the sources of a value first."""

    def __init__(self, facts: Facts, out_of_place: Container[Use]) -> None:
        self._facts, self._out_of_place = facts, out_of_place
        self._representatives: dict[Value, Value] = {}
        for op in facts.tensor_ops:
            for result in op.results:
                buffers = {self._buffer_from(source, result) for source in facts.sources.get(result, ())}
                if len(buffers) == 1:
                    self._representatives[result] = buffers.pop()

    def representative(self, value: Value) -> Value:
        """Returns the first value that is surely the same buffer."""
        return self._representatives.get(value, value)

    def are_equivalent(self, a: Value, b: Value) -> bool:
        return self.representative(a) is self.representative(b)

    def _buffer_from(self, source: Use, result: Value) -> Value:
        """Returns the representative of the operand if the result gets all of its buffer, and else the result."""
        access = self._facts.accesses[source]
        is_whole = result in access.same and all(self.are_equivalent(a, b) for a, b in access.same_if)
        return self.representative(value_at(source)) if is_whole and source not in self._out_of_place else result

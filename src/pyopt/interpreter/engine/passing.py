"""Passing arrays into a function and out of it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from pyopt import ir
from pyopt.interpreter.engine.harness import Harness
from pyopt.interpreter.memory.allocations import Allocation, AllocationKind, Memory
from pyopt.interpreter.memory.memrefs import MemRef
from pyopt.interpreter.values.poison import Partial, as_shaped, as_value, data_of, move
from pyopt.runtime.calling import convert, convert_arguments, stored, stored_signature
from pyopt.runtime.numbers import OBJECT, Array
from pyopt.runtime.refusals import CannotRunError


def from_array(memory: Memory, array: Array, type: ir.Type, origin: ir.Op, kind: AllocationKind) -> Any:
    """Makes the run-time value of a type. A memref gets a buffer of its own."""
    if isinstance(type, ir.MEMREF_TYPES):
        return MemRef.holding(memory, type, array, origin, kind)
    return as_value(array, type)


class Convention:
    """How one call of the entry function takes its arguments and gives its results.

    This one serves functions whose types are builtin. A dialect that spreads a buffer over several values derives its
    own, and enters it in `CONVENTIONS` under its function op.
    """

    def __init__(self, memory: Memory, function: ir.FunctionLike, signature: ir.FunctionType) -> None:
        self.memory = memory
        self.function = function
        self.signature = signature
        self.buffers: dict[int, MemRef] = {}
        """The arguments that were passed in memory, by position."""
        self.returned: set[Allocation] = set()
        """The allocations that the caller now owns, which are no leaks."""
        self.harness: Harness | None = None
        self.placed: dict[int, MemRef] = {}
        """The arguments that the harness has already put in memory."""

    def arguments(self, arrays: Sequence[Array]) -> list[Any]:
        """Returns the values of the function's arguments, given arrays that fit the signature."""
        own = stored_signature(self.function.signature)
        if _kinds(own) != _kinds(self.signature):
            raise self.function.error(f"has the type {own}, which cannot stem from the signature {self.signature}")
        values = []
        for position, array in enumerate(convert_arguments(self.function, own, arrays)):
            type = self.function.signature.inputs[position]
            value = self.placed.get(position)
            if type is not own.inputs[position]:  # values of a dialect's type are held as objects
                array, value = array.astype(OBJECT), None
            values.append(value := value or from_array(self.memory, array, type, self.function, "argument"))
            if isinstance(value, MemRef):
                self.buffers[position] = value
        return values

    def results(self, values: Sequence[Any]) -> list[Array]:
        """Returns an array for each result of the signature, given what the function returned."""
        types = self.function.signature.results
        return [self.to_array(value, types[position], position) for position, value in enumerate(values)]

    def to_array(self, value: Any, type: ir.Type, position: int) -> Array:
        """Returns a copy of a result, which must be defined throughout."""
        if isinstance(value, MemRef):
            self.returned.add(value.allocation)
            value = value.peek(self.exit)
        shaped = as_shaped(value, type)
        if stored(type) is not type and not isinstance(shaped, Partial):
            shaped = convert(shaped.tolist(), stored(type))
        if self.harness:
            self.harness.seen[f"result {position}"] = copy = move(partial(np.array, order="C"), shaped)
            shaped = data_of(copy)
        if isinstance(shaped, Partial):
            index = np.unravel_index(shaped.states.argmax(), shaped.shape)
            raise shaped.fault(f"result {position}{f' at {list(map(int, index))}' if index else ''} is")
        if shaped.dtype == OBJECT and not all(isinstance(item, int) for item in shaped.flat):
            raise CannotRunError(f"result {position} has the type {type}, but only numbers and arrays can be returned")
        return shaped if self.harness else np.array(shaped, order="C")

    def received(self, values: Sequence[Any], site: ir.Op) -> Sequence[Any]:
        """For an external function: the arguments of the signature, given the values that a call passes."""
        return values

    def given_back(self, values: Sequence[Any], site: ir.Op) -> Sequence[Any]:
        """For an external function: the results of the call, given those of the signature."""
        return values

    @property
    def exit(self) -> ir.Op:
        """The op to blame for a bad result: the function's return, if it has just one."""
        exits = [block.terminator for block in self.function.regions[0] if not block.successors]
        return exits[0] if len(exits) == 1 else self.function


def _kinds(signature: ir.FunctionType) -> list[list[ir.Type]]:
    return [[ir.element_of(type) for type in types] for types in (signature.inputs, signature.results)]


CONVENTIONS: ir.Registry[type[Convention]] = ir.Registry("pyopt.interpreter.ops")

"""A program under test, and what can be seen of one run of it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from pyopt import ir, lazy
from pyopt.analysis.module_aliases import ACCESS
from pyopt.bufferize.one_shot.globals import memref_global
from pyopt.checking.cases import Case
from pyopt.checking.fastmath import poison_excluded_numbers
from pyopt.dialects import memref, ml_program
from pyopt.interpreter import Outcome, execute
from pyopt.interpreter.engine.harness import Harness
from pyopt.interpreter.values.constants import constant
from pyopt.interpreter.values.poison import Partial, Shaped, data_of
from pyopt.runtime.calling import convert, random_arguments, stored
from pyopt.runtime.constants import dense_of
from pyopt.runtime.mutation import is_only_read
from pyopt.runtime.numbers import Array, Integer, scalar_of

OUTPUT = "the output"

_NUMBER = re.compile(r"(-?\d+\.\d+(?:e[-+]\d+)?|-?\d+e[-+]\d+|-?\b\d{1,6}\b|-?\bnan\b|-?\binf\b)")
_LAYOUT = re.compile(r"offset = -?\d+(?= sizes = )| strides = \[[-\d, ]*\]")
"""Passes may choose any layout."""

# What a run costs, in seconds of a 3 GHz core.
_PER_RUN, _PER_OP, _PER_SCALAR_STEP, _PER_ARRAY_STEP, _PER_BYTE = 2e-4, 5e-5, 3e-7, 2e-5, 2e-8


class Surroundings(NamedTuple):
    """What a program has to do with besides its arguments, as it was declared before any pass."""

    globals: Mapping[str, memref.Global]
    """Those that can change."""
    state: Mapping[str, ir.MemRefType]
    """Those of them that may hold anything at the start, since the outside or an earlier call may have written them."""
    externals: Mapping[str, ir.FunctionLike]

    @staticmethod
    def of(module: ir.Op) -> Surroundings:
        variables = [each for each in module.walk(memref.Global) if not each.constant]
        values = [each for each in module.walk(ml_program.Global) if each.is_mutable]
        for each in values:
            with suppress(ir.Error):  # it has a dynamic shape, or is defined elsewhere
                variables.append(memref_global(each))
        declared = [each for each in module.walk(ir.FunctionLike) if each.is_external]
        if declared:
            with lazy.importing():
                from pyopt.interpreter.library import ROUTINES  # it loads the LLVM dialect

            declared = [each for each in declared if each.sym_name not in ROUTINES]
        plain = {each.sym_name: each for each in variables if isinstance(each.type.element, Integer | ir.FloatType)}
        written = {op.global_name for op in module.walk(memref.GetGlobal) if not is_only_read(op.result)}
        written |= {op.global_name for op in module.walk(ml_program.GlobalStore)}
        state = {
            name: each.type
            for name, each in plain.items()
            if each.visibility == "public" or each.initial_value is None or name in written
        }
        return Surroundings(plain, state, {each.sym_name: each for each in declared})


class Observation(NamedTuple):
    case: Case
    outcome: Outcome
    seen: dict[str, Shaped]
    """Results, memref arguments, globals, the arguments of external calls, and the numbers in the output."""
    calls: list[str]
    """The external functions that were called, in order."""
    visited: set[ir.Block]
    steps: int

    @property
    def lines(self) -> list[str]:
        return _LAYOUT.sub("", self.outcome.output).split("\n")

    @property
    def words(self) -> list[list[str]]:
        """Each line of the output, without its numbers."""
        return [_NUMBER.split(line)[::2] for line in self.lines]

    def line_of(self, number: int) -> int:
        """The index of the line that holds one of the numbers in the output."""
        return int(np.searchsorted(np.cumsum([len(words) - 1 for words in self.words]), number, "right"))


class Subject:
    """Has a copy of the module, in which the numbers that fast-math flags exclude are poison."""

    def __init__(self, module: ir.Op, surroundings: Surroundings | None = None) -> None:
        self.module = module.clone()
        """As it was given."""
        self.surroundings = surroundings or Surroundings.of(self.module)
        self.running = poison_excluded_numbers(self.module, copy=bool(self.surroundings.state))
        """What is run."""

    def variant(self) -> Subject:
        """The same subject with a `running` of its own, to edit."""
        other = Subject.__new__(Subject)
        other.module, other.surroundings, other.running = self.module, self.surroundings, self.running.clone()
        return other

    def run(self, entry: str, signature: ir.FunctionType, case: Case, **limits: Any) -> Observation:
        """Raises what `execute` does."""
        variables, _, externals = self.surroundings
        if entry in self._dialect_arguments:
            case = case._replace(arguments=list(map(_normalized, case.arguments, self._dialect_arguments[entry])))
        declarations = {name: function.signature for name, function in externals.items()}
        harness = Harness(case.placements, {name: each.type for name, each in variables.items()}, declarations)
        seen, calls = self._set_globals(case), list[str]()
        callbacks = {name: partial(_unknown_function, each, case.seed, calls, seen) for name, each in externals.items()}
        outcome = execute(
            self.running,
            case.arguments,
            entry=entry,
            signature=signature,
            callbacks=callbacks,
            harness=harness,
            **limits,
        )
        results = {f"result {at}": result for at, result in enumerate(outcome.results)}
        seen = results | seen | harness.seen
        for name, result in results.items():  # lowered code has types of its own, which the outcome has undone
            found, seen[name] = seen[name], result
            if isinstance(found, Partial) and found.states.size == result.size:
                seen[name] = Partial(result, found.states.reshape(result.shape), found.cause)
        if outcome.output:
            seen[OUTPUT] = np.array(_NUMBER.findall(_LAYOUT.sub("", outcome.output)), float)
        return Observation(case, outcome, seen, calls, harness.visited, harness.steps)

    @cached_property
    def _dialect_arguments(self) -> dict[str, Sequence[ir.Type]]:
        """The argument types of each function that takes one with a storage type."""
        inputs = {function.sym_name: function.signature.inputs for function in self.module.walk(ir.FunctionLike)}
        return {name: types for name, types in inputs.items() if any(stored(type) is not type for type in types)}

    def _set_globals(self, case: Case) -> dict[str, Shaped]:
        """Returns what each global holds at the start, and so at the end if the run does not use it."""
        seen: dict[str, Shaped] = {}
        for name, (definition, key, own) in self._initializers.items():
            original = self.surroundings.globals[name]
            type, value = original.type, original.initial_value
            if name in case.globals or value is None:
                value = dense_of(case.globals.get(name, False), ir.TensorType(type.shape, type.element))
            if name in self.surroundings.state:
                setattr(definition, key, own if value is original.initial_value else value)
            if isinstance(value, ir.ElementsAttr):
                seen[f"the global @{name}"] = constant(value)
        return seen

    @cached_property
    def _initializers(self) -> dict[str, tuple[ir.Op, str, ir.Attribute | None]]:
        """For each global that is still there: its op, the property that holds its value, and that value."""
        found: dict[str, tuple[ir.Op, str, ir.Attribute | None]] = {}
        if self.surroundings.globals:
            for op in self.running.walk():
                if isinstance(op, ir.Symbol) and op.symbol in self.surroundings.globals:
                    key = "initial_value" if isinstance(op, memref.Global) else "value"
                    found[op.symbol or ""] = op, key, op.properties.get(key)
        return found

    def cost(self, run: Observation) -> float:
        """An estimate in seconds that is the same on every machine, so that all make the same trials."""
        ops, per_step = self._size
        return (
            _PER_RUN
            + _PER_OP * ops
            + per_step * run.steps
            + _PER_BYTE * sum(data_of(each).nbytes for each in (*run.case.arguments, *run.seen.values()))
        )

    @property
    def step_cost(self) -> float:
        return self._size[1]

    @cached_property
    def _size(self) -> tuple[int, float]:
        ops = list(self.running.walk())
        on_arrays = any(op.name.startswith(("linalg.", "tensor.", "vector.")) for op in ops)
        return len(ops), _PER_ARRAY_STEP if on_arrays else _PER_SCALAR_STEP

    @cached_property
    def static_bytes(self) -> int:
        return sum(ir.byte_size(type) or 0 for op in self.module.walk() for type in op.result_types)


def may_be_written(type: ir.Type, attributes: Mapping[str, ir.Attribute]) -> bool:
    """Whether an external function may write to an argument."""
    return isinstance(type, ir.MEMREF_TYPES) and attributes.get(ACCESS) not in (
        ir.StringAttr("none"),
        ir.StringAttr("read"),
    )


def _normalized(argument: Any, type: ir.Type) -> Any:
    scalar = scalar_of(type)
    if not isinstance(scalar, ir.DialectType) or stored(type) is type:
        return argument
    return convert(scalar.normalize(convert(argument, stored(type))), stored(type))


def _unknown_function(
    function: ir.FunctionLike, seed: int, calls: list[str], seen: dict[str, Shaped], *arguments: Any
) -> Any:
    """Records a call. Since the calls must match, its results and writes need depend only on how many came before."""
    calls.append(name := function.sym_name)
    signature, salt = function.signature, crc32(f"{seed} {len(calls)}".encode())

    def made_up(types: Sequence[ir.Type]) -> list[Array]:
        return random_arguments(function, ir.FunctionType(tuple(types), ()), salt)

    for at, (value, type, attributes) in enumerate(
        zip(arguments, signature.inputs, function.argument_attributes(), strict=False)
    ):
        seen[f"argument {at} of call {len(calls)}, to @{name},"] = np.array(
            value if isinstance(value, np.ndarray) else convert(value, type)
        )
        if may_be_written(type, attributes):
            value[...] = made_up([ir.TensorType(value.shape, scalar_of(type))])[0]
    results = made_up(signature.results)
    return results[0] if len(results) == 1 else results

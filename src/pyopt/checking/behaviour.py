"""What a program does on some arguments, and whether another program does the same."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from pyopt import ir
from pyopt.checking.comparison import differences, is_float
from pyopt.checking.findings import MismatchError, Reproducer, UncheckedError
from pyopt.checking.inputs import candidates, has_cases
from pyopt.dialects.func import SIGNATURE
from pyopt.interpreter import CannotRunError, Outcome, execute
from pyopt.interpreter.engine.machine import MAX_STEPS
from pyopt.runtime.calling import convert_arguments, entry_function, signature_of
from pyopt.runtime.numbers import Array
from pyopt.runtime.refusals import restated

_ARGUMENTS_SHOWN = 8


@dataclass(frozen=True, kw_only=True)
class Options:
    """How a check calls the program."""

    entry: str | None = None
    """By default `main`, or else the only public function."""
    inputs: Sequence[Any] | None = None
    """All of the arguments. By default they are made up from `seed`."""
    seed: int = 0
    trials: int = 4
    """How many lists of arguments to make up, if the function takes a scalar or a dynamic size; otherwise one."""
    rtol: float | None = None
    """By default 1e-9 for f64, 1e-3 for f32 and 2e-2 for narrower floats."""
    max_steps: int = MAX_STEPS


class Trial(NamedTuple):
    arguments: Sequence[Array]
    outcome: Outcome


@dataclass(frozen=True)
class Behaviour:
    """The runs of one program. Whatever passes have made of its entry function, it is called by `signature`."""

    module: ir.Op
    """It must not change while this is in use."""
    entry: str
    signature: ir.FunctionType
    options: Options
    trials: Sequence[Trial] = ()

    @staticmethod
    def observe(module: ir.Op, options: Options, signature: ir.FunctionType | None = None) -> Behaviour:
        """Find arguments on which the program has no fault, or raise `UncheckedError`."""
        try:
            function = entry_function(module, options.entry)
            signature = signature_of(function, signature)
            blank = Behaviour(module, function.sym_name, signature, options)
            if options.inputs is not None:
                trials = blank._first_sound([convert_arguments(function, signature, options.inputs)], 1)
            else:
                offered = candidates(function, signature, options.seed) if signature.inputs else [[]]
                trials = blank._first_sound(offered, options.trials if has_cases(signature) else 1)
                if signature.inputs and all(_shows_only_nans(trial.outcome) for trial in trials):
                    raise ir.Error("the results are all NaN on every made-up input; give inputs", function.location)
        except ir.Error as error:
            raise restated(UncheckedError, error) from None
        return replace(blank, trials=trials)

    def _first_sound(self, offered: Iterable[Sequence[Array]], wanted: int) -> list[Trial]:
        """Returns the first runs that have no fault. A result of NaNs agrees with most mistakes, so it comes last."""
        telling: list[Trial] = []
        dull: list[Trial] = []
        faults: list[MismatchError] = []
        for arguments in offered:
            try:
                trial = self._run(arguments)
            except MismatchError as fault:
                faults.append(fault)
                continue
            (dull if any(map(_is_all_nan, trial.outcome.results)) else telling).append(trial)
            if len(telling) == wanted:
                break
        if not telling and not dull:
            tried = f" on each of {len(faults)} made-up inputs, such as" if len(faults) > 1 else ""
            raise restated(UncheckedError, faults[0], f"the program itself has a fault{tried}: ")
        return telling or dull[:wanted]

    def _run(self, arguments: Sequence[Array]) -> Trial:
        try:
            outcome = execute(
                self.module, arguments, entry=self.entry, signature=self.signature, max_steps=self.options.max_steps
            )
        except CannotRunError as error:
            raise restated(UncheckedError, error) from None
        except ir.Error as error:
            raise _shown_by(arguments, error) from None
        return Trial(arguments, outcome)

    def compare(self, module: ir.Op, entry: str | None = None) -> Behaviour:
        """Returns the behaviour of a later program if it is the same. Raises `MismatchError` or `UncheckedError`."""
        later = replace(self, module=module, entry=entry or self.entry)
        trials = []
        for arguments, expected in self.trials:
            trials.append(trial := later._run(arguments))
            if found := list(differences(expected, trial.outcome, self.options.rtol)):
                place = entry_function(self.module, self.entry).location
                if any(differences(expected, self._run(arguments).outcome, self.options.rtol)):
                    raise UncheckedError("two runs of the same program differ, as when it reads a clock", place)
                error = ir.Error(found[0], place)
                for other in found[1:]:
                    error.note(other)
                raise _shown_by(arguments, error)
        return replace(later, trials=trials)

    def leak(self) -> MismatchError | None:
        for arguments, outcome in self.trials:
            try:
                outcome.report_leaks(as_error=True)
            except ir.Error as error:
                return _shown_by(arguments, error)
        return None

    @property
    def frees_everything(self) -> bool:
        """Whether the program is on buffers alone and leaks none. Before that, a leak is only a free yet to come."""
        return not has_tensors(self.module) and self.leak() is None

    def reproducer(self, arguments: Sequence[Array], *flags: str, other: ir.Op | None = None) -> Reproducer:
        module = self.module.clone()
        function = entry_function(module, self.entry)
        if function.signature is not self.signature:
            function.attributes[SIGNATURE] = self.signature
        entry = [] if self.options.entry is None else [f"--entry={self.entry}"]
        rtol = [] if self.options.rtol is None else [f"--rtol={self.options.rtol}"]
        return Reproducer(module, arguments, [*flags, *entry, *rtol], other)


def has_tensors(module: ir.Op) -> bool:
    return any(isinstance(value.type, ir.TENSOR_TYPES) for op in module.walk() for value in op.operands)


def _is_all_nan(array: Array) -> bool:
    return bool(array.size and is_float(array) and np.isnan(array).all())


def _shows_only_nans(outcome: Outcome) -> bool:
    return bool(outcome.results) and not (outcome.output or outcome.buffers) and all(map(_is_all_nan, outcome.results))


def _shown_by(arguments: Sequence[Array], cause: ir.Error) -> MismatchError:
    error = restated(MismatchError, cause)
    error.arguments = arguments
    shown = [str(array).lower() if not array.ndim else f"shape {list(array.shape)}" for array in arguments]
    return error.note(f"with the arguments ({', '.join(shown)})") if 0 < len(shown) <= _ARGUMENTS_SHOWN else error

"""What a program does on some cases, and whether another program does the same."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import islice
from typing import Any, NamedTuple, cast

import numpy as np

from pyopt import ir
from pyopt.checking.cases import Case
from pyopt.checking.comparison import UnstableError, are_identical, difference, is_float
from pyopt.checking.coverage import control_blocks
from pyopt.checking.edges import Edges
from pyopt.checking.findings import MismatchError, Reproducer, UncheckedError
from pyopt.checking.inputs import EdgeCases, tame_cases
from pyopt.checking.rounding import Rounding
from pyopt.checking.subjects import Observation, Subject
from pyopt.dialects.func import SIGNATURE
from pyopt.interpreter import CannotRunError
from pyopt.interpreter.engine.machine import MAX_STEPS
from pyopt.interpreter.values.poison import data_of, states_of
from pyopt.runtime.calling import convert_arguments, entry_function, signature_of
from pyopt.runtime.refusals import restated

_FEWEST_TRIALS, _MOST_TRIALS = 2, 600
_LEAST_ATTEMPTS, _ATTEMPTS_PER_TRIAL = 40, 4
_SPARE_SECONDS, _SPARE_BYTES = 0.03, 1 << 18
"""An edge case may take this much more than a tame one, so that a huge count or size is passed over quickly."""


@dataclass(frozen=True, kw_only=True)
class Options:
    """How a check calls the program."""

    entry: str | None = None
    """By default every public function; with `inputs`, `main` or the only one."""
    inputs: Sequence[Any] | Case | None = None
    """All of the arguments. By default they are made up from `seed`."""
    seed: int = 0
    trials: int | None = None
    """How many lists of arguments to make up for each function. By default as many as take a second or two."""
    rtol: float | None = None
    """How far floats may differ, as a share of each. By default, only as far as a change of rounding explains."""
    max_steps: int = MAX_STEPS
    time_limit: float = 60
    """For a proof: the seconds after which a comparison is unknown."""


class Allowances(NamedTuple):
    """What the passes between two programs have declared."""

    rounding: bool = False
    disjoint_arguments: bool = False


_NONE = Allowances()


class Trials(NamedTuple):
    """The runs of one function. Whatever passes have made of it, it is called by `signature`."""

    entry: str
    signature: ir.FunctionType
    runs: Sequence[Observation] = ()
    supply: EdgeCases | None = None
    limits: Mapping[str, int] = {}
    """Those for an edge case in the original program."""


@dataclass
class _Progress:
    """That of comparing one function."""

    seconds: float
    count: int = 0
    reached: set[ir.Block] = field(default_factory=set)

    @property
    def is_spent(self) -> bool:
        return self.count >= _FEWEST_TRIALS and self.seconds < 0


@dataclass(frozen=True)
class Behaviour:
    subject: Subject
    options: Options
    seconds: float
    """What the runs of each function may cost for each program, unless `options.trials` is given."""
    functions: Sequence[Trials] = ()
    gap: UncheckedError | None = None
    """Why some public function has not been run."""

    @property
    def module(self) -> ir.Op:
        return self.subject.module

    @property
    def runs(self) -> list[Observation]:
        return [run for function in self.functions for run in function.runs]

    @property
    def visited(self) -> set[ir.Block]:
        return set().union(*(run.visited for run in self.runs))

    @staticmethod
    def observe(
        module: ir.Op,
        options: Options,
        seconds: float,
        signatures: Mapping[str, ir.FunctionType] = {},
        other: ir.Op | None = None,
    ) -> Behaviour:
        """Finds cases on which the program has no fault. The constants of `other` are among its edges too."""
        blank = Behaviour(Subject(module), options, seconds)
        try:
            entries = public_functions(blank.module, options)
        except ir.Error as error:
            raise restated(UncheckedError, error) from None
        blank = replace(blank, seconds=seconds / len(entries))
        edges, functions, gaps = cache(lambda: Edges(module, *([other] if other else []))), [], {}
        for function in entries:
            trials = Trials(function.sym_name, signature_of(function, signatures.get(function.sym_name)))
            try:
                functions.append(blank._explore(function, trials, edges))
            except ir.Error as error:
                functions.append(trials)
                gaps[function.sym_name] = restated(
                    UncheckedError, error, f"@{function.sym_name}: " * (len(entries) > 1)
                )
        found = replace(blank, functions=functions)
        return replace(found, gap=next((gap for name, gap in gaps.items() if not found._has_called(name)), None))

    def _has_called(self, name: str) -> bool:
        return any(getattr(block.parent_op, "symbol", None) == name for block in self.visited)

    def _explore(self, function: ir.FunctionLike, trials: Trials, edges: Callable[[], Edges]) -> Trials:
        if (given := self.options.inputs) is not None:
            case = given if isinstance(given, Case) else Case(cast(Sequence[Any], given))
            case = case._replace(arguments=convert_arguments(function, trials.signature, case.arguments))
            trials = trials._replace(runs=[self._first_sound(trials, iter([case]))])
        else:
            surroundings, inputs = self.subject.surroundings, trials.signature.inputs
            tame = tame_cases(function, trials.signature, self.options.seed) if inputs else iter([Case([])])
            tame = islice(tame, self.options.trials and _LEAST_ATTEMPTS + _ATTEMPTS_PER_TRIAL * self.options.trials)
            trials = trials._replace(runs=[first := self._first_sound(trials, tame)])
            if inputs or surroundings.state or surroundings.externals:
                supply = EdgeCases(function, trials.signature, surroundings.state, first.case, self.options.seed)
                steps = min(self.options.max_steps, int(_SPARE_SECONDS / self.subject.step_cost) + 8 * first.steps)
                memory = _SPARE_BYTES + 4 * (self.subject.static_bytes + first.outcome.statistics.peak_bytes)
                trials = trials._replace(supply=supply, limits={"max_steps": steps, "max_memory": memory})
                trials = trials._replace(runs=[first, *self._more(trials, edges(), trials.runs)])
        if trials.signature.inputs and not any(map(_is_telling, trials.runs)):
            which = "the given input" if given is not None else "every made-up input; give inputs"
            raise ir.Error(f"the results are all NaN, undefined or empty on {which}", function.location)
        if not any(map(_has_defined_part, trials.runs)):
            raise ir.Error("the program itself has a fault: its results are all undefined", function.location)
        return trials._replace(runs=_novel_first(trials.runs))

    def _first_sound(self, trials: Trials, offered: Iterator[Case]) -> Observation:
        """Returns the first run that has no fault. A result of NaNs agrees with most mistakes, so it comes last."""
        dull: list[Observation] = []
        faults: list[MismatchError] = []
        for case in offered:
            try:
                run = self._run(self.subject, trials, case)
            except MismatchError as fault:
                faults.append(fault)
                continue
            if _is_telling(run):
                return run
            dull.append(run)
        if not dull:
            tried = f" on each of {len(faults)} made-up inputs, such as" if len(faults) > 1 else ""
            raise restated(UncheckedError, faults[0], f"the program itself has a fault{tried}: ")
        return dull[0]

    def _more(self, trials: Trials, edges: Edges, runs: Sequence[Observation]) -> Iterator[Observation]:
        """Yields runs of edge cases while the budget lasts. It lasts longer while some block has not run."""
        assert trials.supply is not None
        wanted, count = self.options.trials or _MOST_TRIALS, len(runs)
        spent = sum(self.subject.cost(run) for run in runs)
        unreached = set(control_blocks(self.subject.running)).difference(*(run.visited for run in runs))
        is_telling = any(map(_is_telling, runs))
        for _ in range(wanted * _ATTEMPTS_PER_TRIAL):
            seconds = self.seconds * (3 if unreached or not is_telling else 1) * (1 if count >= _FEWEST_TRIALS else 4)
            if count >= wanted or (not self.options.trials and spent > seconds):
                return
            try:
                run = self._run(self.subject, trials, trials.supply.next(edges), **trials.limits)
            except UncheckedError:
                spent += self.subject.cost(runs[0]) + _SPARE_SECONDS
                trials.supply.limits_met += 1
            except MismatchError:
                spent += self.subject.cost(runs[0]) / 2
            else:
                spent += self.subject.cost(run)
                count, unreached, is_telling = count + 1, unreached - run.visited, is_telling or _is_telling(run)
                yield run

    def _run(self, subject: Subject, trials: Trials, case: Case, **limits: int) -> Observation:
        try:
            return subject.run(trials.entry, trials.signature, case, **{"max_steps": self.options.max_steps, **limits})
        except CannotRunError as error:
            raise restated(UncheckedError, error) from None
        except ir.Error as error:
            raise _shown_by(trials.entry, case, error) from None

    def _attempt(self, subject: Subject, trials: Trials, case: Case, **limits: int) -> Observation | None:
        try:
            return self._run(subject, trials, case, **limits)
        except ir.Error:
            return None

    def with_case(self, entry: str, case: Case) -> Behaviour | None:
        """Adds a case ahead of the others, unless the program has a fault on it."""
        trials = next(each for each in self.functions if each.entry == entry)
        if (run := self._attempt(self.subject, trials, case)) is None:
            return None
        functions = [each._replace(runs=[run, *each.runs]) if each is trials else each for each in self.functions]
        return replace(self, functions=functions)

    def compare(self, module: ir.Op, allowances: Allowances = _NONE, names: Mapping[str, str] = {}) -> Behaviour:
        """Returns the behaviour of a later program if it is the same. Raises `MismatchError` or `UncheckedError`.

        `names` has the functions that are called otherwise there.
        """
        later = replace(self, subject=Subject(module, self.subject.surroundings), functions=[])
        functions, gap = [], self.gap
        for trials in self.functions:
            theirs = trials._replace(entry=names.get(trials.entry, trials.entry))
            try:
                functions.append(theirs._replace(runs=list(self._matching_runs(trials, later, theirs, allowances))))
            except UncheckedError as error:
                if trials is self.functions[0]:
                    raise
                if not replace(later, functions=functions)._has_called(theirs.entry):
                    gap = gap or restated(UncheckedError, error, f"@{trials.entry}: ")
        return replace(later, functions=functions, gap=gap)

    def _matching_runs(
        self, trials: Trials, later: Behaviour, theirs: Trials, allowances: Allowances
    ) -> Iterator[Observation]:
        def repeat(subject: Subject, run: Observation) -> Observation | None:
            return self._attempt(subject, trials, run.case, max_steps=1000 + 8 * run.steps)

        rounding = cache(lambda: Rounding(self.subject, repeat, allowances.rounding))
        progress = _Progress(self.seconds)
        for expected in self._runs_for(trials, later, progress):
            if allowances.disjoint_arguments and expected.case.has_overlaps:
                continue
            run = self._run(later.subject, theirs, expected.case)
            progress.seconds -= later.subject.cost(run)
            try:
                error = difference(expected, run, rounding, self.options.rtol)
            except UnstableError:
                continue
            if error:
                place = entry_function(self.module, trials.entry).location
                if not are_identical(expected, self._run(self.subject, trials, expected.case)):
                    raise UncheckedError("two runs of the same program differ, as when it reads a clock", place)
                raise _shown_by(trials.entry, expected.case, error.locate(place))
            progress.count += 1
            progress.reached |= run.visited
            yield run
        if trials.runs and not progress.count:
            message = "on every input, rounding alone could account for any difference; give inputs"
            raise UncheckedError(message, entry_function(self.module, trials.entry).location)

    def _runs_for(self, trials: Trials, later: Behaviour, progress: _Progress) -> Iterator[Observation]:
        """Yields the runs so far while the budget lasts, then new ones if the later program has blocks to reach."""
        known = set[ir.Block]()
        for run in trials.runs:
            if self.options.trials or not progress.is_spent or not run.visited <= known:
                known |= run.visited
                yield run
        if trials.supply is None or self.options.trials:
            return
        missed_before = len(set(control_blocks(self.subject.running)) - self.visited)
        blocks = set(control_blocks(later.subject.running))
        if len(self.functions) == 1 and len(blocks - progress.reached) > missed_before:
            for run in self._more(trials, Edges(later.module), trials.runs[:_FEWEST_TRIALS]):
                if progress.is_spent or len(blocks - progress.reached) <= missed_before:
                    return
                yield run

    def leak(self) -> MismatchError | None:
        for trials in self.functions:
            for run in trials.runs:
                try:
                    run.outcome.report_leaks(as_error=True)
                except ir.Error as error:
                    return _shown_by(trials.entry, run.case, error)
        return None

    @property
    def frees_everything(self) -> bool:
        """Whether the program is on buffers alone and leaks none. Before that, a leak is only a free yet to come."""
        return not has_tensors(self.module) and self.leak() is None

    def reproducer(self, error: MismatchError, *flags: str, other: ir.Op | None = None) -> Reproducer:
        module = self.module.clone()
        trials = next((each for each in self.functions if each.entry == error.entry), self.functions[0])
        function = entry_function(module, trials.entry)
        if function.signature is not trials.signature:
            function.attributes[SIGNATURE] = trials.signature
        entry = [f"--entry={trials.entry}"] if self.options.entry or len(self.functions) > 1 else []
        rtol = [] if self.options.rtol is None else [f"--rtol={self.options.rtol}"]
        return Reproducer(module, error.case, [*flags, *entry, *rtol], other)


def public_functions(module: ir.Op, options: Options) -> list[ir.FunctionLike]:
    """The functions to check, `main` first."""
    defined = [each for each in module.walk(ir.FunctionLike) if not each.is_external and each.parent_op is module]
    exported = (
        each for each in defined if each.visibility == "public" and getattr(each, "linkage", "external") == "external"
    )
    public = [each for each in exported if not each.sym_name.startswith("_mlir_ciface_")]
    if options.entry is not None or options.inputs is not None or not public:
        return [entry_function(module, options.entry)]
    mains = [each for each in defined if each.sym_name == "main"]
    return list(dict.fromkeys(mains + public))


def has_tensors(module: ir.Op) -> bool:
    return any(isinstance(value.type, ir.TENSOR_TYPES) for op in module.walk() for value in op.operands)


def _novel_first(runs: Sequence[Observation]) -> list[Observation]:
    """Those that reach something new go first, since a costlier level drops the last."""
    reached, novel, others = set[ir.Block](), list[Observation](), list[Observation]()
    for run in runs:
        is_novel = not run.visited <= reached or (not any(map(_is_telling, novel)) and _is_telling(run))
        (novel if is_novel else others).append(run)
        reached |= run.visited
    return novel + others


def _has_defined_part(run: Observation) -> bool:
    values = [value for value in run.seen.values() if 0 not in value.shape]
    return not values or not all(states_of(value).all() for value in values)


def _is_telling(run: Observation) -> bool:
    """Whether the run shows anything but NaN and undefined elements, if it shows anything."""
    values = [value for value in run.seen.values() if 0 not in value.shape]
    if not values:
        return not run.seen
    shown = [data_of(value)[states_of(value) == 0] for value in values]
    return any(each.size and not (is_float(each) and np.isnan(each).all()) for each in shown)


def _shown_by(entry: str, case: Case, cause: ir.Error) -> MismatchError:
    error = restated(MismatchError, cause)
    error.entry, error.case = entry, case
    for note in case.notes():
        error.note(note)
    return error

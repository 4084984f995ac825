"""Follows the control flow of a schedule.

It is a generator of passes, one for each step that may edit the payload. The pass manager runs each before it resumes
the generator, so steps are verified, printed, timed and checked one by one, as passes are.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any, TypeAlias, cast

from pyopt import ir
from pyopt.dialects import transform
from pyopt.ir import Op
from pyopt.ir.traits import Isolated
from pyopt.manager import Pass, Pipeline, option
from pyopt.schedules.library import library_of
from pyopt.schedules.state import STEPS, Payloads, SilenceableError, State
from pyopt.transforms.base import Reordering, TransformError

_Run: TypeAlias = Generator[Pass, None, Payloads]
_MOST_PASSES = 100
"""For one loop of a schedule. The verifier reads a whole function after each pass, which would take quadratic time."""


class TransformInterpreter(Pipeline, Reordering, name="transform-interpreter"):
    """Run a named sequence of the transform dialect on the module."""

    entry_point: str = option(default="__transform_main", help="The name of the sequence.")
    debug_payload_root_tag: str = option(default="", help="Start from the op whose transform.target_tag is this.")

    def passes(self, op: Op) -> Iterator[Pass]:
        own = (each for each in op.walk(transform.NamedSequence) if each.sym_name == self.entry_point)
        if (entry := next(own, library_of(op).get(self.entry_point))) is None:
            raise op.error(f"holds no 'transform.named_sequence' @{self.entry_point}")
        if len(entry.signature.inputs) != 1:
            raise entry.error("must take one handle, to the payload")
        yield from _Interpreter(State(op, self.assume_disjoint)).call(entry, entry, [[self._payload_root(op)]])

    def _payload_root(self, op: Op) -> Op:
        if not self.debug_payload_root_tag:
            return op
        tag = ir.StringAttr(self.debug_payload_root_tag)
        tagged = [each for each in op.walk() if each.attributes.get("transform.target_tag") is tag]
        if len(tagged) != 1:
            raise op.error(f"holds {len(tagged)} ops whose transform.target_tag is {tag}, and must hold one")
        return tagged[0]


class StepRun(Pass):
    """One run of a transform op. It keeps a silenceable failure for the interpreter, which may suppress that."""

    def __init__(self, op: Op, state: State, apply: Callable[[Op, State], Payloads] | None = None) -> None:
        line = f" at {op.location}" if op.location is not ir.UNKNOWN else ""
        # Checks then try no arguments that overlap. See `targets.py`.
        vars(self).update(name=op.name + line, assume_disjoint=True)
        self._op, self._state, self._apply = op, state, apply
        self._outcome: Payloads | SilenceableError = ()

    def run(self, op: Op) -> None:
        step = self._op
        if (apply := self._apply or STEPS.get(type(step))) is None:
            raise step.error("cannot be a step of a schedule: it has no entry in STEPS")
        try:
            self._outcome = apply(step, self._state) or ()
        except SilenceableError as failure:
            self._outcome = failure
        except TransformError as error:
            self._outcome = SilenceableError(step, error.message).note("the payload op is here", error.location)
        except ir.Error as error:
            raise error.note(f"in the step '{step.name}'", step.location) from None

    def results(self) -> Payloads:
        if isinstance(self._outcome, SilenceableError):
            raise self._outcome
        return self._outcome


class _Interpreter:
    def __init__(self, state: State) -> None:
        self._state, self._symbols = state, ir.SymbolTables()
        self._running: list[Op] = []

    def call(self, caller: Op, callee: transform.NamedSequence, arguments: Payloads, suppress: bool = False) -> _Run:
        if callee.is_external and (definition := library_of(self._state.root).get(callee.sym_name)):
            if definition.signature is not callee.signature:
                raise callee.error(f"has the type {callee.signature}, but its definition has {definition.signature}")
            callee = definition
        if callee.is_external or callee in self._running:
            raise caller.error(
                f"cannot run @{callee.sym_name}, which {'has no body' if callee.is_external else 'is recursive'}"
            )
        self._running.append(callee)
        try:
            return (yield from self._block(callee.body.entry, arguments, suppress))
        finally:
            self._running.pop()

    def _block(self, block: ir.Block, arguments: Payloads, suppress: bool = False) -> _Run:
        state, (*steps, end) = self._state, block
        state.bind(block.region.op, block.arguments, arguments)
        for op in steps:
            try:
                state.bind(op, op.results, (yield from self._op(op)))
            except SilenceableError:
                if not suppress:
                    raise
                state.bind(op, op.results, [()] * len(op.results))
        state.check_operands(end)
        return [state[handle] for handle in end.operands]

    def _op(self, op: Op) -> _Run:
        state = self._state
        if not isinstance(op, transform.Transform):
            raise op.error("cannot be a step of a schedule")
        if options := [key for key in op.attributes if "." not in key]:
            raise op.error(f"has the option '{options[0]}', which pyopt does not support")
        state.check_operands(op)
        state.consume(op)
        given = [state[handle] for handle in op.operands]
        match op:
            case transform.Include():
                callee = self._symbols.require(op, op.target, transform.NamedSequence)
                return (yield from self.call(op, callee, given, op.failure_propagation_mode == "suppress"))
            case transform.Sequence():
                suppress = op.failure_propagation_mode == "suppress"
                return (yield from self._block(op.body.entry, given or [[state.root]], suppress))
            case transform.Foreach():
                return (yield from self._grouped(op, self._foreach(op, given)))
            case transform.CollectMatching():
                return (yield from self._collect(op, given[0]))
            case transform.ForeachMatch():
                return (yield from self._grouped(op, self._foreach_match(op, *given)))
            case transform.Alternatives():
                return (yield from self._alternatives(op, given[0]))
        step = StepRun(op, state)
        if op.edits:
            yield step
        else:
            step.run(state.root)
        return step.results()

    def _grouped(self, op: Op, run: _Run) -> _Run:
        """The first steps of a loop are passes of their own, and all the rest are one."""
        try:
            for _ in range(_MOST_PASSES):
                yield next(run)
        except StopIteration as end:
            return cast(Payloads, end.value)
        yield (rest := StepRun(op, self._state, lambda _, state: _finish(run, state.root)))
        return rest.results()

    def _foreach(self, op: transform.Foreach, targets: Payloads) -> _Run:
        if len(set(map(len, targets))) > 1 and not op.with_zip_shortest:
            raise SilenceableError(op, f"needs handles of one length, not of {[len(each) for each in targets]}")
        rows = []
        for items in zip(*targets, strict=False):
            if any(isinstance(item, Op) and item.erased for item in items):
                raise op.error("has a payload op that an earlier iteration has erased")
            rows.append((yield from self._block(op.body.entry, [[item] for item in items])))
        return _joined(op, rows)

    def _collect(self, op: transform.CollectMatching, roots: Sequence[Op]) -> _Run:
        matcher, rows = self._symbols.require(op, op.matcher, transform.NamedSequence), []
        for candidate in [each for root in roots for each in root.walk(post_order=True)]:
            try:
                rows.append((yield from self.call(op, matcher, [[candidate]])))
            except SilenceableError:
                continue
        return _joined(op, rows)

    def _foreach_match(self, op: transform.ForeachMatch, roots: Sequence[Op], *forwarded: Sequence[Any]) -> _Run:
        matchers, actions = (
            [self._symbols.require(op, name, transform.NamedSequence) for name in names]
            for names in (op.matchers, op.actions)
        )
        candidates = (it for root in roots for it in root.walk(post_order=True) if op.restrict_root or it is not root)
        rows = []
        for candidate in candidates:
            for matcher, action in zip(matchers, actions, strict=True):
                try:
                    matched = yield from self.call(op, matcher, [[candidate], *forwarded])
                except SilenceableError:
                    continue
                rows.append([(), *(yield from self.call(op, action, matched))])
                break
        return [roots, *_joined(op, rows)[1:]]

    def _alternatives(self, op: transform.Alternatives, scopes: Sequence[Op]) -> _Run:
        if any(Isolated not in scope.traits or scope.contains(op) for scope in scopes):
            raise op.error(
                "can undo only edits within an isolated op, such as a function, that does not hold the schedule"
            )
        for region in op.regions:
            backups = [scope.clone() for scope in scopes]
            try:
                return (yield from self._block(region.entry, [scopes]))
            except SilenceableError:
                for scope, backup in zip(scopes, backups, strict=True):
                    ir.Builder.before(scope).insert(backup)
                    scope.erase()
                scopes = backups
        raise SilenceableError(op, "has no alternative that applies")


def _finish(run: _Run, root: Op) -> Payloads:
    try:
        while True:
            next(run).run(root)
    except StopIteration as end:
        return cast(Payloads, end.value)


def _joined(op: Op, rows: Sequence[Payloads]) -> list[list[Any]]:
    return [[item for row in rows for item in row[at]] for at in range(len(op.results))]

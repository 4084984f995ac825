"""The base of the passes that apply one transform to every structured op that suits it."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt import ir
from pyopt.dialects import linalg
from pyopt.ir import Op
from pyopt.ir.registry import find_op_class
from pyopt.manager import option
from pyopt.rewrite.constant_pool import ConstantPool
from pyopt.rewrite.emit import Emitter
from pyopt.transforms.base import Reordering, TransformError


class Step(Reordering):
    """Warns once of each hazard for which it skips ops, and otherwise if it changes nothing."""

    ops: tuple[str, ...] = option(default=(), help="Only the ops of these names, such as `linalg.matmul`.")

    def _transform(self, op: linalg.Structured) -> object:
        raise NotImplementedError

    def run(self, op: Op) -> None:
        for name in self.ops:
            if not issubclass(find_op_class(name) or Op, linalg.Structured):
                raise ir.Error(f"'{name}' is not the name of a structured op, as 'linalg.matmul' is")
        present = [each for each in op.walk(linalg.Structured) if each is not op]
        chosen = [each for each in present if not self.ops or each.name in self.ops]
        pool, refusals = ConstantPool(op), dict[str, tuple[Op, TransformError]]()
        for each in reversed(chosen):  # an op within another's payload goes first
            try:
                with Emitter(each, pool):
                    self._transform(each)
            except TransformError as error:
                refusals[error.reason] = each, error
        hazards = [(first, error) for first, error in refusals.values() if error.is_hazard]
        for first, hazard in hazards:
            self._warn(f"skips this '{first.name}' and every other op {hazard.reason}", first)
        if present and not chosen:
            self._warn(f"changed nothing: there is no '{self.ops[0]}'", present[0])
        elif chosen and not hazards and not any(each.erased for each in chosen):
            notes = [ir.Diagnostic("note", error.message, error.location) for _, error in refusals.values()]
            self._warn("changed nothing: no op suits it with these options", chosen[0], notes)

    def _warn(self, message: str, op: Op, notes: Sequence[ir.Diagnostic] = ()) -> None:
        ir.emit(ir.Diagnostic("warning", f"'{self.name}' {message}", op.location, tuple(notes)))


def check_permutation(what: str, numbers: Sequence[int]) -> None:
    if sorted(numbers) != list(range(len(numbers))):
        raise ir.Error(f"the {what} {list(numbers)} is not a permutation")


def check_not_negative(what: str, numbers: Sequence[int]) -> None:
    if min(numbers, default=0) < 0:
        raise ir.Error(f"the {what} {list(numbers)} cannot be negative")

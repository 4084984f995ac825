"""The structured ops to which a step applies."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from pyopt import ir
from pyopt.dialects import linalg
from pyopt.ir import Op
from pyopt.ir.registry import find_op_class
from pyopt.lowering.emitter import Emitter
from pyopt.lowering.overlap import rewrite_free_ops


class Selection(NamedTuple):
    root: Op
    names: Sequence[str]
    """With none, all."""
    assume_disjoint: bool

    def rewrite(self, rewrite: Callable[[linalg.Structured, Emitter], bool]) -> None:
        """`rewrite` builds what stands for an op, or returns False."""
        for name in self.names:
            if not issubclass(find_op_class(name) or Op, linalg.Structured):
                raise ir.Error(f"'{name}' is not the name of a structured op, as 'linalg.matmul' is")

        def attempt(op: linalg.Structured, emitter: Emitter) -> bool:
            return (not self.names or op.name in self.names) and rewrite(op, emitter)

        rewrite_free_ops(self.root, attempt, self.assume_disjoint)


def check_permutation(what: str, numbers: Sequence[int]) -> None:
    if sorted(numbers) != list(range(len(numbers))):
        raise ir.Error(f"the {what} {list(numbers)} is not a permutation")


def check_not_negative(what: str, numbers: Sequence[int]) -> None:
    if min(numbers, default=0) < 0:
        raise ir.Error(f"the {what} {list(numbers)} cannot be negative")

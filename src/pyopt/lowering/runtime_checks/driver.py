"""Walks the IR in order, and lets each op's rules insert its checks."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from pyopt.dialects import cf, scf, vector
from pyopt.ir import Op, Unregistered, Value
from pyopt.ir.effects import is_dead
from pyopt.lowering.runtime_checks import buffers, divisors, dma, structured, vectors  # noqa: F401 (for their rules)
from pyopt.lowering.runtime_checks.checker import CheckBuilder, MakeAssertion
from pyopt.lowering.runtime_checks.faults import Fault
from pyopt.manager import Pass, option
from pyopt.transforms.tensor.indexed import decompose_indexed

_CLOSED = (vector.Mask, scf.InParallel)
"""The regions of these admit no other ops, so what they hold is checked before them."""


class GenerateRuntimeVerification(Pass, name="generate-runtime-verification"):
    """Assert that shapes agree, indices are in bounds and divisors are not zero, wherever that cannot be proved."""

    verbose_level: int = option(default=1, help="With 0, a message has only the place of the op.")

    def run(self, op: Op) -> None:
        generate_runtime_verification(op, partial(plain_assertion, verbose=self.verbose_level > 0))


def plain_assertion(condition: Value, fault: Fault, _: Callable[[], list[Value]], *, verbose: bool = True) -> Op:
    """A `cf.assert`, whose message cannot hold numbers of the run."""
    return cf.Assert(condition, f"{fault.location}: {fault.message()}" if verbose else str(fault.location))


def generate_runtime_verification(root: Op, make_assertion: MakeAssertion = plain_assertion) -> None:
    decompose_indexed(root)
    divisors.expose_divisions(root)
    original = set(root.walk())
    _check_regions(root, CheckBuilder(root, make_assertion))
    for op in reversed(list(root.walk())):
        if op not in original and is_dead(op):
            op.erase()


def admits_checks(holder: Op | None) -> bool:
    return not isinstance(holder, (*_CLOSED, Unregistered))


def _check_regions(holder: Op, checker: CheckBuilder) -> None:
    for region in holder.regions:
        for block in region:
            with checker.block():
                for op in list(block):
                    for checked in op.walk() if isinstance(op, _CLOSED) else [op]:
                        checker.check(checked, op)
                    if admits_checks(op):
                        _check_regions(op, checker)
                    checker.passed(op)

"""The `cf` dialect."""

from __future__ import annotations

from typing import Any

import numpy as np

from pyopt import ir
from pyopt.dialects import cf
from pyopt.interpreter import Code, batches, emits


@emits(cf.Br)
def branch(code: Code, op: ir.Branch) -> None:
    code.jump(op, 0)


@emits(cf.CondBr)
def conditional_branch(code: Code, op: ir.Branch) -> None:
    with code.suite(f"if {code.name(op.operands[0])}"):
        code.jump(op, 0)
    code.jump(op, 1)


@emits(cf.Switch)
def switch(code: Code, op: cf.Switch) -> None:
    for successor, case in enumerate(op.cases, 1):
        with code.suite(f"if {code.name(op.flag)} == {code.bind(case.value)}"):
            code.jump(op, successor)
    code.jump(op, 0)


@batches(cf.Assert)
def _check(op: cf.Assert, condition: Any) -> tuple[()]:
    if not np.asarray(condition).all():
        raise ir.Error(f"assertion failed: {op.message}")
    return ()


@emits(cf.Assert)
def _assert(code: Code, op: cf.Assert) -> None:
    code.line(f"if not {code.name(op.condition)}: {code.call(_check, op, False)}")

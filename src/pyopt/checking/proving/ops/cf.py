"""`cf`."""

from __future__ import annotations

from typing import Any

from pyopt.checking.proving.executor import Executor, means
from pyopt.checking.proving.terms import SMTTerm
from pyopt.dialects import cf

means(cf.Br)(lambda ex, op, *_: 0)
means(cf.CondBr)(lambda ex, op, condition, *_: 0 if ex.path.decide(condition) else 1)
means(cf.Assert)(lambda ex, op, condition: ex.path.require(condition))


@means(cf.Switch)
def _switch(ex: Executor, op: cf.Switch, flag: SMTTerm, *_: Any) -> int:
    cases = enumerate(op.cases, 1)
    return next((at for at, case in cases if ex.path.decide(ex.terms.binary("cmpi.eq", flag, case.value))), 0)

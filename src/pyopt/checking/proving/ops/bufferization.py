"""`bufferization`. Between a tensor and a buffer the elements are copied, so the two never alias."""

from __future__ import annotations

from typing import Any

from pyopt.checking.proving.executor import Executor, means
from pyopt.checking.proving.memory import View
from pyopt.checking.proving.ops.tensor import full
from pyopt.checking.proving.outcomes import FaultError
from pyopt.checking.proving.terms import SMTTerm
from pyopt.dialects import bufferization
from pyopt.runtime.numbers import Array

means(bufferization.DeallocTensor)(lambda *_: None)
means(bufferization.ToTensor)(lambda ex, op, view: ex.memory.read(view))
means(bufferization.Clone)(lambda ex, op, view: ex.memory.holding(op.result.type, ex.memory.read(view), "heap"))


@means(bufferization.AllocTensor)
def _alloc_tensor(ex: Executor, op: bufferization.AllocTensor, *_: Any) -> Any:
    return full(ex, op, ex.shape(op.result.type, op.dynamic_sizes)) if op.copy is None else ex[op.copy]


@means(bufferization.ToBuffer)
def _to_buffer(ex: Executor, op: bufferization.ToBuffer, source: Array) -> View:
    return ex.memory.holding(op.result.type, source, "constant" if op.read_only else "given")


@means(bufferization.MaterializeInDestination)
def _materialize(ex: Executor, op: bufferization.MaterializeInDestination, source: Array, dest: Any) -> Array:
    if source.shape != dest.shape:
        raise FaultError
    if isinstance(dest, View):
        ex.memory.write(dest, source)
    return source


@means(bufferization.Dealloc)
def _dealloc(ex: Executor, op: bufferization.Dealloc, *_: Any) -> list[SMTTerm]:
    given = zip(ex.all(op.memrefs), ex.all(op.conditions), strict=True)
    owned = {view.buffer: view for view, condition in given if ex.path.decide(condition)}
    kept = [view.buffer for view in ex.all(op.retained)]
    for buffer, view in owned.items():
        if buffer not in kept:
            ex.memory.free(view)
    return [ex.terms.true if buffer in owned else ex.terms.false for buffer in kept]

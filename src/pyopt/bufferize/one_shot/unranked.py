"""A buffer of unknown rank cannot be allocated as such. It is allocated flat, and reshaped."""

from __future__ import annotations

from pyopt.dialects import arith, memref, scf, tensor
from pyopt.ir import TENSOR_TYPES, Builder, Value


def measure(builder: Builder, unranked: Value, rank: Value, shape: Value) -> tuple[Value, Value]:
    """Put the sizes in `shape`, which is a tensor or a memref as `unranked` is. Returns it, and their product."""
    on_tensors = isinstance(unranked.type, TENSOR_TYPES)
    zero, one = builder.emit(arith.Constant.of(0)), builder.emit(arith.Constant.of(1))
    loop = builder.insert(scf.For.build(zero, rank, one, [one, shape] if on_tensors else [one]))
    body, dim = builder.at(loop.body_block), loop.induction_variable
    size = body.emit((tensor.Dim if on_tensors else memref.Dim)(unranked, dim))
    update = tensor.Insert(size, loop.iter_args[1], [dim]) if on_tensors else memref.Store(size, shape, [dim])
    body.insert(scf.Yield([body.emit(arith.MulI(loop.iter_args[0], size)), *body.insert(update).results]))
    return loop.results[1] if on_tensors else shape, loop.results[0]

"""A buffer of unknown rank cannot be allocated as such. It is allocated flat, and reshaped."""

from __future__ import annotations

from pyopt.dialects import memref, scf, tensor
from pyopt.ir import INDEX, TENSOR_TYPES, TensorType, Value, element_of
from pyopt.rewrite.emit.arithmetic import as_values, emit, insert
from pyopt.rewrite.emit.control import within


def flatten(unranked: Value) -> tuple[Value, Value]:
    """Returns the elements of a tensor in one of rank 1, and the shape that they had."""
    rank = emit(tensor.Rank(unranked))
    shape, count = measure(unranked, rank, emit(tensor.Empty([rank], TensorType((None,), INDEX))))
    flat_shape = emit(tensor.FromElements([count], TensorType((1,), INDEX)))
    return emit(tensor.Reshape(unranked, flat_shape, TensorType((None,), element_of(unranked.type)))), shape


def measure(unranked: Value, rank: Value, shape: Value) -> tuple[Value, Value]:
    """Put the sizes in `shape`, which is a tensor or a memref as `unranked` is. Returns it, and their product."""
    on_tensors = isinstance(unranked.type, TENSOR_TYPES)
    zero, one = as_values([0, 1])
    loop = insert(scf.For.build(zero, rank, one, [one, shape] if on_tensors else [one]))
    with within(loop.body_block):
        dim = loop.induction_variable
        size = emit((tensor.Dim if on_tensors else memref.Dim)(unranked, dim))
        update = tensor.Insert(size, loop.iter_args[1], [dim]) if on_tensors else memref.Store(size, shape, [dim])
        insert(scf.Yield([loop.iter_args[0] * size, *insert(update).results]))
    return loop.results[1] if on_tensors else shape, loop.results[0]

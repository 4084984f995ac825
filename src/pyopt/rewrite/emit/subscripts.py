"""What `shaped[i, j]` and `buffer[i, j] = x` emit."""

from typing import Any

from pyopt import ir
from pyopt.dialects import memref, tensor, vector
from pyopt.ir import Value
from pyopt.ir.diagnostics import counted
from pyopt.rewrite.emit.arithmetic import as_index, constant, emit, insert, size_of, typed


def read(shaped: Value, subscripts: Any) -> Value:
    indices = _indices(shaped, subscripts)
    if isinstance(shaped.type, ir.VectorType):
        return emit(vector.Extract(shaped, indices))
    return emit((tensor.Extract if isinstance(shaped.type, ir.TensorType) else memref.Load)(shaped, indices))


def write(shaped: Value, subscripts: Any, element: Any) -> None:
    if not isinstance(shaped.type, ir.MemRefType):
        raise TypeError(f"only a memref can be written, not a {shaped.type}; with_element() gives a changed tensor")
    insert(memref.Store(typed(element, shaped.type.element), shaped, _indices(shaped, subscripts)))


def _indices(shaped: Value, subscripts: Any) -> list[Value]:
    """As in Python, a negative int counts from the end."""
    subscripts = subscripts if isinstance(subscripts, tuple) else (subscripts,)
    if not isinstance(shaped.type, ir.ShapedType):
        raise TypeError(f"a value of type {shaped.type} takes no subscripts")
    if not all(isinstance(each, Value | int) for each in subscripts):
        raise TypeError("a subscript is an int or a value; slice_of() takes a slice of a tensor")
    if len(subscripts) != shaped.type.rank:
        raise IndexError(f"a {shaped.type} takes {counted(shaped.type.rank, 'subscript')}, not {len(subscripts)}")
    indices = []
    for dim, (index, size) in enumerate(zip(subscripts, shaped.type.shape, strict=True)):
        if isinstance(index, int) and size is not None and not -size <= index < size:
            raise IndexError(f"{index} is outside dimension {dim} of a {shaped.type}")
        index = size_of(shaped, dim) + index if isinstance(index, int) and index < 0 else index
        indices.append(constant(index) if isinstance(index, int) else as_index(index))
    return indices

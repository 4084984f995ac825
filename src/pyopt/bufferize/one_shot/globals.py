"""Puts the globals of `ml_program` in memrefs, before the analysis.

A load becomes a `to_tensor`, so the rules of `crossings` copy it if a store would change it while it is live.
"""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects import bufferization, memref, ml_program
from pyopt.ir import Builder, Op


def bufferize_globals(root: Op) -> None:
    for op in root.walk():
        if isinstance(op, ml_program.Global):
            op.erase(Builder.before(op).insert(memref_global(op)))
        elif isinstance(op, ml_program.Access):
            _access(op)


def _buffer_type(op: Op, type: ir.Type) -> ir.MemRefType:
    if not isinstance(type, ir.TENSOR_TYPES):
        return ir.MemRefType((), type)
    if not isinstance(type, ir.TensorType) or type.dynamic_dims:
        raise op.error(f"cannot be bufferized: a 'memref.global' needs a static shape, unlike that of {type}")
    return ir.MemRefType(type.shape, type.element)


def memref_global(op: ml_program.Global) -> memref.Global:
    """A detached op with the same name and value."""
    type, value = _buffer_type(op, op.type), op.value or ir.UNIT
    if isinstance(value, ir.IntegerAttr | ir.FloatAttr):
        value = ir.DenseElementsAttr.of(ir.TensorType((), value.type), [value])
    if not isinstance(value, ir.ElementsAttr | ir.UnitAttr):
        raise op.error(f"cannot be bufferized: its value {value} is no constant")
    return memref.Global(op.sym_name, type, value, not op.is_mutable, op.visibility, location=op.location)


def _access(op: ml_program.Access) -> None:
    builder, (type,) = Builder.before(op), op.operand_types + op.result_types
    buffer = builder.emit(memref.GetGlobal(op.global_name, _buffer_type(op, type)))
    new: Op
    if not isinstance(type, ir.TensorType):
        new = memref.Load(buffer, []) if op.results else memref.Store(op.operands[0], buffer, [])
    elif op.results:
        new = bufferization.ToTensor(buffer, type)
    else:
        new = bufferization.MaterializeInDestination(op.operands[0], buffer, writable=True)
    op.replace_with(builder.insert(new).results)

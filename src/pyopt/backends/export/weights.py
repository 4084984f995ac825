"""Ties a function to a file of weights: arguments by their names, and large constants by their contents."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from hashlib import sha256
from typing import NamedTuple

from pyopt import ir
from pyopt.backends.export.interface import ELEMENTS
from pyopt.dialects import arith, func, memref
from pyopt.ir import Value
from pyopt.rewrite.signatures import append_arguments
from pyopt.runtime.calling import NAME
from pyopt.runtime.mutation import only_read
from pyopt.runtime.safetensors import Tensor

"""On an argument: its key in a file of weights."""
_SMALLEST = 1024
"""In bytes. A smaller constant stays in the object, where LLVM can fold it."""


class Weight(NamedTuple):
    name: str
    tensor: Tensor
    is_constant: bool
    """Whether the program was compiled for just these values, so that the loader must check them."""


def constants_of(function: func.Func) -> dict[str, Tensor]:
    """The large constants, each once, for a new file."""
    unique = {_key(tensor): tensor for _, tensor in _constants(function)}
    return {f"constant{position}": tensor for position, tensor in enumerate(unique.values())}


def named_arguments(function: func.Func, tensors: Mapping[str, Tensor]) -> dict[int, Weight]:
    """The arguments that the file has, under their attribute `pyopt.name` or as `arg0`, `arg1` and so on."""
    found = {}
    for argument, attributes in zip(function.body.entry.arguments, function.argument_attributes(), strict=True):
        stated = attributes.get(NAME)
        if (name := stated.value if isinstance(stated, ir.StringAttr) else f"arg{argument.index}") in tensors:
            tensor, type = tensors[name], argument.type
            shape = type.shape if isinstance(type, ir.ShapedType) else ()
            if shape != tensor.shape or tensor.dtype not in ELEMENTS[ir.element_of(type)].safetensors:
                stored = f"{tensor.dtype} of shape {list(tensor.shape)}"
                raise function.error(f"takes argument {argument.index} as {type}, but the weight {name!r} is {stored}")
            found[argument.index] = Weight(name, tensor, False)
    return found


def lift_constants(function: func.Func, tensors: Mapping[str, Tensor]) -> dict[int, Weight]:
    """Turns each large constant that the file has into a new argument."""
    names = {_key(tensor): name for name, tensor in tensors.items()}
    ops: dict[tuple[str, ir.Type], list[ir.Op]] = {}
    for op, tensor in _constants(function):
        if (name := names.get(_key(tensor))) is not None:
            ops.setdefault((name, op.results[0].type), []).append(op)
    arguments = append_arguments(function, [type for _, type in ops], [{} for _ in ops])
    for argument, replaced in zip(arguments, ops.values(), strict=True):
        for op in replaced:
            op.replace_with([argument])
    return {each.index: Weight(name, tensors[name], True) for each, (name, _) in zip(arguments, ops, strict=True)}


def protect(function: func.Func, weights: Mapping[int, Weight]) -> None:
    """The file is mapped read-only. Bufferization can keep to that for a tensor; a memref must be seen to."""
    attributes, unwritten = function.argument_attributes(), only_read(function)
    for position, weight in weights.items():
        if isinstance(type := function.signature.inputs[position], ir.TensorType):
            attributes[position]["bufferization.writable"] = ir.FALSE
        elif isinstance(type, ir.MemRefType) and not weight.is_constant and position not in unwritten:
            raise function.error(f"may write to the weight {weight.name!r}")
    function.set_argument_attributes(attributes)


def embed(function: func.Func, weights: Mapping[int, Weight]) -> None:
    """Turns arguments into constants."""
    block, attributes = function.body.entry, function.argument_attributes()
    for position in sorted(weights, reverse=True):
        argument = block.arguments[position]
        argument.replace_uses(_constant(function, argument.type, weights[position].tensor))
        block.erase_argument(position)
        del attributes[position]
    function.function_type = function.signature.replace(inputs=block.argument_types)
    function.set_argument_attributes(attributes)


def _constant(function: func.Func, type: ir.Type, tensor: Tensor) -> Value:
    builder = ir.Builder(function.body.entry, function.body.entry.first, function.location)
    elements = ir.DenseElementsAttr(ir.TensorType(tensor.shape, ir.element_of(type)), bytes(tensor.data))
    if not isinstance(type, ir.MemRefType):
        return builder.emit(arith.Constant(elements if isinstance(type, ir.TensorType) else elements.scalars()[0]))
    assert function.parent_op is not None
    dense = type.replace(layout=None)
    definition = memref.Global("weight", dense, elements, sym_visibility="private", constant=True)
    buffer = builder.emit(memref.GetGlobal(ir.SymbolTable(function.parent_op).insert(definition), dense))
    return buffer if dense is type else builder.emit(memref.Cast(buffer, type))


def _constants(function: func.Func) -> Iterator[tuple[ir.Op, Tensor]]:
    symbols = ir.SymbolTables()
    for op in function.walk():
        value: ir.Attribute | None = None
        if isinstance(op, arith.Constant) and isinstance(op.result.type, ir.TensorType):
            value = op.value
        if isinstance(op, memref.GetGlobal) and isinstance(found := symbols.lookup(op, op.global_name), memref.Global):
            value = found.initial_value if found.constant else None
        if isinstance(value, ir.DenseElementsAttr | ir.DenseResourceAttr):
            element = ELEMENTS.get(value.type.element)
            if element and element.safetensors and len(value.data) >= _SMALLEST:
                yield op, Tensor(element.safetensors[0], value.type.static_shape, value.data)


def _key(tensor: Tensor) -> bytes:
    return sha256(tensor.data).digest()

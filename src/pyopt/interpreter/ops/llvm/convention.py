"""Calling a lowered function by the signature that it had before.

A ranked memref or tensor has become a descriptor, and an unranked one a rank and a pointer to a descriptor. As an
argument, either is passed a word at a time. Several results come back in one struct.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from itertools import islice
from typing import Any

import numpy as np

from pyopt import ir
from pyopt.dialects import llvm
from pyopt.interpreter import MemRef
from pyopt.interpreter.engine.passing import CONVENTIONS, Convention
from pyopt.interpreter.memory.descriptors import Descriptor
from pyopt.interpreter.ops.common.llvm_values import descriptor_type, flat, member_types, nested, without_spaces
from pyopt.interpreter.values.poison import as_shaped, as_value, defined, element_shape, reshaped
from pyopt.runtime.numbers import Array, Integer, Number, dtype_of, from_bits, scalar_of, to_bits
from pyopt.runtime.refusals import refusal, refusing

_BUFFERS = (*ir.TENSOR_TYPES, *ir.MEMREF_TYPES)


class _Descriptors(Convention):
    def arguments(self, arrays: Sequence[Array]) -> list[Any]:
        self._check_signature()
        values: list[Any] = []
        for position, (array, type) in enumerate(zip(arrays, self.signature.inputs, strict=True)):
            if isinstance(type, _BUFFERS):
                values += self._pass_buffer(array, type, position)
            else:
                values.append(nested(_retyped(array, scalar_of(type), _lowered(scalar_of(type))), _lowered(type)))
        return values

    def _check_signature(self) -> None:
        own, stated = self.function.signature, self.signature
        for position, type in enumerate(stated.results):
            if not isinstance(scalar_of(type), Number):
                advice = "a lowered function needs its signature from before"
                raise ir.Error(f"result {position} has the type {type}, but only numbers can be returned; {advice}")
        inputs = [part for type in stated.inputs for part in _parts(_lowered(type), isinstance(type, _BUFFERS))]
        results = tuple(map(_lowered, stated.results))
        lowered = ir.FunctionType(tuple(inputs), (llvm.StructType(results),) if len(results) > 1 else results)
        if _without_spaces(lowered) != _without_spaces(own):
            raise self.function.error(f"has the type {own}, but the signature {stated} lowers to {lowered}")

    def _pass_buffer(self, array: Array, type: ir.ContainerType, position: int) -> Sequence[int]:
        """Copies the array into memory, and returns the words that pass it."""
        memory, function = self.memory, self.function
        shape = array.shape[: array.ndim - len(element_shape(type.element))]
        buffer = self.placed.get(position) or MemRef.allocate(memory, type, shape, function, "argument")
        descriptor = Descriptor.of(buffer)
        self.buffers[position] = view = descriptor.view(memory, type.element)
        if position not in self.placed:
            view.write(array, function)
        return descriptor.words if isinstance(type, ir.ShapedType) else descriptor.unranked(memory, function)

    def results(self, values: Sequence[Any]) -> list[Array]:
        types = self.signature.results
        return list(map(self._receive, values[0] if len(types) > 1 else values, types, range(len(types))))

    def _receive(self, value: Any, type: ir.Type, position: int) -> Array:
        if isinstance(type, _BUFFERS):
            descriptor = self._descriptor(value, type)
            if 0 in descriptor.sizes and not descriptor.aligned:
                return np.empty((*descriptor.sizes, *element_shape(type.element)), dtype_of(type))
            return self.to_array(descriptor.view(self.memory, type.element), type, position)
        scalars = flat(value, _lowered(type))
        if isinstance(type, ir.ComplexType):
            return self.to_array(scalars, type, position).view(dtype_of(type)).reshape(())
        array = self.to_array(reshaped(scalars, element_shape(type)), type, position)
        return _retyped(array, _lowered(scalar_of(type)), scalar_of(type))

    def received(self, values: Sequence[Any], site: ir.Op) -> Sequence[Any]:
        with refusing():
            self._check_signature()
        words, arguments = iter(values), []
        for type in self.signature.inputs:
            own = list(islice(words, len(_parts(_lowered(type), isinstance(type, _BUFFERS)))))
            if isinstance(type, ir.UnrankedMemRefType | ir.UnrankedTensorType):
                arguments.append(Descriptor.load(self.memory, own[0], own[1], site).view(self.memory, type.element))
            elif isinstance(type, _BUFFERS):
                arguments.append(Descriptor.from_words(own).view(self.memory, type.element))
            else:
                arguments.append(as_value(reshaped(flat(own[0], _lowered(type)), element_shape(type)), type))
        return arguments

    def given_back(self, values: Sequence[Any], site: ir.Op) -> Sequence[Any]:
        results: list[Any] = []
        for value, type in zip(values, self.signature.results, strict=True):
            if isinstance(type, ir.TensorType | ir.MemRefType):
                buffer = value if isinstance(value, MemRef) else MemRef.holding(self.memory, type, value, site)
                results.append(tuple(Descriptor.of(buffer))[: 5 if type.rank else 3])
            elif isinstance(type, _BUFFERS):
                raise refusal(site, f"cannot be run: a callback cannot return {type} once that is lowered")
            else:
                results.append(nested(defined(as_shaped(value, type)), _lowered(type)))
        return [tuple(results)] if len(results) > 1 else results

    def _descriptor(self, value: tuple[Any, ...], type: ir.Type) -> Descriptor:
        if isinstance(type, ir.ShapedType):
            return Descriptor.from_struct(value)
        rank, address = value
        self.returned.add(self.memory.locate(address)[0])
        return Descriptor.load(self.memory, rank, address, self.exit)


CONVENTIONS.add(llvm.Func, _Descriptors)


def _retyped(array: Array, old: ir.Type, new: ir.Type) -> Array:
    """Keeps the bits. Lowering forgets signedness, and holds the floats that LLVM lacks as integers."""
    if not (isinstance(old, Integer) or isinstance(new, Integer)):
        return array
    return from_bits(to_bits(array.ravel(), old), new).reshape(array.shape)


def _lowered(type: ir.Type) -> ir.Type:
    if isinstance(type, ir.VectorType):
        *outer, length = type.static_shape or (1,)
        row: ir.Type = ir.VectorType((length,), _lowered(type.element))
        return reduce(lambda inner, size: llvm.ArrayType(size, inner), reversed(outer), row)
    if isinstance(type, _BUFFERS):
        return descriptor_type(type)
    if isinstance(type, ir.ComplexType):
        return llvm.StructType((type.element, type.element))
    if isinstance(type, Integer | ir.FloatType) and not llvm.is_compatible(type):
        return ir.IntegerType(type.width)
    return type


def _parts(type: ir.Type, apart: bool) -> list[ir.Type]:
    if apart and isinstance(type, llvm.StructType | llvm.ArrayType):
        return [part for member in member_types(type) for part in _parts(member, apart)]
    return [type]


def _without_spaces(signature: ir.FunctionType) -> list[list[ir.Type]]:
    return [list(map(without_spaces, types)) for types in (signature.inputs, signature.results)]

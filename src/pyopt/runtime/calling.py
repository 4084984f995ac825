"""Calling a program from Python, on any engine: its entry function, its signature and its arguments."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from pyopt import ir
from pyopt.dialects.func import SIGNATURE
from pyopt.ir.diagnostics import counted, did_you_mean
from pyopt.ir.graph.operation import check_is_op
from pyopt.ir.late import is_built_in
from pyopt.runtime.numbers import OBJECT, Array, Integer, Number, array_of, dtype_of, rounded, scalar_of, wrapped

NAME = "pyopt.name"
"""The attribute of an argument by which a file of weights names it."""

_RANDOM_SIZE = 3
_RANDOM_INTEGERS = 8


def entry_function(module: ir.Op, name: str | None = None) -> ir.FunctionLike:
    """Finds the function of that name. By default it is `main`, or else the only public one."""
    check_is_op(module)
    defined = {f.sym_name: f for f in _functions(module) if not f.is_external}
    if name is not None:
        if (name := name if name in defined else name.removeprefix("@")) not in defined:
            raise ir.Error(f"no function @{name} is defined{did_you_mean(name, defined)}", module.location)
        return defined[name]
    if "main" in defined:
        return defined["main"]
    public = [f for name, f in defined.items() if f.visibility == "public" and not name.startswith("_mlir_ciface_")]
    public = [f for f in public if SIGNATURE in f.attributes] or public
    if len(public) != 1:
        found = f"choose an entry among {', '.join(f'@{f.sym_name}' for f in public)}" if public else "none is public"
        raise ir.Error(f"there is no function @main to run, and {found}", module.location)
    return public[0]


def _functions(module: ir.Op) -> list[ir.FunctionLike]:
    """Lists the functions of the module itself, or if it has none, those of the modules within."""
    functions = list(module.walk(ir.FunctionLike))
    return [function for function in functions if function.parent_op is module] or functions


def signature_of(function: ir.FunctionLike, explicit: ir.FunctionType | None = None) -> ir.FunctionType:
    """Returns the type that callers see: the one given, or the function's before lowering, or its own."""
    if not isinstance(explicit, ir.FunctionType | None):
        raise ir.MisuseError(f"a signature must be an `ir.FunctionType`, not a {type(explicit).__name__}")
    stated = explicit or function.attributes.get(SIGNATURE) or function.signature
    if not isinstance(stated, ir.FunctionType):
        raise function.error(f"needs a function type as its signature, not {stated}")
    return stored_signature(stated)


def stored_signature(signature: ir.FunctionType) -> ir.FunctionType:
    return ir.FunctionType(tuple(map(stored, signature.inputs)), tuple(map(stored, signature.results)))


def stored(type: ir.Type) -> ir.Type:
    """The type in which callers pass a value: a dialect's type gives way to its storage type."""
    if isinstance(type, ir.ContainerType):
        return type.replace(element=stored(type.element))
    return (type.storage_type() or type) if isinstance(type, ir.DialectType) else type


def argument_names(function: ir.FunctionLike, signature: ir.FunctionType) -> list[str]:
    """Each is its `NAME`, or else `arg0`, `arg1` and so on. Lowering loses the former."""
    attributes = function.argument_attributes() if len(function.signature.inputs) == len(signature.inputs) else []
    stated = {at: each[NAME].value for at, each in enumerate(attributes) if isinstance(each.get(NAME), ir.StringAttr)}  # type: ignore[attr-defined]
    return [stated.get(at, f"arg{at}") for at in range(len(signature.inputs))]


def convert_arguments(function: ir.FunctionLike, signature: ir.FunctionType, arguments: Sequence[Any]) -> list[Array]:
    """Converts each argument to an array of its type's dtype, 0-d for a scalar. An array that fits is not copied."""
    if len(arguments) != len(signature.inputs):
        wanted = counted(len(signature.inputs), "argument")
        raise ir.Error(f"@{function.sym_name} takes {wanted}, but is given {len(arguments)}", function.location)
    arrays = []
    for position, (argument, type) in enumerate(zip(arguments, signature.inputs, strict=True)):
        try:
            arrays.append(convert(argument, type))
        except ir.Error as error:
            message = f"argument {position} of @{function.sym_name} has the type {type}, but {error.message}"
            raise ir.Error(message, function.location) from None
    return arrays


def convert(value: Any, type: ir.Type) -> Array:
    """Converts a value to an array.

    Integers must fit the type, and floats are rounded to it. The error's message goes on from "..., but".
    """
    if isinstance(value, np.ndarray) and (value.dtype, value.shape) == _exact_form(type):
        return value
    scalar, shape = _scalar_type(type), _shape(type)
    try:
        array = np.asarray(value)
    except (TypeError, ValueError):
        raise ir.Error("the value given is not an array of numbers") from None
    if shape is not None and not ir.shapes_compatible(shape, array.shape):
        raise ir.Error(f"the value given has the shape {list(array.shape)}")
    dtype = dtype_of(scalar)
    if isinstance(value, float) and math.isnan(value) and isinstance(scalar, ir.FloatType):
        return array_of(value, scalar)
    if array.dtype.type is np.void and array.itemsize == dtype.itemsize and dtype.isbuiltin == 2:
        return array.view(dtype)  # how numpy's files hold the floats of ml_dtypes
    is_integer = array.dtype.kind in "biu" or (array.dtype == OBJECT and all(isinstance(x, int) for x in array.flat))
    is_float = array.dtype.kind == "f" or array.dtype.isbuiltin == 2
    with np.errstate(all="ignore"):
        if isinstance(scalar, Integer) and (is_integer or not array.size):
            return _fitted(array if is_integer else array.astype(int), scalar)
        if isinstance(scalar, ir.FloatType) and (is_integer or is_float):
            return rounded(array, scalar)
        if isinstance(scalar, ir.ComplexType) and array.dtype.kind in "iufc":
            return array.astype(dtype, copy=False)
    raise ir.Error(f"the value given has the dtype {array.dtype}")


@cache
def _exact_form(type: ir.Type) -> tuple[np.dtype[Any], ir.Shape] | None:
    """The dtype and the shape of the arrays that plainly fit, which most arguments are."""
    is_plain = isinstance(type, ir.TensorType | ir.MemRefType) and type.element in (
        ir.F16,
        ir.F32,
        ir.F64,
        ir.I32,
        ir.I64,
    )
    return (dtype_of(type), _shape(type) or ()) if is_plain else None


def _fitted(array: Array, type: Integer) -> Array:
    """Converts integers that must fit the type. A signless type takes both signed and unsigned numbers."""
    sign = type.sign if isinstance(type, ir.IntegerType) else ""
    span = 1 << type.width
    if array.dtype == dtype_of(type) != OBJECT and (type is ir.I1 or type.width == 8 * array.itemsize):
        return array  # no need to read it
    extremes = [int(array.min()), int(array.max())] if array.size else []
    for number in extremes:
        if not (0 if sign == "u" else -span // 2) <= number < (span // 2 if sign == "s" else span):
            raise ir.Error(f"{number} does not fit in {type}")
    return wrapped(array, type)


def _scalar_type(type: ir.Type) -> ir.Type:
    scalar = scalar_of(type)
    if isinstance(scalar, ir.DialectType) and not is_built_in(scalar.__class__):
        raise ir.Error(f"only numbers and arrays can be passed; define storage_type() in {scalar.__class__.__name__}")
    if not isinstance(scalar, Number):
        raise ir.Error("only numbers and arrays can be passed; a lowered function needs its signature from before")
    return scalar


def _shape(type: ir.Type) -> ir.Shape | None:
    """Returns the shape of the array that stands for a value, with the dimensions of vector elements last."""
    if isinstance(type, ir.ShapedType):
        return type.shape + (type.element.shape if isinstance(type.element, ir.VectorType) else ())
    return None if isinstance(type, ir.ContainerType) else ()


def random_arguments(function: ir.FunctionLike, signature: ir.FunctionType, seed: int = 0) -> list[Array]:
    """Makes up arguments: dynamic sizes of 3, integers that can index any argument, and floats between -1 and 1.

    So that a network's results stay finite, a matrix with long rows is scaled as weights are, and in a function that
    takes square roots a vector, which may be a variance, is positive.
    """
    takes_roots = any(op.name.endswith("sqrt") for op in function.walk())
    shapes = [_shape(type) for type in signature.inputs]
    sizes = [tuple(_RANDOM_SIZE if n is None else n for n in ((None,) if s is None else s)) for s in shapes]
    bound = min([_RANDOM_INTEGERS, *(size for shape in sizes for size in shape if size > 1)])
    arrays = []
    for position, (type, shape) in enumerate(zip(signature.inputs, sizes, strict=True)):
        try:
            generator = np.random.default_rng([seed, position])
            arrays.append(_random(_scalar_type(type), shape, generator, bound, takes_roots and len(shape) == 1))
        except (ir.Error, MemoryError, ValueError) as error:
            reason = error.message if isinstance(error, ir.Error) else "it is too large"
            raise ir.Error(f"cannot make argument {position}, of type {type}: {reason}", function.location) from None
    return arrays


def _random(
    scalar: ir.Type, shape: tuple[int, ...], generator: np.random.Generator, bound: int, positive: bool
) -> Array:
    if isinstance(scalar, Integer):
        return wrapped(generator.integers(0, bound, shape), scalar)
    if isinstance(scalar, ir.FloatType):
        high = math.sqrt(6 / max(6, math.prod(shape[1:])))
        return rounded(generator.uniform(high / 8 if positive else -high, high, shape), scalar)
    return np.asarray(generator.uniform(-1, 1, shape) + 1j * generator.uniform(-1, 1, shape), dtype_of(scalar))

"""How numbers are held, and how they wrap and round to their types.

A scalar is a Python number and an array has the dtype of `dtype_of`. Signless integers are held as signed, except `i1`,
which is 0 or 1.

A NaN keeps its sign and payload as a Python float, in the way of `FloatFormat`. Processors and numpy change those when
they convert between widths, so a NaN enters and leaves an array only through `array_of` and `number_of`.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from pyopt import ir

Array: TypeAlias = npt.NDArray[Any]
Integer: TypeAlias = ir.IntegerType | ir.IndexType
Number: TypeAlias = Integer | ir.FloatType | ir.ComplexType

_NUMPY_FLOATS = {"f16": "float16", "tf32": "float32", "f32": "float32", "f64": "float64"}
_ML_FLOATS = {
    "bf16": "bfloat16",
    "f8E5M2": "float8_e5m2",
    "f8E4M3": "float8_e4m3",
    "f8E3M4": "float8_e3m4",
    "f8E4M3FN": "float8_e4m3fn",
    "f8E5M2FNUZ": "float8_e5m2fnuz",
    "f8E4M3FNUZ": "float8_e4m3fnuz",
    "f8E4M3B11FNUZ": "float8_e4m3b11fnuz",
    "f8E8M0FNU": "float8_e8m0fnu",
    "f6E2M3FN": "float6_e2m3fn",
    "f6E3M2FN": "float6_e3m2fn",
    "f4E2M1FN": "float4_e2m1fn",
}
OBJECT = np.dtype(object)


@cache
def dtype_of(type: ir.Type) -> np.dtype[Any]:
    """Returns the dtype of a scalar or of a container's scalars: `object` for wide integers and what is no number."""
    if isinstance(type, ir.ContainerType):
        return OBJECT if isinstance(type.element, ir.MEMREF_TYPES) else dtype_of(type.element)
    if type is ir.I1:
        return np.dtype(bool)
    if isinstance(type, Integer) and type.width <= 64:
        return np.dtype(f"{'u' if _is_unsigned(type) else 'i'}{integer_size(type)}")
    if isinstance(type, ir.FloatType):
        if type.name in _NUMPY_FLOATS:
            return np.dtype(_NUMPY_FLOATS[type.name])
        if type.name not in _ML_FLOATS:
            raise ir.Error(f"{type} cannot be run: floats are limited to 64 bits")
        import ml_dtypes

        narrow: np.dtype[Any] = np.dtype(getattr(ml_dtypes, _ML_FLOATS[type.name]))
        return narrow
    if isinstance(type, ir.ComplexType):
        if type.element not in (ir.F32, ir.F64):
            raise ir.Error(f"{type} cannot be run: the parts of a complex number must be f32 or f64")
        return np.dtype(f"c{2 * dtype_of(type.element).itemsize}")
    return OBJECT


def type_of(like: Any) -> ir.Type:
    """Returns the scalar type for a dtype. Signed integers become signless."""
    if isinstance(like, type) and issubclass(like, ir.Type):
        raise TypeError(f"{like.__name__} is a class of types; call it to get one")
    if not isinstance(like, type | np.dtype):
        raise TypeError(f"expected a type, its text or a dtype, not {like!r}")
    dtype = np.dtype(like)
    if dtype.kind in "biu":
        return ir.I1 if dtype.kind == "b" else ir.IntegerType(8 * dtype.itemsize, "u" if dtype.kind == "u" else "")
    if dtype.kind == "c":
        return ir.ComplexType(type_of(np.finfo(dtype).dtype))
    names = {held: name for name, held in (_NUMPY_FLOATS | _ML_FLOATS).items()}
    if dtype.name not in names:
        raise TypeError(f"no type stands for the dtype {dtype}")
    return ir.FloatType(names[dtype.name])


def scalar_of(type: ir.Type) -> ir.Type:
    """Returns the scalar type of a container, also of one that holds vectors."""
    return ir.element_of(ir.element_of(type))


def array_of(number: Any, type: ir.Type) -> Array:
    """Returns a number of a scalar type as an array of rank 0."""
    if number != number and isinstance(number, float) and isinstance(type, ir.FloatType):
        return from_bits(np.array(type.format.encode(number), np.uint64), type)
    if number != number and isinstance(number, complex) and isinstance(type, ir.ComplexType):
        parts = np.stack([array_of(part, type.element) for part in (number.real, number.imag)])
        return parts.view(dtype_of(type)).reshape(())
    return np.array(number, dtype_of(type))


def number_of(array: Array, type: ir.Type) -> Any:
    """Returns the one element of an array."""
    number = array.item()
    if isinstance(type, ir.FloatType) and number != number:
        return type.format.decode(to_bits(array, type).item())
    if isinstance(type, ir.ComplexType) and number != number:
        return complex(number_of(array.real, type.element), number_of(array.imag, type.element))
    return number


def integer_size(type: Integer) -> int:
    """Returns the bytes that an integer takes in memory: a power of two."""
    return 1 << max(0, (type.width - 1).bit_length() - 3)


def _is_unsigned(type: Integer) -> bool:
    return type is ir.I1 or (isinstance(type, ir.IntegerType) and type.sign == "u")


@cache
def integer_range(type: Integer) -> tuple[int, int]:
    """Returns the least and the greatest number that stand for a value of the type."""
    low = 0 if _is_unsigned(type) else -((1 << type.width) >> 1)
    return low, low + (1 << type.width) - 1


def wrap(number: int, type: Integer) -> int:
    """Reduces an integer modulo the width of the type."""
    low, high = integer_range(type)
    return (number - low) % (high - low + 1) + low


def signed(array: Array, type: Integer) -> Array:
    return -array.astype(np.int8) if type is ir.I1 else array


def unsigned(array: Array, type: Integer) -> Array:
    if array.dtype != OBJECT:
        array = array.view(f"u{array.itemsize}")
        if type.width == 8 * array.itemsize:
            return array
    return array & ((1 << type.width) - 1)


def wrapped(array: Array, type: Integer) -> Array:
    """Reduces integers of any dtype modulo the width of the type."""
    dtype = dtype_of(type)
    if array.dtype == dtype and (type is ir.I1 or type.width == 8 * dtype.itemsize):
        return array
    if array.dtype == bool:
        return array.astype(np.int8).astype(dtype)
    if OBJECT in (array.dtype, dtype):
        low = integer_range(type)[0]
        return np.asarray(((array.astype(object) - low) & ((1 << type.width) - 1)) + low, OBJECT).astype(dtype)
    if type is ir.I1:
        return np.asarray(array & 1, bool)
    array = array.astype(dtype, copy=False)
    spare = 8 * dtype.itemsize - type.width
    return np.asarray(array << spare >> spare) if spare else array


def rounded(array: Array, type: ir.FloatType) -> Array:
    """Rounds floats or integers of any dtype, once, to the nearest number of the type."""
    dtype = dtype_of(type)
    if array.dtype == dtype and (type.name != "tf32" or not (array.view(np.uint32) << type.width).any()):
        return array
    if array.dtype != OBJECT and type in (ir.F16, ir.F32, ir.F64):
        return array.astype(dtype)
    if type.name == "tf32" or array.dtype == OBJECT or (array.dtype.kind in "iu" and _exceeds_double(array)):
        nearest = [type.format.decode(type.format.encode(number)) for number in array.ravel().tolist()]
        return np.array(nearest).astype(dtype).reshape(array.shape)
    # ml_dtypes converts by way of f32. A first step that rounds to odd leaves the second one right.
    single = array.astype(np.float32)
    if array.dtype != np.float32:
        single = to_odd(single, array.astype(np.float64) - single)
    result = single.astype(dtype)
    if type.format.quiet_bit and (is_nan := np.isnan(single)).any():  # ml_dtypes drops their payloads
        payloads = single.view(np.uint32) % (1 << 23) >> (23 - type.format.fraction_bits)
        return from_bits(to_bits(result, type) | np.where(is_nan, payloads, 0), type)
    return result


def _exceeds_double(integers: Array) -> bool:
    return bool((np.abs(integers.astype(np.float64)) >= 2.0**53).any())


def to_odd(nearest: Array, error: Array) -> Array:
    """Rounds to odd: of the two floats around `nearest + error`, returns the one whose last bit is set."""
    even = (nearest.view(f"u{nearest.itemsize}") & 1) == 0
    towards = np.copysign(np.inf, error).astype(nearest.dtype)
    return np.where(even & (error != 0) & np.isfinite(error), np.nextafter(nearest, towards), nearest)


@cache
def scalar_rounder(type: ir.FloatType) -> Callable[[float], float]:
    """Rounds one Python float to a narrower type."""
    format = type.format
    least, greatest = 2.0 ** (1 - format.bias), largest_float(type)
    splitter = 2.0 ** (52 - format.fraction_bits) + 1

    def round_one(number: float) -> float:
        if not least <= abs(number) <= greatest or format.fraction_bits < 2:
            return format.decode(format.encode(number))
        scaled = number * splitter  # Veltkamp's splitting keeps the leading bits, rounded to nearest even
        return scaled - (scaled - number)

    return round_one


def largest_float(type: ir.FloatType) -> float:
    """Returns the greatest finite number of the type."""
    format = type.format
    beyond = format.encode(math.inf)
    return format.decode(beyond - (format.specials != "none"))


def to_bits(array: Array, type: ir.Type) -> Array:
    """Returns the bits of each number, as an unsigned integer."""
    if isinstance(type, Integer):
        return unsigned(array, type)
    assert isinstance(type, ir.FloatType)
    bits = array.view(f"u{array.itemsize}")
    return bits >> (32 - type.width) if type.name == "tf32" else bits


def from_bits(bits: Array, type: ir.Type) -> Array:
    if isinstance(type, Integer):
        return wrapped(bits, type)
    assert isinstance(type, ir.FloatType)
    dtype = dtype_of(type)
    bits = bits.astype(f"u{dtype.itemsize}", copy=False)
    return np.asarray(bits << (32 - type.width) if type.name == "tf32" else bits).view(dtype)

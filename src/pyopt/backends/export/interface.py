"""What C sees of an exported function: its arrays, and the sizes that it takes."""

from __future__ import annotations

from typing import NamedTuple

from pyopt import ir
from pyopt.dialects import memref

WORKSPACE_ALIGNMENT = 64


class CElement(NamedTuple):
    c_type: str
    safetensors: tuple[str, ...]
    """The names of the types in that format whose bytes serve."""


def _integers(width: int) -> dict[ir.Type, CElement]:
    signed, unsigned = CElement(f"int{width}_t", (f"I{width}",)), CElement(f"uint{width}_t", (f"U{width}",))
    signless = signed._replace(safetensors=signed.safetensors + unsigned.safetensors)
    return {ir.IntegerType(width): signless, ir.IntegerType(width, "s"): signed, ir.IntegerType(width, "u"): unsigned}


ELEMENTS: dict[ir.Type, CElement] = {
    ir.I1: CElement("bool", ("BOOL",)),
    **{type: element for width in (8, 16, 32, 64) for type, element in _integers(width).items()},
    ir.INDEX: CElement("ptrdiff_t", ()),
    ir.F32: CElement("float", ("F32",)),
    ir.F64: CElement("double", ("F64",)),
    # C has no portable name for these, so it gets their bits.
    ir.F16: CElement("uint16_t", ("F16",)),
    ir.BF16: CElement("uint16_t", ("BF16",)),
    ir.FloatType("f8E4M3FN"): CElement("uint8_t", ("F8_E4M3",)),
    ir.FloatType("f8E5M2"): CElement("uint8_t", ("F8_E5M2",)),
}


class Array(NamedTuple):
    """An argument or a result, which C passes as a pointer to dense rows. A scalar is an array of rank 0."""

    name: str
    type: ir.Type
    is_written: bool

    @property
    def shape(self) -> ir.Shape:
        return self.type.shape if isinstance(self.type, ir.ShapedType) else ()

    @property
    def c_type(self) -> str:
        return ELEMENTS[ir.element_of(self.type)].c_type

    @property
    def sizes(self) -> list[str]:
        """The names of its dynamic sizes."""
        return [f"{self.name}_size{dim}" for dim, size in enumerate(self.shape) if size is None]


def check_signature(function: ir.FunctionLike) -> None:
    for what, types in (("argument", function.signature.inputs), ("result", function.signature.results)):
        for position, type in enumerate(types):
            is_array = isinstance(type, ir.TensorType) or (isinstance(type, ir.MemRefType) and _may_be_dense(type))
            if (ir.element_of(type) if is_array else type) not in ELEMENTS:
                problem = f"{what} {position} has the type {type}, and C passes dense arrays of plain numbers"
                raise function.error(f"cannot be exported: {problem}")


def _may_be_dense(type: ir.MemRefType) -> bool:
    dense = type.replace(layout=None, space=None)
    return type is dense or memref.can_cast(dense, type)

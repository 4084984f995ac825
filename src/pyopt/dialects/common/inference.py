"""The base of the dialects that frameworks export: ops on whole tensors, whose operands settle their shapes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence, Sized
from functools import cache
from typing import Any, ClassVar, TypeAlias

from pyopt import ir
from pyopt.dialects.common.control import verify_arguments
from pyopt.dialects.common.shaped import spell_shape
from pyopt.dialects.tensor import can_cast
from pyopt.ir import Op, Shape, TensorType, Type, Value, kinds
from pyopt.ir.builtin.elements import scalar_part
from pyopt.ir.constraints import Constraint, RankedTensor
from pyopt.ir.diagnostics import counted, listed
from pyopt.ir.traits import ExclusiveRegions, Loop, NoEffects, RecursiveEffects

Dims: TypeAlias = tuple[int, ...]

_KIND_WORDS = {"b": "i1", "i": "signed integers", "u": "unsigned integers", "f": "floats", "c": "complex numbers"}
ANY_KIND = "".join(_KIND_WORDS)


def number_kind(type: Type) -> str:
    """numpy's letter for a scalar or a tensor's elements: one of `ANY_KIND`, or "?" for what is no number."""
    match ir.element_of(type):
        case ir.IntegerType(width, sign):
            return "b" if width == 1 and not sign else sign.replace("s", "") or "i"
        case ir.FloatType():
            return "f"
        case ir.ComplexType(ir.FloatType()):
            return "c"
    return "?"


@cache
def tensor_of(kinds: str = ANY_KIND) -> Constraint[TensorType]:
    words = "numbers" if kinds == ANY_KIND else " or ".join(_KIND_WORDS[kind] for kind in kinds)
    return RankedTensor.where(f"of {words}", lambda type: number_kind(type) in kinds)


Tensor = tensor_of()
ScalarTensor = Tensor.where("of rank 0", lambda type: not type.rank)
Truth = tensor_of("b").where("with one element", lambda type: type.size == 1)


def real_part(element: Type) -> Type:
    return element.element if isinstance(element, ir.ComplexType) else element


def width_of(element: Type) -> int:
    """The bits of a number, or of each part of a complex one."""
    return scalar_part(element).width


def other_dims(rank: int, *taken: Iterable[int]) -> list[int]:
    """The dimensions that are in none of the lists, in order."""
    return sorted(set(range(rank)).difference(*taken))


def with_size(shape: Shape, dim: int, size: int | None) -> Shape:
    return (*shape[:dim], size, *shape[dim + 1 :])


class Inferred(Op, traits=[NoEffects]):
    """States its rules on shapes once, in `infer`: the verifier applies them to types, the interpreter to arrays."""

    alike: ClassVar[str] = "operands results"
    """The fields whose values must all have one element type."""

    def infer(self, *shapes: Any, **_: Any) -> Shape | list[Shape]:
        """Takes each operand's shape, and gives the shape of all results, or a list with one for each."""
        return self.joined(*shapes)

    def result_shapes(self, shapes: Iterable[Shape]) -> list[Shape]:
        """What the operands and the result types say together. Raises if they disagree."""
        inferred = self.infer(*shapes)
        inferred = inferred if isinstance(inferred, list) else [inferred] * len(self.results)
        self.require(len(inferred) == len(self.results), f"must give {counted(len(inferred), 'result')}")
        for shape, type in zip(inferred, self.result_types, strict=True):
            if not ir.shapes_compatible(shape, _shape_of(type)):
                raise self.error(f"gives the shape {spell_shape(shape)}, which is not that of {type}")
        return [self.joined(*pair) for pair in zip(inferred, map(_shape_of, self.result_types), strict=True)]

    def verify(self) -> None:
        members = (getattr(self, field) for field in self.alike.split())
        values = [value for each in members for value in (each if isinstance(each, tuple) else [each])]
        self.same_elements(*(value for value in values if isinstance(value.type, TensorType)))
        self.result_shapes(map(_shape_of, self.operand_types))

    def require(self, condition: object, message: str) -> None:
        if not condition:
            raise self.error(message)

    def same_elements(self, *values: Value) -> None:
        for value in values[1:]:
            if ir.element_of(value.type) is not ir.element_of(values[0].type):
                raise self.error(f"needs {values[0].type} and {value.type} to have one element type")

    def joined(self, first: Shape, *others: Shape) -> Shape:
        """The one shape that all these must be, with each size that any of them knows."""
        for other in others:
            if not ir.shapes_compatible(first, other):
                raise self.error(f"needs the shapes {spell_shape(first)} and {spell_shape(other)} to be equal")
            first = tuple(b if a is None else a for a, b in zip(first, other, strict=True))
        return first

    def same_size(self, what: str, *sizes: int | None) -> int | None:
        known = [size for size in dict.fromkeys(sizes) if size is not None]
        self.require(len(known) < 2, f"needs one size for {what}, but has {' and '.join(map(str, known))}")
        return known[0] if known else None

    def check_dims(self, dims: Sequence[int], rank: int) -> None:
        is_valid = len(set(dims)) == len(dims) and all(0 <= dim < rank for dim in dims)
        self.require(is_valid, f"needs distinct dimensions below {rank}, not {list(dims)}")

    def check_length(self, length: int, **lists: Sized) -> None:
        for name, given in lists.items():
            self.require(len(given) == length, f"needs '{name}' to have {length} entries, not {len(given)}")

    def check_region(self, region: ir.Region, takes: Sequence[Type], gives: Sequence[Type]) -> None:
        verify_arguments(self, region.entry, takes)
        given = region.entry.terminator.operand_types
        fits = len(given) == len(gives) and all(a is b or can_cast(a, b) for a, b in zip(given, gives, strict=True))
        self.require(fits, f"needs a region that gives {listed(gives)}, not {listed(given)}")


def _shape_of(type: Type) -> Shape:
    return type.shape if isinstance(type, TensorType) else ()


class Concatenation(Inferred):
    along: ir.Property[int]

    def infer(self, *shapes: Shape) -> Shape:
        self.require(shapes, "needs at least one input")
        for shape in shapes:
            self.check_dims([self.along], len(shape))
        rest = self.joined(*(with_size(shape, self.along, None) for shape in shapes))
        return with_size(rest, self.along, ir.static_sum(shape[self.along] for shape in shapes))


class Transposition(Inferred):
    """Dimension `i` of the result is dimension `permutation[i]` of the operand."""

    permutation: ir.Property[Dims]

    def infer(self, operand: Shape) -> Shape:
        self.check_length(len(operand), permutation=self.permutation)
        self.check_dims(self.permutation, len(operand))
        return tuple(operand[dim] for dim in self.permutation)


def reshaped(op: Inferred, old: Shape, new: Shape) -> Shape:
    op.same_size("the number of elements", ir.static_product(old), ir.static_product(new))
    return new


def integers_of(attribute: ir.DenseElementsAttr) -> Dims:
    """All the elements, also of a splat."""
    stored = tuple(int(scalar.value) for scalar in attribute.scalars())
    return stored * (attribute.type.size or 0) if attribute.is_splat else stored


class Literal(Inferred):
    """A constant. It is not `ConstantLike`, or folders would turn unsigned ones into `arith.constant`."""

    value: ir.Property[ir.ElementsAttr]

    def verify(self) -> None:
        self.require(self.value.type is self.results[0].type, f"must give {self.value.type}, as its value is")

    def infer(self) -> Shape:
        return self.value.type.shape


ELEMENTS = kinds.Attr("a shaped constant", ir.ElementsAttr)


class Branching(Inferred, traits=[ExclusiveRegions, RecursiveEffects]):
    """The first operand chooses a region, which takes the other operands."""

    outputs = ir.Results()

    def verify(self) -> None:
        """The regions settle the results."""

    def verify_regions(self) -> None:
        for region in self.regions:
            self.check_region(region, self.operand_types[1:], self.result_types)


class Looping(Inferred, traits=[Loop, RecursiveEffects]):
    """Runs its second region while the first gives true. Both take the carried values."""

    inits = ir.Operands()
    outputs = ir.Results(like="inits")

    def verify(self) -> None:
        """The regions settle the results."""

    def verify_regions(self) -> None:
        condition, body = self.regions
        given = condition.entry.terminator.operand_types
        self.require(len(given) == 1 and Truth.accepts(given[0]), f"needs a condition that is {Truth.description}")
        self.check_region(condition, self.operand_types, given)
        self.check_region(body, self.operand_types, self.result_types)

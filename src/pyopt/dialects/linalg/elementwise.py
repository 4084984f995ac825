"""The named ops that compute each element of the output from the inputs' elements at the same place."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, ClassVar

from pyopt import ir
from pyopt.dialects.linalg.loop_nest import IteratorType, operand_shape, parallel_loops
from pyopt.dialects.linalg.named import CAST, NAMED_FORMAT, Named, StatedMaps
from pyopt.dialects.linalg.scalars import ARITY, BINARY, UNARY, Scalars
from pyopt.dialects.linalg.structured import AFFINE_MAPS
from pyopt.ir import AffineMap, Property, Value, kinds
from pyopt.syntax import Directive, Draft, Printer

_KIND = kinds.Enum("#linalg.elementwise_kind", " ".join(ARITY))

# No op here holds one of these, but they are attributes of the dialect.
kinds.Enum("#linalg.unary_fn", " ".join(UNARY))
kinds.Enum("#linalg.binary_fn", " ".join(BINARY))
kinds.Enum("#linalg.ternary_fn", "select")


class _Parallel(Named):
    @property
    def iterator_types(self) -> tuple[IteratorType, ...]:
        return parallel_loops(len(operand_shape(self.operands[-1].type)))


class _Pointwise(_Parallel):
    """An input of rank 0 serves for every element."""

    @property
    def indexing_maps(self) -> tuple[AffineMap, ...]:
        return _pointwise_maps(self.operand_types)


@cache
def _pointwise_maps(types: tuple[ir.Type, ...]) -> tuple[AffineMap, ...]:
    rank = len(operand_shape(types[-1]))
    return tuple(AffineMap.identity(rank) if operand_shape(type) else AffineMap(rank, 0, ()) for type in types)


class Fill(_Pointwise, name="linalg.fill"):
    def _compute(self, scalars: Scalars, inputs: Sequence[Value], output: Value) -> Value:
        return inputs[0]

    def verify(self) -> None:
        super().verify()
        if self.inputs[0].type is not self.outputs[0].type.element:
            raise self.error(f"needs an element of {self.outputs[0].type} to fill it with, not {self.inputs[0].type}")


class Copy(_Pointwise, name="linalg.copy"):
    """Converts the elements, if their types differ."""

    cast = CAST

    def _compute(self, scalars: Scalars, inputs: Sequence[Value], output: Value) -> Value:
        return scalars.cast(inputs[0], output.type, self.cast == "cast_unsigned")


class _Kind(Directive):
    rule = '"kind" "=" ATTRIBUTE'

    def parse(self, draft: Draft, *children: ir.Attribute) -> None:
        if not _KIND.accepts(children[0]):
            raise draft.error(f"needs its kind to be a #linalg.elementwise_kind, not {children[0]}")
        draft.fields["kind"] = children[0]

    def print(self, printer: Printer, op: Elementwise) -> str:
        return f"kind={printer.spell(op.properties['kind'])}"


class Elementwise(_Parallel, name="linalg.elementwise"):
    """Applies the function `kind`. Indexing maps may transpose and broadcast the inputs."""

    kind = Property(_KIND)
    indexing_maps = Property(AFFINE_MAPS, default=(), stored=False)
    _kind = _Kind()
    _maps = StatedMaps()
    format = f"$_kind `` $_maps {NAMED_FORMAT}"

    @property
    def default_maps(self) -> tuple[AffineMap, ...]:
        return (AffineMap.identity(self.num_loops),) * len(self.operands)

    @classmethod
    def _arity(cls, properties: Mapping[str, Any]) -> int:
        return ARITY[_KIND.decode(properties["kind"])]

    def _compute(self, scalars: Scalars, inputs: Sequence[Value], output: Value) -> Value:
        return scalars.apply(self.kind, *inputs)

    def _complete(self) -> None:
        super()._complete()
        if "indexing_maps" not in self.properties and self.operands:
            self.indexing_maps = self.default_maps


class _Function(_Pointwise):
    function: ClassVar[str]

    @classmethod
    def _arity(cls, properties: Mapping[str, Any]) -> int:
        return ARITY[cls.function]

    def _compute(self, scalars: Scalars, inputs: Sequence[Value], output: Value) -> Value:
        return scalars.apply(self.function, *inputs)


# fmt: off
# ruff: noqa: E701
class Abs(_Function, name="linalg.abs"): function = "abs"
class Ceil(_Function, name="linalg.ceil"): function = "ceil"
class Erf(_Function, name="linalg.erf"): function = "erf"
class Exp(_Function, name="linalg.exp"): function = "exp"
class Floor(_Function, name="linalg.floor"): function = "floor"
class Log(_Function, name="linalg.log"): function = "log"
class NegF(_Function, name="linalg.negf"): function = "negf"
class Reciprocal(_Function, name="linalg.reciprocal"): function = "reciprocal"
class Round(_Function, name="linalg.round"): function = "round"
class Rsqrt(_Function, name="linalg.rsqrt"): function = "rsqrt"
class Sqrt(_Function, name="linalg.sqrt"): function = "sqrt"
class Square(_Function, name="linalg.square"): function = "square"
class Tanh(_Function, name="linalg.tanh"): function = "tanh"
class Add(_Function, name="linalg.add"): function = "add"
class Sub(_Function, name="linalg.sub"): function = "sub"
class Mul(_Function, name="linalg.mul"): function = "mul"
class Div(_Function, name="linalg.div"): function = "div"
class DivUnsigned(_Function, name="linalg.div_unsigned"): function = "div_unsigned"
class Max(_Function, name="linalg.max"): function = "max_signed"
class Min(_Function, name="linalg.min"): function = "min_signed"
class PowF(_Function, name="linalg.powf"): function = "powf"
class Select(_Function, name="linalg.select"): function = "select"
# fmt: on

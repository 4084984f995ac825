"""The ops that apply a region to elements. The region takes and gives tensors of rank 0."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from pyopt import ir
from pyopt.dialects.common.inference import Dims, Inferred, ScalarTensor, Tensor, number_kind, other_dims, width_of
from pyopt.dialects.common.windows import Window, windowed_shape
from pyopt.dialects.stablehlo.attributes import BOOLEAN, DIMS, INTEGER, PADDING
from pyopt.dialects.stablehlo.control import PREDICATE, Return
from pyopt.dialects.stablehlo.elementwise import Binary
from pyopt.dialects.stablehlo.syntax import FUNCTIONAL
from pyopt.ir import Body, Operand, Operands, OptionalProperty, Property, Result, Results, Shape
from pyopt.ir.traits import Reassociable, RecursiveEffects
from pyopt.syntax import Directive, Draft, Printer


def scalar_types(values: Iterable[ir.Value]) -> list[ir.Type]:
    return [ir.TensorType((), ir.element_of(value.type)) for value in values]


class Combining(Inferred, traits=[RecursiveEffects]):
    """`body` takes an accumulator for each result and then as many elements, and gives the new accumulators.

    Its types may be wider than those of the inputs, which are then converted first.
    """

    outputs = Results(Tensor)
    body = Body("stablehlo.return")
    alike = ""

    @property
    def sole_op(self) -> ir.Op | None:
        """The binary op that `body` applies to its arguments, if that is all it does."""
        first, *rest = block = self.body.entry
        is_plain = isinstance(first, Binary) and len(rest) == 1 and not first.attributes and not first.properties
        return first if is_plain and (first.operands, first.results) == (block.arguments, rest[0].operands) else None

    def verify_regions(self) -> None:
        self.check_region(self.body, scalar_types(self.results) * 2, scalar_types(self.results))
        for input, result in zip(self.operands, self.results, strict=False):
            old, new = ir.element_of(input.type), ir.element_of(result.type)
            widens = number_kind(old).replace("u", "i") == number_kind(new).replace("u", "i") and width_of(
                old
            ) <= width_of(new)
            self.require(widens, f"cannot accumulate {old} in {new}")


class Reduction(Combining, traits=[Reassociable]):
    """Takes inputs, and then an initial value for each."""

    arguments = Operands(Tensor)

    @property
    def inputs(self) -> tuple[ir.Value[ir.TensorType], ...]:
        return self.arguments[: len(self.results)]

    @property
    def inits(self) -> tuple[ir.Value[ir.TensorType], ...]:
        return self.arguments[len(self.results) :]

    def verify(self) -> None:
        self.require(
            self.results and len(self.operands) == 2 * len(self.results),
            "needs an input and an initial value for each result",
        )
        for input, init in zip(self.inputs, self.inits, strict=True):
            self.require(not init.type.rank, f"needs initial values of rank 0, not {init.type}")
            self.same_elements(input, init)
        super().verify()


class _Inputs(Directive):
    """`(%x init: %a), (%y init: %b) applies stablehlo.add`, where the op stands for the region."""

    rule = 'list{input} ["applies" WORD]\ninput: "(" VALUE "init" ":" VALUE ")"'

    def parse(self, draft: Draft, *children: Any) -> None:
        pairs, draft.fields["applies"] = children
        draft.fields["arguments"] = [pair[side] for side in (0, 1) for pair in pairs]

    def print(self, printer: Printer, op: Reduce) -> str:
        pairs = zip(op.inputs, op.inits, strict=True)
        text = ", ".join(f"({printer.value(input)} init: {printer.value(init)})" for input, init in pairs)
        return f"{text} applies {sole.name}" if (sole := op.sole_op) else text


class _ReducerHeader(Directive):
    """`reducer(%a: T, %x: T) (%b: U, %y: U)`, which pairs each accumulator with its element."""

    rule = '"reducer" pair+\npair: "(" argument "," argument ")"'

    def parse(self, draft: Draft, *children: Any) -> None:
        if draft.fields.pop("applies"):
            raise draft.error("names the op that it applies, so it cannot have a reducer too")
        draft.arguments = [pair[side] for side in (0, 1) for pair in children]

    def print(self, printer: Printer, op: Reduce) -> str:
        arguments = list(map(printer.argument, op.body.entry.arguments))
        pairs = zip(arguments, arguments[len(op.results) :], strict=False)
        return f"\n{printer.indent} reducer{' '.join(f'({a}, {b})' for a, b in pairs)}"

    def is_present(self, op: Reduce) -> bool:
        return op.sole_op is None


class _ImpliedReducer(Directive):
    """Reads nothing, and builds the region that `applies` names."""

    rule = "next_token"

    def parse(self, draft: Draft, *children: Any) -> None:
        kind, results = ir.find_op_class(draft.fields.pop("applies") or ""), draft.types["results"]
        if kind is None or not issubclass(kind, Binary) or isinstance(results, ir.Type) or len(results) != 1:
            raise draft.error("needs a reducer, or 'applies' with one input and a binary op of stablehlo")
        type = ir.TensorType((), ir.element_of(results[0]))
        builder = ir.Builder(block := ir.Block(), location=draft.location)
        arguments = [block.add_argument(type, draft.location) for _ in range(2)]
        builder.insert(Return(builder.insert(kind.create(arguments, [type])).results))
        draft.fields["body"] = block

    def print(self, printer: Printer, op: Reduce) -> str:
        return ""


class Reduce(Reduction, name="stablehlo.reduce"):
    dimensions = Property(DIMS)
    _inputs, _header, _implied = _Inputs(), _ReducerHeader(), _ImpliedReducer()
    format = (
        f"`` $_inputs `across` `dimensions` `=` $dimensions {FUNCTIONAL} (`` $_header^ bare($body)) : (`` $_implied)?"
    )

    def infer(self, *shapes: Shape) -> Shape:
        shape = self.joined(*shapes[: len(self.results)])
        self.check_dims(self.dimensions, len(shape))
        return tuple(shape[dim] for dim in other_dims(len(shape), self.dimensions))


def windows_of(
    op: Inferred,
    rank: int,
    strides: Dims | None,
    padding: Sequence[tuple[Any, Any]] | None,
    *rest: Sequence[Any] | None,
) -> list[Window]:
    """`rest` has the other fields of a `Window` in order. A list that is None or empty gives their defaults."""
    columns = [strides, *([pair[side] for pair in padding or ()] for side in (0, 1)), *rest]
    stated: dict[str, Any] = {field: column for field, column in zip(Window._fields, columns, strict=False) if column}
    op.check_length(rank, **stated)
    return [Window(**{field: column[dim] for field, column in stated.items()}) for dim in range(rank)]


class ReduceWindow(Reduction, name="stablehlo.reduce_window"):
    window_dimensions = Property(DIMS)
    window_strides = OptionalProperty(DIMS)
    base_dilations = OptionalProperty(DIMS)
    window_dilations = OptionalProperty(DIMS)
    padding = OptionalProperty(PADDING)

    @property
    def windows(self) -> list[Window]:
        rank = len(self.window_dimensions)
        return windows_of(self, rank, self.window_strides, self.padding, self.base_dilations, self.window_dilations)

    def as_scan(self, shape: Shape) -> tuple[int, bool] | None:
        """If each window is a prefix, as in JAX's cumsum: along which dimension, and whether backwards."""
        pairs = list(zip(self.window_dimensions, self.windows, strict=True))
        match [dim for dim, pair in enumerate(pairs) if pair != (1, Window())]:
            case [dim] if (size := shape[dim]) and pairs[dim] in [
                (size, Window(low=size - 1)),
                (size, Window(high=size - 1)),
            ]:
                return dim, pairs[dim][1].high > 0
        return None

    def infer(self, *shapes: Shape) -> Shape:
        return _pooled_shape(self, self.joined(*shapes[: len(self.results)]))


def _pooled_shape(op: ReduceWindow | SelectAndScatter, shape: Shape) -> Shape:
    op.check_length(len(shape), window_dimensions=op.window_dimensions)
    op.require(min(op.window_dimensions, default=1) > 0, "needs a window whose sizes are positive")
    return windowed_shape(op, shape, op.window_dimensions, op.windows)


class SelectAndScatter(Inferred, name="stablehlo.select_and_scatter", traits=[Reassociable, RecursiveEffects]):
    """The gradient of a pooling: `select` picks an element of each window, and `scatter` adds `source` in its place."""

    operand = Operand(Tensor)
    source = Operand(Tensor)
    init_value = Operand(ScalarTensor)
    result = Result(Tensor)
    select = Body("stablehlo.return")
    scatter = Body("stablehlo.return")
    window_dimensions = Property(DIMS)
    window_strides = OptionalProperty(DIMS)
    padding = OptionalProperty(PADDING)
    alike = "source init_value result"

    @property
    def windows(self) -> list[Window]:
        return windows_of(self, len(self.window_dimensions), self.window_strides, self.padding)

    def infer(self, operand: Shape, source: Shape, _: Shape) -> Shape:
        self.joined(source, _pooled_shape(self, operand))
        return operand

    def verify_regions(self) -> None:
        self.check_region(self.select, scalar_types([self.operand] * 2), [PREDICATE])
        self.check_region(self.scatter, scalar_types([self.result] * 2), scalar_types([self.result]))


class Sort(Inferred, name="stablehlo.sort", traits=[RecursiveEffects]):
    """`comparator` takes two elements of each input in turn, and says whether the first go before the second."""

    inputs = Operands(Tensor)
    outputs = Results(Tensor)
    comparator = Body("stablehlo.return")
    dimension = Property(INTEGER, default=-1, stored=False)
    is_stable = Property(BOOLEAN, default=False, stored=False)
    alike = ""

    def infer(self, *shapes: Shape) -> list[Shape]:
        self.require(shapes, "needs at least one input")
        shape = self.joined(*shapes)
        self.check_dims([self.dimension + len(shape) * (self.dimension < 0)], len(shape))
        return [shape] * len(shapes)

    def verify_regions(self) -> None:
        for pair in zip(self.inputs, self.outputs, strict=True):
            self.same_elements(*pair)
        self.check_region(self.comparator, [type for type in scalar_types(self.inputs) for _ in range(2)], [PREDICATE])


class Map(Inferred, name="stablehlo.map", traits=[RecursiveEffects]):
    inputs = Operands(Tensor)
    result = Result(Tensor)
    computation = Body("stablehlo.return")
    dimensions = Property(DIMS)
    alike = ""

    def verify(self) -> None:
        self.require(self.inputs, "needs at least one input")
        self.require(self.dimensions == tuple(range(self.result.type.rank)), "must list all its dimensions in order")
        super().verify()

    def verify_regions(self) -> None:
        self.check_region(self.computation, scalar_types(self.inputs), scalar_types(self.results))

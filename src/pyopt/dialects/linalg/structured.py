"""What all structured ops share, and the two ops that stand only within them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from pyopt import ir
from pyopt.dialects.linalg.loop_nest import IteratorType, loop_nest, scalar_type, verify_loop_nest
from pyopt.ir import AffineMap, Body, Effect, Op, Operands, Property, Result, Results, Type, Value, kinds
from pyopt.ir.constraints import Constraint, RankedMemRef, RankedTensor
from pyopt.ir.diagnostics import counted
from pyopt.ir.speculation import by_shapes
from pyopt.ir.traits import Loop, Pure, RecursiveEffects, ReturnLike, Terminator

TensorOrMemRef: Constraint[ir.ShapedType] = Constraint(
    (RankedTensor | RankedMemRef).description, lambda type: isinstance(type, ir.TensorType | ir.MemRefType)
)
_NotUnranked: Constraint = Constraint(
    "a scalar or of known rank", lambda type: not isinstance(type, ir.UnrankedTensorType | ir.UnrankedMemRefType)
)
AFFINE_MAPS = kinds.ArrayOf(kinds.AFFINE_MAP)


def tensor_types(values: Sequence[Value]) -> list[Type]:
    """The result types of an op that has these destinations."""
    return [value.type for value in values if isinstance(value.type, ir.TensorType)]


class Structured(ir.DestinationStyle, traits=[Loop, RecursiveEffects]):
    """A nest of loops. At each point, `payload` takes one element of every operand and yields one for every output.

    `operands` is `inputs` followed by `outputs`, and methods name an operand by its index there. An input that is
    neither a tensor nor a memref is a scalar: it has rank 0, and the payload takes it whole.
    """

    inputs = Operands(_NotUnranked)
    outputs = Operands(TensorOrMemRef)
    body = Body()
    result_tensors = Results(RankedTensor, like=lambda op: tensor_types(op.outputs))
    destination_field = "outputs"
    output_name: ClassVar[str] = "out"
    """What the printer calls the payload's arguments for the outputs."""

    if TYPE_CHECKING:  # a field in some subclasses, and computed in the others

        @property
        def indexing_maps(self) -> tuple[AffineMap, ...]:
            """For each operand, the map from the loops to its element."""

        @property
        def iterator_types(self) -> tuple[IteratorType, ...]:
            """Whether each loop is parallel or a reduction, outermost first."""

    @property
    def destination_indices(self) -> range:
        return range(len(self.inputs), len(self.operands))

    @property
    def payload(self) -> ir.Block:
        return self.regions[0].entry

    @property
    def yielded(self) -> tuple[Value, ...]:
        """The new element of each output."""
        return self.payload.terminator.operands

    @property
    def num_loops(self) -> int:
        return len(self.iterator_types)

    @property
    def loop_ranges(self) -> ir.Shape:
        """How often each loop runs; None where no operand has a static size for it."""
        return loop_nest(self.indexing_maps, self.operand_types).ranges

    @property
    def loop_sources(self) -> tuple[tuple[int, int], ...]:
        """For each loop, an operand and a dimension of it whose size is the loop's. A static one is preferred."""
        return loop_nest(self.indexing_maps, self.operand_types).sources

    def argument_for(self, operand: int) -> ir.BlockArgument:
        """The payload's argument for an operand. Every operand has one, though it may be unused."""
        return self.payload.arguments[operand]

    def payload_uses(self, operand: int) -> bool:
        """Whether the payload looks at the elements of an operand."""
        return bool(self.payload.arguments[operand].uses)

    def effects(self) -> Sequence[tuple[Effect, Value | None]]:
        effects: list[tuple[Effect, Value | None]] = []
        arguments, outputs = self.payload.arguments, self.destination_indices
        for index, operand in enumerate(self.operands):
            if isinstance(operand.type, ir.MemRefType):
                if arguments[index].uses:
                    effects.append((Effect.READ, operand))
                if index in outputs:
                    effects.append((Effect.WRITE, operand))
        return effects

    def speculatability(self) -> ir.Speculatability:
        return by_shapes(self) if self.results else ir.Speculatability.NEVER

    def argument_names(self, region: ir.Region) -> Sequence[str]:
        return ["in"] * len(self.inputs) + [self.output_name] * len(self.outputs)

    def verify_regions(self) -> None:
        last = self.payload.terminator
        if not isinstance(last, Yield):
            raise self.error(f"must end its payload with 'linalg.yield', not '{last.name}'")
        try:
            verify_loop_nest(self.indexing_maps, self.num_loops, self.operand_types)
        except ir.Error as fault:
            raise self.error(fault.message) from None
        self._verify_arguments()

    def _verify_arguments(self) -> None:
        taken = [argument.type for argument in self.payload.arguments]
        if taken != (elements := [scalar_type(operand.type) for operand in self.operands]):
            have, want = (", ".join(map(str, types)) for types in (taken, elements))
            raise self.error(f"needs a payload that takes ({want}), not ({have})")

    def _add_arguments(self) -> None:
        for operand in self.operands:
            self.payload.add_argument(scalar_type(operand.type), self.location)

    def _expect_operands(self, inputs: int, outputs: int = 1) -> None:
        if fault := miscount((inputs, outputs), (len(self.inputs), len(self.outputs))):
            raise self.error(fault)


def miscount(wanted: tuple[int, int], found: tuple[int, int]) -> str | None:
    """The error, if two counts of inputs and outputs differ."""
    if wanted == found:
        return None
    want, have = (f"{counted(ins, 'input')} and {counted(outs, 'output')}" for ins, outs in (wanted, found))
    return f"needs {want}, but has {have}"


def _owner(op: Op) -> Structured:
    parent = op.parent_op
    if not isinstance(parent, Structured):
        raise op.error("must be directly within a structured op, such as 'linalg.generic'")
    return parent


class Yield(Op, name="linalg.yield", traits=[Pure, ReturnLike, Terminator]):
    values = Operands()
    format = "($values^)? attr-dict (`:` type($values)^)?"

    def verify(self) -> None:
        outputs = _owner(self).outputs
        if len(self.operands) != len(outputs):
            raise self.error(f"gives {counted(len(self.operands), 'value')} for {counted(len(outputs), 'output')}")
        for value, output in zip(self.operands, outputs, strict=True):
            if value.type is not scalar_type(output.type):
                raise self.error(f"gives {value.type} for an element of {output.type}")


class Index(Op, name="linalg.index", traits=[Pure]):
    """The position in loop `dim` of the op that holds it."""

    dim = Property(kinds.Integer(words="that is not negative", where=lambda dim: dim >= 0))
    result = Result(ir.INDEX)
    format = "$dim attr-dict `:` type($result)"

    def verify(self) -> None:
        owner = _owner(self)
        if self.dim >= owner.num_loops:
            raise self.error(f"asks for loop {self.dim}, but '{owner.name}' has {counted(owner.num_loops, 'loop')}")

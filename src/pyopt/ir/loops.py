"""The interfaces of loops, through which analyses and passes understand a loop of any dialect."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from pyopt.ir.builtin.attributes import IntegerAttr
from pyopt.ir.constants import constant_value
from pyopt.ir.graph.blocks import Block
from pyopt.ir.graph.operation import Op
from pyopt.ir.graph.values import BlockArgument, Value
from pyopt.ir.interfaces import Edge, RegionBranch
from pyopt.ir.linear import LinearForm
from pyopt.ir.schema.fields import Operands
from pyopt.ir.traits import Loop, RecursiveEffects


class Induction(NamedTuple):
    """An induction variable. It starts at the largest of `lower`, and stays below the least of `upper`."""

    variable: Value
    lower: Sequence[LinearForm]
    upper: Sequence[LinearForm]
    step: LinearForm
    unsigned: bool = False
    """Whether the bounds are to be read as unsigned."""

    @staticmethod
    def of(
        variable: Value, lower: Value | int, upper: Value | int, step: Value | int, unsigned: bool = False
    ) -> Induction:
        """Describe a loop that has one bound on either side."""
        return Induction(variable, [LinearForm.of(lower)], [LinearForm.of(upper)], LinearForm.of(step), unsigned)

    @property
    def trip_count(self) -> int | None:
        """The number of iterations, if constants or equal bounds show it."""
        if any(bound in self.upper for bound in self.lower):
            return 0
        lower, upper = self._constants(self.lower), self._constants(self.upper)
        if lower and upper and max(lower) >= min(upper):
            return 0
        (step,) = self._constants([self.step]) or [0]
        if step <= 0 or len(lower) < len(self.lower) or len(upper) < len(self.upper):
            return None
        return (min(upper) - max(lower) + step - 1) // step

    def _constants(self, forms: Sequence[LinearForm]) -> list[int]:
        """The numbers, of those forms that are constants."""
        numbers = []
        for form in forms:
            if form.number is not None:
                numbers.append(form.number)
            elif isinstance(leaf := form.leaf, Value) and isinstance(constant := constant_value(leaf), IntegerAttr):
                numbers.append(constant.unsigned if self.unsigned else constant.signed)
        return numbers


class LoopLike(Op, traits=[Loop]):
    """A loop, or a nest of loops, whose bounds are known when it starts. MLIR calls this LoopLikeOpInterface."""

    def inductions(self) -> Sequence[Induction]:
        """The induction variable of each loop, outermost first."""
        raise NotImplementedError

    @property
    def surely_runs(self) -> bool:
        """Whether constant bounds show that there is an iteration."""
        return all(induction.trip_count for induction in self.inductions())


class CountedLoop(RegionBranch, LoopLike, traits=[RecursiveEffects]):
    """A sequential loop whose one block takes the induction variable and then the loop-carried values.

    These start as the operand field `inits`. The terminator yields their next values, and the last are the results.
    """

    if TYPE_CHECKING:
        inits: Operands[Any]

    @property
    def body_block(self) -> Block:
        return self.regions[0].entry

    @property
    def induction_variable(self) -> BlockArgument:
        return self.body_block.arguments[0]

    @property
    def iter_args(self) -> tuple[BlockArgument, ...]:
        """The loop-carried values, as the body sees them."""
        return self.body_block.arguments[1:]

    @property
    def yielded(self) -> tuple[Value, ...]:
        """The loop-carried values, as the body yields them."""
        return self.body_block.terminator.operands

    def edges(self) -> Sequence[Edge]:
        sources = [(self, self.operand_indices("inits")), (self.body_block.terminator, range(len(self.yielded)))]
        targets = [(self.regions[0], self.iter_args), (None, self.results)]
        return [Edge(*source, *target) for source in sources for target in targets]


_L = TypeVar("_L", bound=Op)


def perfect_nest(loop: _L) -> list[_L]:
    """The loop, the loop of its kind that is all of its body, and so on."""
    nest = [loop]
    while isinstance(inner := nest[-1].regions[0].entry.first, type(loop)) and inner.next is inner.block.last:
        nest.append(inner)
    return nest

"""The results of indexing maps as sums of multiples of the loops, from which follows what a tile reaches."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple, TypeVar

from pyopt.dialects import linalg
from pyopt.ir import AffineMap, MixedIndex
from pyopt.transforms.base import TransformError
from pyopt.transforms.linalg.matching.regular import linear_form

_Index = TypeVar("_Index", int, MixedIndex)


class Subscript(NamedTuple):
    """A constant plus positive multiples of some induction variables, such as `2 * x + j + 1`.

    The op for a tile has the same maps, and still adds the constant. So the box that it takes starts that much earlier.
    """

    constant: int
    factors: dict[int, int]
    """By loop."""

    def offset(self, starts: Sequence[MixedIndex]) -> MixedIndex:
        return sum(starts[loop] * factor for loop, factor in self.factors.items())

    def extent(self, sizes: Sequence[_Index]) -> _Index:
        """One more than the subscript in the last iteration of a tile that starts at 0."""
        reach = sum(sizes[loop] * factor for loop, factor in self.factors.items())
        return reach + (self.constant + 1 - sum(self.factors.values()))


def subscripts_of(op: linalg.Structured) -> Sequence[Sequence[Subscript]]:
    """The subscripts of each operand."""
    subscripts = linear_subscripts(op.indexing_maps)
    if subscripts is None:
        raise TransformError(op, "which has a subscript that is not linear, or that runs backwards")
    return subscripts


@cache
def linear_subscripts(maps: tuple[AffineMap, ...]) -> Sequence[Sequence[Subscript]] | None:
    subscripts: list[list[Subscript]] = [[] for _ in maps]
    for map, found in zip(maps, subscripts, strict=True):
        for result in map.results:
            form = linear_form(result, map.num_dims)
            if form is None or min((form[0], *form[1])) < 0:
                return None
            found.append(Subscript(form[0], {loop: factor for loop, factor in enumerate(form[1]) if factor}))
    return subscripts

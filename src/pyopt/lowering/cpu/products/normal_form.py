"""A contraction of any layout, a convolution included, as a batch of matrix products on views of its operands.

    C[f, y, x] += W[f, c, i] * I[c, y + i, x]        =>        C[m, n] += A[m, k0, k1] * B[n, k0, k1]

The loops that continue each other in memory are coalesced, as y and x are here, and are sorted into batch, m, n and k.
Each view has a dimension for every loop that moves it. So the windows of an image are dimensions that overlap, and
to copy that view is im2col. The result is again a `linalg.generic`, which the transforms of structured ops can tile.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import NamedTuple

from pyopt import ir
from pyopt.dialects import linalg
from pyopt.ir import Op, Value
from pyopt.lowering.cpu.nest import Loop, Positions, StridedNest, flat_buffer, view_along
from pyopt.rewrite.emit.emitter import emitter_for
from pyopt.rewrite.emit.structured import Access, insert_generic
from pyopt.transforms.linalg.matching.contractions import Factor, factors_in_order

LEFT, RIGHT, OUTPUT = range(3)


class Groups(NamedTuple):
    batch: list[Loop]
    rows: list[Loop]
    """m: they do not move the right factor."""
    columns: list[Loop]
    """n: the lanes of a vector run along these."""
    depth: list[Loop]
    """k: they are summed over."""

    @property
    def loops(self) -> list[Loop]:
        return list(chain(*self))

    def like(self, loops: Iterable[Loop]) -> Groups:
        """As many other loops, in the same groups."""
        rest = iter(loops)
        return Groups(*(list(islice(rest, len(group))) for group in self))


class Contraction(NamedTuple):
    op: linalg.Structured
    """Its operands are the left factor, the right one and the output, and its loops are those of the groups."""
    groups: Groups
    start: Positions

    @staticmethod
    def emit(factors: Sequence[Factor], memories: Sequence[Value], start: Positions, groups: Groups) -> Contraction:
        views = [view_along(memory, start[at], groups.loops, at) for at, memory in enumerate(memories)]
        return Contraction(insert_product(factors, views), groups, start)

    def reread(self, op: Op) -> Contraction:
        """The sizes and strides anew, from what a transform has made of the op. That may be the op itself, edited."""
        assert isinstance(op, linalg.Structured)
        with emitter_for(op):
            nest = StridedNest(op)
        return Contraction(op, self.groups.like(nest.loops), nest.start)

    @property
    def factors(self) -> list[Factor]:
        return factors_in_order(self.op)

    @property
    def element(self) -> ir.Type:
        return self.op.yielded[0].type

    def flat_buffers(self) -> list[Value]:
        return list(map(flat_buffer, self.op.operands))


def insert_product(factors: Sequence[Factor], views: Sequence[Access]) -> linalg.Generic:
    left, right = factors
    return insert_generic(lambda a, b, c: c + left.convert(a) * right.convert(b), views[:OUTPUT], views[OUTPUT:])

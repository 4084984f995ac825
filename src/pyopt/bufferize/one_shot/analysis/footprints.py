"""Which elements an access touches, as far as constant indices tell. Only `precise-analysis` asks.

%even = tensor.extract_slice %t[0] [2] [2]          The write touches t[0] and t[2], and the read t[3]. With a
%u = linalg.fill ins(%x) outs(%even)                dynamic index the read may touch any element, and conflicts.
%y = tensor.extract %t[%c3]
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from pyopt.bufferize.one_shot.interface import Access, Box, value_at
from pyopt.ir import DestinationStyle, Op, TensorType, Use, Value


class _Place(NamedTuple):
    """A value lies within `box` of `root`. With no box it is all of it, each element at the same position."""

    root: Value
    box: Box | None
    is_exact: bool = True
    """Whether the value is the box, dimension for dimension, so that a part of the one is a known part of the other."""


class Footprints:
    def __init__(
        self, ops: Iterable[Op], accesses: Mapping[Use, Access], sources: Mapping[Value, Sequence[Use]]
    ) -> None:
        self._accesses = accesses
        self._places: dict[Value, _Place] = {}
        for result in (result for op in ops for result in op.results):
            if len(sources.get(result, ())) != 1:
                continue
            (source,) = sources[result]
            access, parent = accesses[source], value_at(source)
            if result in access.same and not access.same_if and _has_shape_of(result, parent):
                self._places[result] = self._place(parent)
            elif result in access.overlaps and access.box is not None:
                place = self._narrowed(parent, access.box)
                keeps_rank = isinstance(result.type, TensorType) and result.type.rank == len(access.box)
                self._places[result] = place._replace(is_exact=place.is_exact and keeps_rank)

    def are_disjoint(self, read: Use, write: Use) -> bool:
        reading = self._accesses[read]
        a = self._narrowed(value_at(read), None if reading.writes else reading.box)
        b = self._narrowed(value_at(write), self._accesses[write].box)
        if a.root is not b.root or a.box is None or b.box is None:
            return False
        return any(x is not None and y is not None and _apart(x, y) for x, y in zip(a.box, b.box, strict=True))

    def _place(self, value: Value) -> _Place:
        return self._places.get(value) or _Place(value, None)

    def _narrowed(self, value: Value, box: Box | None) -> _Place:
        place = self._place(value)
        if box is None or not place.is_exact:
            return place
        is_exact = None not in box
        if place.box is not None:
            box = tuple(map(_within, place.box, box))
        return _Place(place.root, box, is_exact)


def _within(outer: range | None, inner: range | None) -> range | None:
    return outer if outer is None or inner is None else outer[inner.start : inner.stop : inner.step]


def _has_shape_of(result: Value, operand: Value) -> bool:
    """A reshape, or a call of one, may change dynamic sizes and keep the type."""
    is_static = isinstance(result.type, TensorType) and not result.type.dynamic_dims
    return result.type is operand.type and (is_static or isinstance(result.op, DestinationStyle))


def _apart(a: range, b: range) -> bool:
    interleaved = a.step == b.step and (a.start - b.start) % a.step != 0
    return not a or not b or a[-1] < b[0] or b[-1] < a[0] or interleaved

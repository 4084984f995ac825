"""The matrix instruction of each vendor, and which elements of its operands each lane holds."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from pyopt import ir
from pyopt.dialects import llvm, nvvm, rocdl, vector
from pyopt.ir import AffineExpr, Value
from pyopt.lowering.gpu.devices import Vendor
from pyopt.rewrite.emit import (
    constant,
    emit,
    insert,
)
from pyopt.rewrite.emit.vectors import part

Layout = Sequence[tuple[AffineExpr, AffineExpr]]
"""The row and the column of each element that a lane holds, in terms of the lane's number."""


class MatrixUnit(NamedTuple):
    """`multiply(a, b, c)` takes and gives one lane's elements."""

    name: str
    shape: tuple[int, int, int]
    a: Layout
    b: Layout
    c: Layout
    multiply: Callable[[Sequence[Value], Sequence[Value], Sequence[Value]], list[Value]]


def _pack(elements: Sequence[Value], width: int) -> list[Value]:
    type = ir.VectorType((width,), elements[0].type)
    return [emit(vector.FromElements(elements[at : at + width], type)) for at in range(0, len(elements), width)]


def _mma(a: Sequence[Value], b: Sequence[Value], c: Sequence[Value]) -> list[Value]:
    sums = emit(nvvm.MmaSync(_pack(a, 2), _pack(b, 2), c))
    return [emit(llvm.ExtractValue(sums, [at])) for at in range(len(c))]


def _mfma(a: Sequence[Value], b: Sequence[Value], c: Sequence[Value]) -> list[Value]:
    unmodified = [constant(0, ir.I32)] * 3
    sums = insert(rocdl.Mfma(*_pack([*a, *b], 4), *_pack(c, 4), *unmodified))
    return [part(sums.result, [at]) for at in range(len(c))]


_LANE = ir.AffineDim(0)
_GROUP, _PAIR = _LANE // 4, _LANE % 4 * 2
_LINE, _QUAD = _LANE % 16, _LANE // 16 * 4

MATRIX_UNITS: dict[Vendor, MatrixUnit] = {
    "nvptx": MatrixUnit(
        nvvm.MmaSync.name,
        (16, 8, 16),
        a=[(_GROUP + row, _PAIR + half + at) for half in (0, 8) for row in (0, 8) for at in (0, 1)],
        b=[(_PAIR + half + at, _GROUP) for half in (0, 8) for at in (0, 1)],
        c=[(_GROUP + row, _PAIR + at) for row in (0, 8) for at in (0, 1)],
        multiply=_mma,
    ),
    "amdgpu": MatrixUnit(
        rocdl.Mfma.name,
        (16, 16, 16),
        a=[(_LINE, _QUAD + at) for at in range(4)],
        b=[(_QUAD + at, _LINE) for at in range(4)],
        c=[(_QUAD + at, _LINE) for at in range(4)],
        multiply=_mfma,
    ),
}

"""The `rocdl` dialect, as AMD's CDNA manuals define its instructions."""

from __future__ import annotations

from typing import Any

from pyopt import ir
from pyopt.dialects import rocdl
from pyopt.interpreter import CannotRunError, Code, emits
from pyopt.interpreter.engine.threads import Lanes, emit_meeting, thread_in
from pyopt.interpreter.ops import gpu
from pyopt.interpreter.ops.common.matrices import MatrixInstruction
from pyopt.interpreter.values.poison import POISON, Undefined, defined
from pyopt.runtime.numbers import Array, wrap

gpu.reads_registers(rocdl)
emits(rocdl.Barrier, rocdl.SBarrier)(emit_meeting)


@emits(rocdl.MbcntLo, rocdl.MbcntHi)
def _masked_count(code: Code, op: rocdl.MbcntLo | rocdl.MbcntHi) -> None:
    position = f"{thread_in(code, op)}.lane - {32 if isinstance(op, rocdl.MbcntHi) else 0}"
    code.assign(op.result, f"{code.bind(_count_below)}({position}, {code.name(op.mask)}, {code.name(op.base)})")


def _count_below(position: int, mask: int, base: int) -> int:
    return wrap(base + (mask % (1 << min(max(position, 0), 32))).bit_count(), ir.I32)


@emits(rocdl.DsBpermute)
def _permute(code: Code, op: ir.Op) -> None:
    emit_meeting(code, op, _permuted, "None")


def _permuted(op: ir.Op, lanes: Lanes) -> list[list[Any]]:
    """Reads another lane. The hardware chooses which are active together, so one that is not there gives poison."""
    sources = [address // 4 % gpu.AMD_WAVE for address, _ in lanes.values()]
    return [[lanes[source][1] if source in lanes else Undefined(POISON, op)] for source in sources]


_16X16X16 = MatrixInstruction(
    lanes=gpu.AMD_WAVE,
    m=16,
    n=16,
    k=16,
    a=lambda lane, i: (lane % 16, 4 * (lane // 16) + i),
    b=lambda lane, i: (4 * (lane // 16) + i, lane % 16),
    c=lambda lane, i: (4 * (lane // 16) + i, lane % 16),
)


@emits(rocdl.Mfma)
def _mfma(code: Code, op: ir.Op) -> None:
    emit_meeting(code, op, _multiplied)


def _multiplied(op: ir.Op, lanes: Lanes) -> list[list[Array]]:
    a, b, c, *modifiers = zip(*lanes.values(), strict=True)
    if any(map(any, modifiers)):
        raise CannotRunError(f"'{op.name}' can be run only with 'cbsz', 'abid' and 'blgp' all zero")
    return [[sums] for sums in _16X16X16.multiply(*(list(map(defined, fragments)) for fragments in (a, b, c)))]

"""Checks of accesses to a buffer whose definition is in sight."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt import ir
from pyopt.analysis.alias import view_base, view_chain
from pyopt.dialects import linalg, memref, vector
from pyopt.dialects.llvm.layout import element_bytes
from pyopt.ir import Effect, LinearForm, Op, Value
from pyopt.lowering.runtime_checks import shapes
from pyopt.lowering.runtime_checks.checker import CheckBuilder, checks
from pyopt.lowering.runtime_checks.conditions import Term, any_of, any_zero, in_range
from pyopt.lowering.runtime_checks.elements import SCALAR_ACCESSES, address_of
from pyopt.lowering.runtime_checks.shapes import shape_of


def _accessed(op: Op, wanted: Effect) -> list[Value]:
    effects = op.effects()
    return [value for effect, value in effects if effect is wanted and value and isinstance(value.type, ir.MemRefType)]


@checks(Op)
def _constant_global(op: Op, checker: CheckBuilder) -> None:
    for buffer in _accessed(op, Effect.WRITE):
        if isinstance(origin := view_base(buffer).op, memref.GetGlobal):
            definition = checker.symbols.lookup(origin, origin.global_name)
            if isinstance(definition, memref.Global) and definition.constant:
                checker.require(any_zero(shape_of(buffer)), "write to a constant")


@checks(*SCALAR_ACCESSES, memref.Copy, linalg.Copy, linalg.Fill)
def _reinterpreted(op: Op, checker: CheckBuilder) -> None:
    """The result of `memref.reinterpret_cast` may reach past its buffer, so long as no access does."""
    for effect, buffer in ((each, buffer) for each in (Effect.READ, Effect.WRITE) for buffer in _accessed(op, each)):
        *views, whole = view_chain(buffer)
        if not isinstance(cast := buffer.op, memref.ReinterpretCast) or not _is_whole_buffer(whole):
            continue
        if any(isinstance(view.op, memref.View | vector.TypeCast) for view in views):
            continue  # its elements are not those of the buffer
        corners: list[Sequence[Term]] = [[0] * len(cast.sizes), [LinearForm.of(size) - 1 for size in cast.sizes]]
        width, count = element_bytes(whole.type), shapes.product(shape_of(whole))
        words = f"out of bounds: {effect.name.lower()} of bytes {{}} to {{}} in an allocation of {{}} bytes"
        for indices in [address_of(op)[1]] if isinstance(op, SCALAR_ACCESSES) else corners:
            at = sum(map(shapes.product, zip(indices, cast.strides, strict=True)), LinearForm.of(cast.offsets[0]))
            inside = any_of([in_range(at, count), any_zero(cast.sizes)])
            checker.require(inside, words, at * width, (at + 1) * width - 1, count * width)


def _is_whole_buffer(value: Value) -> bool:
    return isinstance(value.op, memref.AllocLike | memref.GetGlobal) and value.op.result.type.layout is None

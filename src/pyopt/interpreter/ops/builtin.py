"""The `builtin` dialect."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects import builtin
from pyopt.interpreter.codegen import Code
from pyopt.interpreter.evaluators import emits


@emits(builtin.UnrealizedConversionCast)
def _cast(code: Code, op: builtin.UnrealizedConversionCast) -> None:
    """Only a cast that changes nothing, or that another undoes, has a meaning."""
    sources = op.inputs
    while not _is_alike(sources, op.outputs):
        earlier = sources[0].op if sources else None
        if not isinstance(earlier, builtin.UnrealizedConversionCast) or earlier.outputs != sources:
            if all(isinstance(user, builtin.UnrealizedConversionCast) for value in op.outputs for user in value.users):
                return
            before, after = (", ".join(map(str, types)) for types in (op.operand_types, op.result_types))
            raise op.error(f"cannot be run from ({before}) to ({after}): finish the lowering first")
        sources = earlier.inputs
    code.copy(op.outputs, sources)


def _is_alike(sources: tuple[ir.Value, ...], targets: tuple[ir.Value, ...]) -> bool:
    return [_held_as(value.type) for value in sources] == [_held_as(value.type) for value in targets]


def _held_as(type: ir.Type) -> ir.Type:
    return ir.with_element(type, ir.I64) if ir.element_of(type) is ir.INDEX else type

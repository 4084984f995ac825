"""Models for the `arith` dialect. Its elementwise ops have none: `convert-elementwise-to-linalg` comes first."""

from __future__ import annotations

from pyopt import ir
from pyopt.bufferize.models._control import PATHS_MEET
from pyopt.bufferize.models._elements import convert_elements
from pyopt.bufferize.one_shot.buffer_types import BufferTypes
from pyopt.bufferize.one_shot.context import Context
from pyopt.bufferize.one_shot.interface import MODELS, READ, Access, BufferType, Model
from pyopt.bufferize.one_shot.rewriter import BufferRewriter
from pyopt.dialects import arith, memref
from pyopt.ir import Value
from pyopt.ir.traits import SymbolScope
from pyopt.rewrite.emit.arithmetic import emit


@MODELS.register(arith.Constant)
class _Constant(Model):
    def is_writable(self, op: arith.Constant, value: Value, context: Context) -> bool:
        return False

    def is_new(self, op: arith.Constant, result: Value) -> bool:
        return False

    def rewrite(self, op: arith.Constant, rewriter: BufferRewriter) -> None:
        type = rewriter.types.ranked(op.result)
        table = rewriter.context.symbols.nearest(op)
        if SymbolScope not in table.scope.traits:
            raise op.error("becomes a global, so it must be within a module")
        key = (table.scope, op.value, type.space)
        if key not in rewriter.globals:
            name = f"__constant_{'x'.join(map(str, type.shape))}x{type.element}"
            alignment = rewriter.context.options.buffer_alignment or None
            variable = memref.Global(name, type, op.value, True, "private", alignment, location=op.location)
            rewriter.globals[key] = table.insert(variable, at_start=True)
        rewriter.replace(memref.GetGlobal(rewriter.globals[key], type))


@MODELS.register(arith.Select)
class _Select(Model):
    def access(self, op: arith.Select, index: int, context: Context) -> Access:
        return Access(same=op.results) if op.condition.type is ir.I1 else READ

    def buffer_type(self, op: arith.Select, value: Value, types: BufferTypes) -> BufferType:
        return types.merge(value, op.operands[1:])

    def rewrite(self, op: arith.Select, rewriter: BufferRewriter) -> None:
        if rewriter.was_tensor(0):
            raise op.error("chooses element by element; run --convert-elementwise-to-linalg first")
        rewriter.keep()
        rewriter.coerce_operands(op, (1, 2), op.result_types * 2, PATHS_MEET)


@MODELS.register(arith.IndexCast)
class _IndexCast(Model):
    """The elements change size, so the result cannot be a view."""

    def rewrite(self, op: arith.IndexCast, rewriter: BufferRewriter) -> None:
        rewriter.replace(convert_elements(lambda x, type: emit(arith.IndexCast(x, type)), rewriter))

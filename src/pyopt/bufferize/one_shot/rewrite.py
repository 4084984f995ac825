"""The one rewrite: visits ops in the order of dominance, and lets each model replace its op."""

from __future__ import annotations

from pyopt import ir
from pyopt.analysis import Numbering
from pyopt.bufferize.explain.explanations import name_of
from pyopt.bufferize.one_shot.interface import Model, is_tensor, tensor_arguments, tensors
from pyopt.bufferize.one_shot.rewriter import BufferRewriter, builder_before
from pyopt.dialects import bufferization
from pyopt.ir import Builder, Op, Value
from pyopt.ir.graph.operation import refuse_if_kept
from pyopt.ir.traits import Elementwise


def rewrite(root: Op, rewriter: BufferRewriter) -> None:
    rewriter.types.infer(root)
    _Rewriting(rewriter).run(root)


class _Rewriting:
    """Unknown ops keep their tensors, so `to_buffer` and `to_tensor` stand where they meet the others."""

    def __init__(self, rewriter: BufferRewriter) -> None:
        self._rewriter = rewriter
        self._context = rewriter.context
        self._buffers: dict[Value, Value] = {}

    def run(self, root: Op) -> None:
        originals, arguments = [], list[Value]()
        for op in Numbering(root, self._context.members).post_order:
            own = tensor_arguments(op)
            arguments += filter(self._context.is_known, own)
            if own or tensors(op.operands + op.results) or isinstance(op, ir.FunctionLike):
                originals.append((op, op.operands, op.operand_types))
        for argument in arguments:
            argument.type = self._rewriter.types[argument]
        with self._rewriter:
            for op, sources, types in originals:
                if model := self._context.model(op):
                    self._rewriter.start(op, sources, types)
                    self._replace(op, model)
                else:
                    self._keep_on_tensors(op, types)

    def _replace(self, op: Op, model: Model) -> None:
        if tensors(op.operands):
            op.set_operands([self._as_buffer(value) if is_tensor(value) else value for value in op.operands])
        try:
            model.rewrite(op, self._rewriter)
        except ir.Error as error:
            raise error.locate(op.location) from None

    def _keep_on_tensors(self, op: Op, types: tuple[ir.Type, ...]) -> None:
        self._check_allowed(op, types)
        pairs = list(zip(op.operands, types, strict=True))
        # `to_tensor` reads the buffer, so it stands at the user, after whatever wrote the contents.
        wrapped = {
            (value, type): builder_before(op).emit(bufferization.ToTensor(value, type))
            for value, type in dict.fromkeys(pairs)
            if value.type is not type
        }
        op.set_operands([wrapped.get(pair, pair[0]) for pair in pairs])

    def _check_allowed(self, op: Op, operand_types: tuple[ir.Type, ...]) -> None:
        if self._context.options.allow_unknown_ops or not self._context.is_selected(op) or ir.is_dead(op):
            return
        entries = [argument for region in op.regions if region.first for argument in region.first.arguments]
        if tensors([*op.results, *entries]) or any(isinstance(type, ir.TENSOR_TYPES) for type in operand_types):
            refuse_if_kept(op, "bufferize")
            elementwise = Elementwise in op.traits
            advice = (
                "run --convert-elementwise-to-linalg first"
                if elementwise
                else "add one to pyopt.bufferize.MODELS, or leave the op on tensors with allow-unknown-ops"
            )
            raise op.error(f"works on tensors, but has no bufferization model; {advice}")

    def _as_buffer(self, tensor: Value) -> Value:
        if self._context.is_known(tensor):  # or else it would be a buffer by now
            message = f"{name_of(tensor)} is used before it is defined; --canonicalize removes unreachable code"
            raise ir.Error(message, tensor.location)
        if tensor not in self._buffers:
            builder = (
                Builder.after(tensor.op) if tensor.op else Builder(tensor.block, tensor.block.first, tensor.location)
            )
            self._buffers[tensor] = builder.emit(bufferization.ToBuffer(tensor, self._rewriter.types[tensor]))
            self._buffers[tensor].name = tensor.name
        return self._buffers[tensor]

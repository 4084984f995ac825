"""Models for the `func` dialect, which take part only under `bufferize-function-boundaries`."""

from __future__ import annotations

from collections.abc import Iterable

from pyopt import ir
from pyopt.bufferize.explain.explanations import Reason, name_of
from pyopt.bufferize.one_shot.analysis.calls import unknown_summary
from pyopt.bufferize.one_shot.analysis.decisions import Analysis
from pyopt.bufferize.one_shot.buffer_types import BufferTypes, cast_type, dense_buffer, with_dynamic_layout
from pyopt.bufferize.one_shot.context import Context, Summary
from pyopt.bufferize.one_shot.interface import MODELS, Access, BufferType, Model, is_tensor, value_at
from pyopt.bufferize.one_shot.rewriter import BufferRewriter
from pyopt.dialects import func, memref
from pyopt.ir import FunctionType, Value

WRITABLE = "bufferization.writable"
BUFFER_LAYOUT = "bufferization.buffer_layout"

_OTHER_LAYOUT = Reason(
    "function-boundary",
    "its buffer may not have the layout that the function's type states",
    "use function-boundary-type-conversion=infer-layout-map, or pass a whole tensor and not a slice",
)


@MODELS.register(func.Func)
class _Func(Model):
    def is_writable(self, op: func.Func, value: Value, context: Context) -> bool:
        """It is the caller who copies an argument that it still needs."""
        return not op.arg_attrs or op.arg_attrs[value.index].entries.get(WRITABLE) is not ir.FALSE

    def buffer_type(self, op: func.Func, value: Value, types: BufferTypes) -> BufferType:
        return _argument_type(op, value.index, types)

    def check(self, op: func.Func, analysis: Analysis) -> None:
        if analysis.context.options.allow_return_allocs:
            return
        for terminator in op.returns():
            for index, value in enumerate(terminator.operands):
                if is_tensor(value) and _may_be_new(value, analysis):
                    raise terminator.error(
                        f"would return {name_of(value)} (result {index}) in a new buffer, which allow-return-allocs=0 "
                        "forbids; compute it in a destination argument, or drop the option and run "
                        "--buffer-results-to-out-params"
                    )

    def rewrite(self, op: func.Func, rewriter: BufferRewriter) -> None:
        types, returns = rewriter.types, op.returns()
        inferred = rewriter.context.options.function_boundary_type_conversion == "infer-layout-map"
        if inferred and returns and op not in rewriter.context.signatures:
            results = [_infer_result(op, index, returns, types) for index in range(len(op.function_type.results))]
            rewriter.context.signatures[op] = FunctionType(_input_types(op, types), tuple(results))
        op.function_type = signature = _signature(op, types)
        if op.arg_attrs:
            spent = (WRITABLE, BUFFER_LAYOUT)
            op.set_argument_attributes(
                [{k: v for k, v in a.items() if k not in spent} for a in op.argument_attributes()]
            )
        for terminator in returns:
            rewriter.location = terminator.location
            rewriter.coerce_operands(terminator, range(len(signature.results)), signature.results, _OTHER_LAYOUT)


def _infer_result(function: func.Func, index: int, returns: list[func.Return], types: BufferTypes) -> ir.Type:
    """Returns the type that all returns agree on. As in MLIR, a last cast to the declared type is left to callers."""
    declared = function.function_type.results[index]
    if not isinstance(declared, ir.TENSOR_TYPES):
        return declared
    values = [terminator.operands[index] for terminator in returns]
    declared = with_dynamic_layout(dense_buffer(declared, types[values[0]].space))
    values = [_before_cast(value, declared) for value in values]
    if any(value.type is not values[0].type for value in values):
        return declared
    for terminator, value in zip(returns, values, strict=True):
        terminator.set_operand(index, value)
    return values[0].type


def _before_cast(value: Value, type: ir.Type) -> Value:
    """Looks through a cast to `type`. One that keeps its type stands for a crossing, and has to stay."""
    if isinstance(value.op, memref.Cast) and value.type is type and value.op.source.type is not type:
        return value.op.source
    return value


def _may_be_new(value: Value, analysis: Analysis) -> bool:
    pending, seen = [value], {value}
    while pending:
        current = pending.pop()
        sources = analysis.facts.sources.get(current, [])
        model = current.op and analysis.context.model(current.op)
        if model and not sources and model.is_new(current.op, current):
            return True
        for source in sources:
            carried = [yielded for _, yielded in analysis.facts.accesses[source].same_if]
            fresh = {value_at(source), *carried} - seen
            seen |= fresh
            pending += fresh
            if source in analysis.obstacles:
                return True
    return False


@MODELS.register(func.Return)
class _Return(Model):
    def rewrite(self, op: func.Return, rewriter: BufferRewriter) -> None:
        rewriter.keep()  # the function casts the operands, once it has chosen its result types


@MODELS.register(func.Call)
class _Call(Model):
    def access(self, op: func.Call, index: int, context: Context) -> Access:
        summary = _summary(op, context)
        same = tuple(op.results[result] for result in summary.same.get(index, ()))
        overlaps = tuple(op.results[result] for result in summary.overlaps.get(index, ()))
        writes = index in summary.writes
        return Access(index in summary.reads, writes, same, overlaps, exclusive=writes, reorders=bool(overlaps))

    def shared_results(self, op: func.Call, context: Context) -> Iterable[tuple[Value, Value]]:
        return [(op.results[a], op.results[b]) for a, b in _summary(op, context).shared]

    def is_writable(self, op: func.Call, value: Value, context: Context) -> bool:
        return value.index not in _summary(op, context).read_only

    def buffer_type(self, op: func.Call, value: Value, types: BufferTypes) -> BufferType:
        type = _signature(_callee(op, types.context), types).results[value.index]
        assert isinstance(type, ir.MEMREF_TYPES)
        return cast_type(type, value)

    def rewrite(self, op: func.Call, rewriter: BufferRewriter) -> None:
        signature = _signature(_callee(op, rewriter.context), rewriter.types)
        rewriter.coerce_operands(op, range(len(op.operands)), signature.inputs, _OTHER_LAYOUT)
        call = rewriter.insert(op.create(op.operands, signature.results, op.properties, op.attributes))
        wanted = [rewriter.types[old] if is_tensor(old) else old.type for old in op.results]
        pairs = zip(call.results, wanted, strict=True)
        rewriter.replace(*(new if new.type is type else memref.Cast(new, type) for new, type in pairs))


@MODELS.register(func.Constant)
class _Constant(Model):
    def check(self, op: func.Constant, analysis: Analysis) -> None:
        type = op.result.type
        assert isinstance(type, FunctionType)
        if any(isinstance(part, ir.TENSOR_TYPES) for part in type.inputs + type.results):
            raise op.error(f"takes the address of @{op.value}, whose tensors cannot be bufferized for an indirect call")


def _callee(op: func.Call, context: Context) -> func.Func:
    callee = context.symbols.lookup(op, op.callee)
    assert isinstance(callee, func.Func)
    return callee


def _summary(op: func.Call, context: Context) -> Summary:
    callee = _callee(op, context)
    return context.summaries.get(callee) or unknown_summary(callee, context.makes_read_only_tensors)


def _signature(function: func.Func, types: BufferTypes) -> FunctionType:
    """Returns the bufferized type. The first answer stands, so a function called before its rewrite infers nothing."""
    signatures = types.context.signatures
    if function not in signatures:
        results = [
            _boundary_type(function, type, types) if isinstance(type, ir.TENSOR_TYPES) else type
            for type in function.function_type.results
        ]
        signatures[function] = FunctionType(_input_types(function, types), tuple(results))
    return signatures[function]


def _input_types(function: func.Func, types: BufferTypes) -> tuple[ir.Type, ...]:
    return tuple(
        _argument_type(function, index, types) if isinstance(type, ir.TENSOR_TYPES) else type
        for index, type in enumerate(function.function_type.inputs)
    )


def _argument_type(function: func.Func, index: int, types: BufferTypes) -> BufferType:
    type = _boundary_type(function, function.function_type.inputs[index], types)
    layout = function.arg_attrs[index].entries.get(BUFFER_LAYOUT) if function.arg_attrs else None
    if layout is None:
        return type
    if not isinstance(layout, ir.AffineMap | ir.StridedLayout) or not isinstance(type, ir.MemRefType):
        raise function.error(f"needs '{BUFFER_LAYOUT}' to be the layout of a ranked tensor, not {layout}")
    return type.replace(layout=layout)


def _boundary_type(function: func.Func, type: ir.Type, types: BufferTypes) -> BufferType:
    dense = dense_buffer(type, types.default_space(type, function.location))
    identity = types.context.options.function_boundary_type_conversion == "identity-layout-map"
    return dense if identity else with_dynamic_layout(dense)

"""Control flow, calls and tuples. Tokens and whole tuples are left, and die with their uses."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from pyopt import ir
from pyopt.dialects import cf, func, scf, stablehlo
from pyopt.dialects.common.inference import integers_of
from pyopt.dialects.stablehlo.control import DeviceId
from pyopt.ir import Value
from pyopt.lowering.frontends.common.control import LoopState, branch, if_else, inlined, loop, wrapped
from pyopt.lowering.frontends.common.numbers import convert, index_of, number
from pyopt.lowering.frontends.driver import lowers
from pyopt.lowering.frontends.stablehlo.matrices import potrf, solve
from pyopt.rewrite.emit import Range, loops_carrying
from pyopt.rewrite.emit.arithmetic import insert, known, maximum
from pyopt.rewrite.emit.control import yielding
from pyopt.rewrite.emit.tensors import element_at, from_scalars, scalars_of

lowers(stablehlo.If)(if_else)
lowers(stablehlo.OptimizationBarrier)(lambda op: op.inputs)
lowers(DeviceId)(lambda op: from_scalars([number(0, op.result.type.element)]))
lowers(stablehlo.Composite)(lambda op: insert(func.Call(op.decomposition, op.inputs, op.result_types)).results)


@lowers(stablehlo.GetTupleElement)
def _member(op: stablehlo.GetTupleElement) -> Value:
    if not isinstance(op.operand.op, stablehlo.Tuple):
        raise op.error("cannot be lowered: a tuple must stay within its function and its loop")
    return op.operand.op.members[op.index]


@lowers(stablehlo.Case)
def _case(op: stablehlo.Case) -> list[Value]:
    *cases, default = (yielding([], partial(branch, op, region)) for region in op.branches)
    switch = scf.IndexSwitch(
        index_of(element_at(op.index)), range(len(cases)), default.terminator.operand_types, default, cases
    )
    return wrapped(insert(switch).results)


@lowers(stablehlo.While)
def _while(op: stablehlo.While) -> list[Value]:
    """A loop that counts, as `lax.scan` and `fori_loop` make one, becomes an `scf.for`."""
    state = LoopState(op)
    if (test := _counting_test(op, state)) is None:
        return loop(op)
    counter = test.lhs.index
    inlined(op.condition, op.inits)
    first, limit = (element_at(each) for each in test.operands)
    state.changing.remove(counter)

    def values(carried: Sequence[Value], count: Value) -> list[Value]:
        others = state.all_values(carried)
        return [*others[:counter], from_scalars([count]), *others[counter + 1 :]]

    def body(at: Sequence[Value], carried: Sequence[Value]) -> list[Value]:
        return state.advance(values(carried, convert(at[0], first.type)))

    results = loops_carrying([Range(index_of(first), index_of(limit))], state.carried(op.inits), body)
    return values(results, maximum(first, limit))


def _counting_test(op: stablehlo.While, state: LoopState) -> stablehlo.Compare | None:
    """The condition, if it is `counter < limit`, where the counter goes up by 1 and the limit stays."""
    condition, body = op.condition.entry, op.body.entry
    test = condition.terminator.operands[0].op
    if not isinstance(test, stablehlo.Compare) or test.direction != "LT" or test.lhs not in condition.arguments:
        return None
    is_plain = all(isinstance(each, stablehlo.Constant | stablehlo.Return) or each is test for each in condition)
    is_plain &= test.lhs.type.element in (ir.I32, ir.I64) and not test.lhs.type.rank
    limit_changes = test.rhs in condition.arguments and test.rhs.index in state.changing
    step = body.terminator.operands[test.lhs.index].op
    counts = isinstance(step, stablehlo.Add) and step.lhs is body.arguments[test.lhs.index] and _is_one(step.rhs)
    return test if is_plain and counts and not limit_changes else None


def _is_one(source: Value) -> bool:
    """The constant is lowered already if it stands before the loop."""
    if isinstance(source.op, stablehlo.Constant):
        return isinstance(source.op.value, ir.DenseElementsAttr) and integers_of(source.op.value) == (1,)
    return list(map(known, scalars_of(source) or ())) == [1]


@lowers(stablehlo.CustomCall)
def _custom_call(op: stablehlo.CustomCall) -> Value | Sequence[Value]:
    match op.routine:
        case "shape_assertion":
            return insert(cf.Assert(element_at(op.inputs[0]), op.message)).results
        case "potrf":
            return potrf(op.inputs[0], op.option("uplo") == "L", ir.element_of(op.outputs[1].type))
        case "trsm":
            return solve(op.system, *op.inputs)
    raise op.error(op.refusal)

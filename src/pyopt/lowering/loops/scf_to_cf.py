"""Structured control flow becomes blocks and branches."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

from pyopt import ir
from pyopt.dialects import arith, cf, memref, scf
from pyopt.dialects.arith import constant_integer
from pyopt.ir import Block, Op, Region, Value
from pyopt.lowering.leftovers import run_first
from pyopt.manager import Pass
from pyopt.rewrite import Patterns
from pyopt.rewrite.emit.emitter import Emitter, lower
from pyopt.transforms.scf.parallel import serialize_loops

_PATTERNS = Patterns()
_BRANCHING = scf.For, scf.While, scf.If, scf.IndexSwitch, scf.ExecuteRegion


class ConvertSCFToCF(Pass, name="convert-scf-to-cf"):
    """Turn structured control flow into blocks and branches."""

    def run(self, op: Op) -> None:
        convert_scf_to_cf(op)


def convert_scf_to_cf(root: Op) -> None:
    serialize_loops(root)
    # Outer ops first, while their regions are one block; and last ones first, so that each split moves few ops.
    lower(root, _PATTERNS, reversed(list(root.walk(post_order=True))))


def _split(op: Op) -> Block:
    """Move what follows the op to a new block, whose arguments take the place of its results."""
    region = op.block.region
    holder = region.op
    if any(not field.many_blocks and region in field.members(holder) for field in holder.schema.regions):
        problem = f"cannot become branches within '{holder.name}', which may hold only one block"
        raise op.error(problem + run_first(holder))
    after = op.block.split_before(op.next)
    for result in op.results:
        argument = after.add_argument(result.type, op.location)
        argument.name = result.name
        result.replace_uses(argument)
    return after


def _inline(emitter: Emitter, region: Region, after: Block) -> Block:
    """Move a region to just before `after`, which it then yields to. Gives the block at which to enter it."""
    entry = region.first or after
    for block in region:
        if isinstance(end := block.terminator, scf.Yield):
            _branch(emitter, end, cf.Br(after, end.values))
    after.region.take_blocks(region, after)
    return entry


def _branch(emitter: Emitter, end: Op, branch: Op) -> bool:
    """Put a branch in place of the last op of a block."""
    branch.location = end.location
    end.block.insert(branch)
    return emitter.erase(end)


def _loop_hints(op: Op) -> dict[str, ir.Attribute]:
    """The attributes for LLVM, which looks for them on the branch that closes a loop."""
    return {key: value for key, value in op.attributes.items() if str(value).startswith("#llvm.")}


@_PATTERNS.on(scf.For)
def _for(op: scf.For, emitter: Emitter) -> bool:
    after, header = _split(op), op.body_block
    counter, *carried = header.arguments
    end, body = header.terminator, Block(ops=[nested.detach() for nested in header])
    after.region.take_blocks(op.body, after).insert(body, after)
    test = emitter.at(header)
    goes_on = test.emit(arith.CmpI("ult" if op.unsigned else "slt", counter, op.upper))
    test.insert(cf.CondBr(goes_on, body, (), after, carried))
    latch, step = emitter.at(body, end), op.step
    if _may_wrap(op):
        step = latch.emit(arith.MinUI(step, latch.emit(arith.SubI(op.upper, counter))))
    following = latch.emit(arith.AddI(counter, step))
    _branch(emitter, end, cf.Br(header, [following, *end.operands], attributes=_loop_hints(op)))
    return _branch(emitter, op, cf.Br(header, [op.lower, *op.inits]))


def _may_wrap(op: scf.For) -> bool:
    """Whether the last step may pass the greatest number of the counter's type, and so seem to fall short of `upper`.

    An index that is not constant is taken to stay far from that, since a guard would hide the stride from LLVM.
    """
    type, upper, step = op.upper.type, constant_integer(op.upper), constant_integer(op.step)
    if step == 1:
        return False
    if upper is None or step is None:
        return type is not ir.INDEX
    assert isinstance(type, ir.IntegerType | ir.IndexType)
    span = 1 << type.width
    if op.unsigned:
        return upper % span + step % span > span
    return upper + step > span // 2


@_PATTERNS.on(scf.While)
def _while(op: scf.While, emitter: Emitter) -> bool:
    after, header, body, test = _split(op), op.before_block, op.after_block, op.condition_op
    _branch(emitter, test, cf.CondBr(test.condition, body, test.values, after, test.values))
    _branch(emitter, body.terminator, cf.Br(header, op.yielded, attributes=_loop_hints(op)))
    after.region.take_blocks(op.before, after).take_blocks(op.after, after)
    return _branch(emitter, op, cf.Br(header, op.inits))


@_PATTERNS.on(scf.If)
def _if(op: scf.If, emitter: Emitter) -> bool:
    after = _split(op)
    then, otherwise = (_inline(emitter, region, after) for region in op.regions)
    return _branch(emitter, op, cf.CondBr(op.condition, then, (), otherwise, ()))


@_PATTERNS.on(scf.IndexSwitch)
def _index_switch(op: scf.IndexSwitch, emitter: Emitter) -> bool:
    after = _split(op)
    cases: list[tuple[int, Block, Sequence[Value]]] = [
        (case, _inline(emitter, region, after), ()) for case, region in zip(op.cases, op.case_regions, strict=True)
    ]
    default = _inline(emitter, op.default_region, after)
    flag = cast("Value[ir.IntegerType]", emitter.emit(arith.IndexCast(op.selector, ir.I64)))
    return _branch(emitter, op, cf.Switch.build(flag, default, (), cases))


@_PATTERNS.on(scf.ExecuteRegion)
def _execute_region(op: scf.ExecuteRegion, emitter: Emitter) -> bool:
    return _branch(emitter, op, cf.Br(_inline(emitter, op.body, _split(op)), ()))


@_PATTERNS.on(memref.AllocaScope)
def _alloca_scope(op: memref.AllocaScope, emitter: Emitter) -> bool:
    """A scope is one block, so one with control flow has to go. LLVM's ops then free what it put on the stack."""
    if not any(isinstance(nested, _BRANCHING) for nested in op.walk()):
        return False
    if not any(op.walk(memref.Alloca)):
        return emitter.replace(op, emitter.inline_body(op.body.entry))
    from pyopt.lowering.llvm.functions.stack import inline_alloca_scope  # large, and seldom needed here

    return inline_alloca_scope(op, emitter)

"""Structured control flow becomes blocks and branches.

%r = scf.for %i = %a to %b step %s         cf.br ^header(%a, %init)
    iter_args(%x = %init) {              ^header(%i, %x):
  ...                                      cf.cond_br (%i < %b), ^body, ^after(%x)
  scf.yield %y                           ^body:
}                                          ...
                                           cf.br ^header(%i + %s, %y)
                                         ^after(%r):
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

from pyopt import ir, lazy
from pyopt.dialects import arith, cf, memref, scf
from pyopt.dialects.arith import constant_integer
from pyopt.ir import Block, Op, Region, Value
from pyopt.lowering.leftovers import run_first
from pyopt.rewrite import Patterns
from pyopt.rewrite.emit import compare, emit, insert, within
from pyopt.rewrite.emit.emitter import Emitter, lower
from pyopt.transforms.scf.parallel import serialize_loops

_PATTERNS = Patterns()
_BRANCHING = scf.For, scf.While, scf.If, scf.IndexSwitch, scf.ExecuteRegion


def convert_scf_to_cf(root: Op) -> None:
    serialize_loops(root)
    # Outer ops first, while their regions are one block; and last ones first, so that each split moves few ops.
    lower(root, _PATTERNS, reversed([op for op in root.walk(post_order=True) if op.regions]))


def _split(op: Op) -> Block:
    """Move what follows the op to a new block, whose arguments take the place of its results."""
    region = op.block.region
    holder = region.op
    if any(not field.many_blocks and region in field.members(holder) for field in holder.schema.regions):
        problem = f"cannot become branches within '{holder.name}', which may hold only one block"
        raise op.error(problem + run_first(holder))
    after = op.block.split_before(op.next)
    _redirect(op.results, after)
    return after


def _redirect(values: Sequence[Value], block: Block) -> None:
    """Gives the block an argument in place of each value."""
    for value in values:
        argument = block.add_argument(value.type, value.location)
        argument.name = value.name
        value.replace_uses(argument)


def _inline(region: Region, after: Block) -> Block:
    """Move a region to just before `after`, which it then yields to. Gives the block at which to enter it."""
    entry = region.first or after
    for block in region:
        if isinstance(end := block.terminator, scf.Yield):
            _branch(end, cf.Br(after, end.values))
    after.region.take_blocks(region, after)
    return entry


def _branch(end: Op, branch: Op) -> bool:
    """Put a branch in place of the last op of a block."""
    branch.location = end.location
    end.block.insert(branch)
    end.erase()
    return True


def _loop_hints(op: Op) -> dict[str, ir.Attribute]:
    """The attributes for LLVM, which looks for them on the branch that closes a loop."""
    return {key: value for key, value in op.attributes.items() if str(value).startswith("#llvm.")}


@_PATTERNS.on(scf.For)
def _for(op: scf.For, emitter: Emitter) -> bool:
    after, body, header = _split(op), op.body_block, Block()
    end, step = body.terminator, op.step
    _redirect(body.replace_arguments(()), header)
    after.region.take_blocks(op.body, after).insert(header, body)
    index, *carried = header.arguments
    with within(header):
        insert(cf.CondBr(compare("ult" if op.unsigned else "slt", index, op.upper), body, (), after, carried))
    with emitter.at(body, end):
        if _may_wrap(op):
            step = emit(arith.MinUI(step, op.upper - index))
        _branch(end, cf.Br(header, [index + step, *end.operands], attributes=_loop_hints(op)))
    return _branch(op, cf.Br(header, [op.lower, *op.inits]))


def _may_wrap(op: scf.For) -> bool:
    """Whether the induction variable may overflow at the last step, and so seem to fall short of `upper`.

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
    _branch(test, cf.CondBr(test.condition, body, test.values, after, test.values))
    _branch(body.terminator, cf.Br(header, op.yielded, attributes=_loop_hints(op)))
    after.region.take_blocks(op.before, after).take_blocks(op.after, after)
    return _branch(op, cf.Br(header, op.inits))


@_PATTERNS.on(scf.If)
def _if(op: scf.If, emitter: Emitter) -> bool:
    after = _split(op)
    then, otherwise = (_inline(region, after) for region in op.regions)
    return _branch(op, cf.CondBr(op.condition, then, (), otherwise, ()))


@_PATTERNS.on(scf.IndexSwitch)
def _index_switch(op: scf.IndexSwitch, emitter: Emitter) -> bool:
    after = _split(op)
    cases: list[tuple[int, Block, Sequence[Value]]] = [
        (case, _inline(region, after), ()) for case, region in zip(op.cases, op.case_regions, strict=True)
    ]
    default = _inline(op.default_region, after)
    flag = cast("Value[ir.IntegerType]", emit(arith.IndexCast(op.selector, ir.I64)))
    return _branch(op, cf.Switch.build(flag, default, (), cases))


@_PATTERNS.on(scf.ExecuteRegion)
def _execute_region(op: scf.ExecuteRegion, emitter: Emitter) -> bool:
    return _branch(op, cf.Br(_inline(op.body, _split(op)), ()))


@_PATTERNS.on(memref.AllocaScope)
def _alloca_scope(op: memref.AllocaScope, emitter: Emitter) -> bool:
    """A scope is one block, so one with control flow has to go. LLVM's ops then free what it put on the stack."""
    if not any(isinstance(nested, _BRANCHING) for nested in op.walk()):
        return False
    if not any(op.walk(memref.Alloca)):
        return emitter.replace(op, emitter.inline_body(op.body.entry))
    with lazy.importing():
        from pyopt.lowering.llvm.functions.stack import inline_alloca_scope  # large, and seldom needed here

    return inline_alloca_scope(op, emitter)

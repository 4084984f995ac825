"""Lowers `cf`."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects import cf, llvm
from pyopt.lowering.llvm.driver import LLVM_PATTERNS
from pyopt.lowering.llvm.rewriter import LLVMRewriter

_COUNTERPARTS: dict[type[ir.Op], type[ir.Op]] = {cf.Br: llvm.Br, cf.CondBr: llvm.CondBr, cf.Switch: llvm.Switch}


@LLVM_PATTERNS.on(*_COUNTERPARTS)
def _branch(op: ir.Branch, rewriter: LLVMRewriter) -> bool:
    changing = [block for block in op.successors if not all(map(llvm.is_compatible, block.argument_types))]
    for block in changing:
        for branch, _ in block.uses:
            if type(branch) not in _COUNTERPARTS:
                return rewriter.fail(f"its successor is also that of '{branch.name}', which needs the types it has")
            if not rewriter.require_types(branch.operand_types):
                return False
    for block in changing:
        rewriter.convert_block(block)
    operands, properties = rewriter.adapt(op).operands, dict(op.properties)
    if isinstance(op, cf.Switch) and (cases := op.case_values):
        properties["case_values"] = ir.DenseElementsAttr(ir.VectorType((len(op.cases),), operands[0].type), cases.data)
    return rewriter.replace(op, _COUNTERPARTS[type(op)].create(operands, (), properties, successors=op.successors))


def failing_branch(op: cf.Assert, rewriter: LLVMRewriter) -> LLVMRewriter | None:
    """An emitter in a new block that runs if the assertion fails; None if the region cannot have one."""
    region = op.block.region
    if region.has_one_block and not any(field.many_blocks for field in region.op.schema.regions):
        rewriter.fail(f"it needs a branch, which '{region.op.name}' cannot hold")
        return None
    if region.op.name == "gpu.launch":
        rewriter.fail("it needs to abort, which code in a 'gpu.launch' cannot")
        return None
    return rewriter.unless(rewriter.converted(op.condition))


@LLVM_PATTERNS.on(cf.Assert)
def _assert(op: cf.Assert, rewriter: LLVMRewriter) -> bool:
    if (failing := failing_branch(op, rewriter)) is None:
        return False
    # MLIR declares `puts` with no result, and C with one; a program may have declared it either way.
    puts = rewriter.symbol_table.get("puts")
    results = puts.signature.results if isinstance(puts, ir.FunctionLike) else ()
    failing.call("puts", [failing.string(op.message, "assert_msg")], *results[:1])
    failing.call("abort", [])
    failing.insert(llvm.Unreachable())
    return rewriter.erase(op)

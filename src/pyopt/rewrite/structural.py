"""Carries a type conversion through the ops that only pass values on: functions, calls, branches and loops.

func.func @f(%x: !zp.int<17>) -> !zp.int<17> {        func.func @f(%x: i32) -> i32 {
  %y = call @g(%x) : (!zp.int<17>) -> !zp.int<17>  =>   %y = call @g(%x) : (i32) -> i32
"""

from pyopt import ir
from pyopt.ir import Op, Region
from pyopt.rewrite.conversion import ConversionRewriter
from pyopt.rewrite.patterns import Patterns

STRUCTURAL_PATTERNS = Patterns()


@STRUCTURAL_PATTERNS.on(
    ir.FunctionLike, ir.CallLike, ir.Branch, ir.RegionBranch,
    "func.return", "func.constant", "arith.select", "affine.yield",
    "scf.yield", "scf.condition", "scf.reduce", "scf.reduce.return",
)  # fmt: skip
def retype(op: Op, rewriter: ConversionRewriter) -> bool:
    """The same op on the converted types. It suits any op whose meaning does not depend on them."""
    types = rewriter.types
    if types.is_legal(op):
        return False
    properties = {key: types(each) if isinstance(each, ir.Type) else each for key, each in op.properties.items()}
    operands, result_types = rewriter.adapt(op).operands, list(map(types, op.result_types))
    regions = [Region().take_blocks(region) for region in op.regions]
    new = op.create(operands, result_types, properties, op.attributes, regions, op.successors, op.location)
    for region in regions:
        for block in region:
            rewriter.convert_block(block)
    return rewriter.replace(op, rewriter.insert(new).results)

"""The folders and identities of `index`, which is 64 bits wide."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects import index
from pyopt.ir.registry import OP_CLASSES
from pyopt.rewrite import FOLDERS, MATERIALIZERS, Rules, constants, match, variables
from pyopt.transforms.canonical import CANONICAL_PATTERNS
from pyopt.transforms.canonical.common.numbers import (
    INTEGER_OPERATIONS,
    commutative_ops,
    constant_to_the_right,
    fold_comparison,
    folds_elementwise,
    is_reflexive,
)

for (_, _name), _function in INTEGER_OPERATIONS.items():
    folds_elementwise(OP_CLASSES[f"index.{_name}"], _function)
folds_elementwise(index.CastS, lambda a: a.signed)
folds_elementwise(index.CastU, lambda a: a.unsigned)
folds_elementwise(index.SizeOf, lambda: ir.INDEX.width)
FOLDERS.add(index.Cmp, fold_comparison)


@MATERIALIZERS.register(index.Binary, index.Cmp, index.SizeOf)
def _constant(value: ir.Attribute, type: ir.Type) -> ir.Op:
    return index.Constant(value) if type is ir.INDEX else index.BoolConstant(value)


add, sub, mul, cmp = map(match, [index.Add, index.Sub, index.Mul, index.Cmp])
x, p = variables("x p")
a, b = constants("a b")

CANONICAL_PATTERNS.extend(
    Rules(
        index_add_zero=add(x, 0) >> x,
        index_add_constants=add(add(x, a), b) >> add(x, lambda a, b: a + b),
        index_subtract_zero=sub(x, 0) >> x,
        index_subtract_self=sub(x, x) >> 0,
        index_multiply_zero=mul(x, 0) >> 0,
        index_multiply_one=mul(x, 1) >> x,
        index_multiply_constants=mul(mul(x, a), b) >> mul(x, lambda a, b: a * b),
        index_compare_self=cmp(p, x, x) >> (lambda p: is_reflexive(p)),
    )
)
CANONICAL_PATTERNS.on(*commutative_ops("index"))(constant_to_the_right)

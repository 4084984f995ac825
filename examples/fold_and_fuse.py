"""Three rules that fold 3 * 4 + 5 and fuse a multiply and an add, with a trace of every try.

python examples/fold_and_fuse.py
"""

import logging
import sys

import pyopt
from pyopt.dialects import arith, math
from pyopt.rewrite import Rules, apply_greedily, constants, match, variables

addi, muli, addf, mulf, fma = map(match, [arith.AddI, arith.MulI, arith.AddF, arith.MulF, math.Fma])
x, y, z = variables("x y z")
a, b = constants("a b")

RULES = Rules(
    fold_product=muli(a, b) >> (lambda a, b: a * b),
    fold_sum=addi(a, b) >> (lambda a, b: a + b),
    fuse=addf(mulf(x, y).once(), z) >> fma(x, y, z),  # addf is commutative, so z + x * y matches too
)

module = pyopt.parse("""
func.func @main(%x: f32, %y: f32, %z: f32) -> (i32, f32) {
  %three = arith.constant 3 : i32
  %four = arith.constant 4 : i32
  %five = arith.constant 5 : i32
  %twelve = arith.muli %three, %four : i32
  %seventeen = arith.addi %twelve, %five : i32
  %product = arith.mulf %x, %y : f32
  %sum = arith.addf %z, %product : f32
  return %seventeen, %sum : i32, f32
}
""")

logging.basicConfig(stream=sys.stdout, format="%(message)s")
logging.getLogger("pyopt.greedy-rewriter").setLevel(logging.DEBUG)

apply_greedily(module, RULES, fold=False)  # with `fold` on, the built-in folders would get there first
print(module)

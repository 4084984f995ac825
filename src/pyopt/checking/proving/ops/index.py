"""`index`."""

from pyopt import ir
from pyopt.checking.proving.executor import means
from pyopt.checking.proving.ops.arith import constant_of, define_elementwise
from pyopt.dialects import index

define_elementwise("index")
means(index.Constant, index.BoolConstant)(constant_of)
means(index.SizeOf)(lambda ex, op: ex.terms.constant(ir.INDEX.width))

"""`math`."""

from pyopt.checking.proving.ops.arith import define_elementwise

define_elementwise("math")

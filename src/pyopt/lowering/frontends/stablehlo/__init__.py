"""The lowerings of `stablehlo`."""

from pyopt.lowering.frontends.stablehlo import control, elementwise, matrices, products, random, reductions, shapes  # noqa: F401

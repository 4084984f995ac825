"""The `stablehlo` dialect, from its specification."""

from pyopt.interpreter.ops.stablehlo import control, elementwise, products, reductions, shapes  # noqa: F401

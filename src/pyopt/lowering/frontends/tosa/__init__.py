"""The lowerings of `tosa`."""

from pyopt.lowering.frontends.tosa import elementwise, reductions, shapes  # noqa: F401

"""For the tests of passes: random programs for Hypothesis. `pyopt.testing.goldens` is a pytest plugin."""

from pyopt.testing.strategies import tensor_programs

__all__ = ["tensor_programs"]

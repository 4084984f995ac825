"""Run-time verification: asserts, before an op runs, what the op takes on trust and the interpreter would check.

    %x = memref.load %m[%i] : memref<?xf32>          %n = memref.dim %m, %c0 : memref<?xf32>
                                                     %ok = arith.cmpi ult, %i, %n : index
                                                     cf.assert %ok, "... out of bounds: index ? in dimension 0 ..."
                                                     %x = memref.load %m[%i] : memref<?xf32>

A rule states its op's preconditions as linear inequalities. Those that `ValueBounds` proves cost nothing.
"""

from pyopt.lowering.runtime_checks.checker import MakeAssertion
from pyopt.lowering.runtime_checks.driver import admits_checks, generate_runtime_verification, plain_assertion
from pyopt.lowering.runtime_checks.faults import Fault

__all__ = ["Fault", "MakeAssertion", "admits_checks", "generate_runtime_verification", "plain_assertion"]

"""Every built-in op has each part that applies to it, or a stated reason not to."""

from importlib import import_module

from pyopt import ir
from pyopt.bufferize import MODELS
from pyopt.dialects import NAMES as BUILTIN_DIALECTS
from pyopt.interpreter import EVALUATORS
from pyopt.ir.registry import dialect_of
from pyopt.ir.traits import Terminator
from pyopt.lowering.llvm import LLVM_PATTERNS


def lacking(has_part, dialects):
    return {op.name for op in ir.all_op_classes() if dialect_of(op.name) in dialects and not has_part(op)}


def test_every_op_can_be_run():
    def runs(op):
        return EVALUATORS.get(op) or Terminator in op.traits or issubclass(op, ir.Symbol)

    run_by_their_parent = {"tensor.parallel_insert_slice"}
    assert lacking(runs, BUILTIN_DIALECTS) == run_by_their_parent


def test_every_op_on_tensors_has_a_bufferization_model():
    take_no_tensor = {"bufferization.clone", "bufferization.dealloc", "cf.assert", "scf.forall.in_parallel"}
    take_no_tensor |= {"linalg.index", "linalg.yield", "tensor.yield"}
    refused_on_tensors = {"func.call_indirect"}
    become_sequential = {"scf.parallel", "scf.reduce", "scf.reduce.return"}
    dialects = ["bufferization", "cf", "func", "linalg", "scf", "tensor"]
    assert lacking(MODELS.get, dialects) <= take_no_tensor | refused_on_tensors | become_sequential


def test_every_op_of_the_lowest_dialects_reaches_llvm():
    dialects = ["arith", "cf", "func", "index", "math", "memref", "ub", "vector"]
    for dialect in dialects:
        import_module(f"pyopt.lowering.llvm.{dialect}")
    lowered_with_their_parent = {"memref.alloca_scope.return", "vector.yield"}
    assert lacking(LLVM_PATTERNS.matching, dialects) == lowered_with_their_parent

"""Binds weights: what depends only on them is computed once, by the interpreter."""

from __future__ import annotations

import sys
from collections.abc import Collection, Mapping
from typing import cast

import numpy as np

from pyopt import ir
from pyopt.analysis.constancy import CONSTANT
from pyopt.backends.native.call_memory import aligned_copy
from pyopt.dialects import arith, builtin, func
from pyopt.interpreter import execute
from pyopt.interpreter.engine.harness import Harness
from pyopt.interpreter.values.constants import constant
from pyopt.ir.graph.symbols import symbol_scope
from pyopt.lowering.cpu.tensors.batch_norms import LinalgFoldBatchNorms
from pyopt.lowering.cpu.tensors.online_softmax import LinalgOnlineSoftmax
from pyopt.lowering.cpu.tensors.packing import LinalgPackFactors
from pyopt.lowering.cpu.tensors.sums import LinalgWidenSums
from pyopt.manager import PassManager
from pyopt.memory.tensors.rearrangements import FoldRearrangements
from pyopt.rewrite.signatures import append_arguments
from pyopt.runtime.calling import entry_function
from pyopt.runtime.numbers import Array
from pyopt.transforms.canonicalize import Canonicalize
from pyopt.transforms.constant_work import split_off_constant_work

_WEIGHT_TYPES = ir.F32, ir.F64, ir.F16, ir.BF16, ir.I8, ir.I32
_SMALLEST_WEIGHT = 1 << 12
"""In bytes. A smaller constant stays in the IR."""


def lift_constants(function: func.Func) -> dict[int, Array]:
    """Makes arguments of the large constants that structured ops may compute with."""
    ops = [op for op in function.body.entry if isinstance(op, arith.Constant) and _is_weight(op)]
    arguments, lifted = append_arguments(function, [op.result.type for op in ops], [{} for _ in ops]), {}
    for op, argument in zip(ops, arguments, strict=True):
        lifted[argument.index] = constant(op.value)
        op.replace_with([argument])
    return lifted


def _is_weight(op: arith.Constant) -> bool:
    holder = op.value.resource if isinstance(op.value, ir.DenseResourceAttr) else op.value
    is_large = len(getattr(holder, "data", None) or b"") >= _SMALLEST_WEIGHT
    return is_large and isinstance(op.result.type, ir.TensorType) and op.result.type.element in _WEIGHT_TYPES


def bind(function: func.Func, bound: Mapping[int, Array], tunes: bool) -> tuple[func.Func, list[Array]]:
    """Runs all that depends only on the bound arguments. Gives the rest, and what that takes after the other arguments.

    If it `tunes`, the weights are laid out for the kernels of this machine.
    """
    _mark_constants(function, bound)
    if not tunes:
        return function, _run_constant_work(function, bound)
    module, folding = symbol_scope(function), LinalgFoldBatchNorms()
    PassManager([Canonicalize(), FoldRearrangements(), LinalgWidenSums(), LinalgOnlineSoftmax()]).run(module)
    unfolded = module.clone()
    PassManager([folding, LinalgPackFactors(), FoldRearrangements()]).run(module)
    arrays = _run_constant_work(function, bound)
    if not folding.statistics["scales"] or all(np.isfinite(each).all() for each in arrays if each.dtype.kind == "f"):
        return function, arrays
    # A scale may be infinite, and then the products of the weights would add up to NaN.
    PassManager([LinalgPackFactors(), FoldRearrangements()]).run(unfolded)
    function = cast(func.Func, entry_function(unfolded, function.sym_name))
    return function, _run_constant_work(function, bound)


def _run_constant_work(function: func.Func, bound: Mapping[int, Array]) -> list[Array]:
    once = split_off_constant_work(function)
    _mark_constants(function, ())
    (holder := builtin.Module()).contents.insert(once)
    harness = Harness()  # a result may have undefined elements, which the rest never reads
    results = execute(holder, list(bound.values()), entry=once.sym_name, max_steps=sys.maxsize, harness=harness).results
    harness.seen.clear()
    return [aligned_copy(results.pop(0)) for _ in once.signature.results]


def _mark_constants(function: func.Func, positions: Collection[int]) -> None:
    attributes = [dict(each) for each in function.argument_attributes()]
    for at, each in enumerate(attributes):
        each.pop(CONSTANT, None)
        if at in positions:
            each[CONSTANT] = ir.UNIT
    function.set_argument_attributes(attributes)

"""Fits a function to how it will be called: with some arguments bound once, and some given up by the caller."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeGuard

from pyopt import ir
from pyopt.analysis.constancy import CONSTANT as CONSTANT
from pyopt.analysis.symbol_uses import referenced_symbols
from pyopt.backends.native.artifact import BuildRequest
from pyopt.backends.native.call_memory import aligned_copy
from pyopt.backends.specialization.binding import bind, lift_constants
from pyopt.backends.specialization.donation import update_in_place
from pyopt.dialects import arith as arith
from pyopt.dialects import bufferization as bufferization
from pyopt.dialects import builtin as builtin
from pyopt.dialects import func
from pyopt.interpreter import execute as execute
from pyopt.interpreter.values.constants import constant as constant
from pyopt.ir import Value as Value
from pyopt.ir.diagnostics import counted
from pyopt.ir.graph.symbols import symbol_scope
from pyopt.lowering.leftovers import has_tensor
from pyopt.manager import PassManager as PassManager
from pyopt.passes.pipelines.bufferize import lower_front_ends
from pyopt.rewrite.signatures import append_arguments as append_arguments
from pyopt.rewrite.signatures import drop_results as drop_results
from pyopt.runtime.calling import convert, entry_function, signature_of
from pyopt.runtime.numbers import Array
from pyopt.transforms.constant_work import split_off_constant_work as split_off_constant_work


def specialize(
    module: ir.Op,
    entry: str | None,
    signature: ir.FunctionType | None,
    constants: Mapping[int, Any],
    donate: Sequence[int],
    tunes: bool,
) -> BuildRequest:
    """Works on a copy. If it `tunes`, the weights are laid out for the kernels of this machine."""
    source = entry_function(module, entry)
    signature = signature_of(source, signature)
    _check_positions(source, signature, [*constants, *donate])
    ir.verify(module)
    lower_front_ends(module := module.clone())  # the checks are made for what those become
    function = entry_function(module, source.sym_name)
    bound = {at: _converted(source, at, constants[at], signature.inputs[at]) for at in sorted(constants)}
    free = [at for at in range(len(signature.inputs)) if at not in bound]
    seen, given_up = signature.replace(inputs=[signature.inputs[at] for at in free]), [free.index(at) for at in donate]
    if not _may_change(function, signature):
        copies = {at: aligned_copy(array) for at, array in bound.items()}
        return BuildRequest(function, seen, signature, copies, given_up, {})
    function.attributes.pop(func.SIGNATURE, None)
    if bound := bound | (lift_constants(function) if tunes else {}):
        function, arrays = bind(function, bound, tunes)
        bound = dict(enumerate(arrays, len(free)))
    returned = update_in_place(function, given_up)
    return BuildRequest(function, seen, function.signature, bound, given_up, returned)


def _check_positions(function: ir.FunctionLike, signature: ir.FunctionType, positions: Sequence[object]) -> None:
    for at in positions:
        if not isinstance(at, int) or not 0 <= at < len(signature.inputs):
            problem = f"takes {counted(len(signature.inputs), 'argument')}, so it has none at the position {at!r}"
            raise ir.Error(f"@{function.sym_name} {problem}", function.location)
        if positions.count(at) > 1:
            raise ir.Error(f"argument {at} of @{function.sym_name} is bound or donated twice", function.location)


def _converted(function: ir.FunctionLike, position: int, value: Any, type: ir.Type) -> Array:
    try:
        return convert(value, type)
    except ir.Error as error:
        message = f"argument {position} of @{function.sym_name} has the type {type}, but {error.message}"
        raise ir.Error(message, function.location) from None


def _may_change(function: ir.FunctionLike, signature: ir.FunctionType) -> TypeGuard[func.Func]:
    """Whether the function is on tensors, and nothing but the engine calls it."""
    if not isinstance(function, func.Func) or function.signature is not signature or function.body.entry.next:
        return False
    symbols = ir.SymbolTables()
    is_used = any(function in referenced_symbols(op, symbols) for op in symbol_scope(function).walk())
    return has_tensor(signature.inputs + signature.results) and not is_used

"""Builds IR at an insertion point, which `with builder:` sets: formulas on values, and loops as `with` statements."""

from typing import TYPE_CHECKING

from pyopt import lazy
from pyopt.rewrite.emit.arithmetic import (
    all_of,
    as_value,
    as_values,
    ceil_quotient,
    compare,
    constant,
    delinearize,
    dense_strides,
    divides,
    emit,
    insert,
    known,
    maximum,
    minimum,
    product,
    quotient,
    remainder,
    select,
    size_of,
    tile_size,
)
from pyopt.rewrite.emit.control import (
    alloca_scope,
    choose,
    current_rewriter,
    for_loop,
    if_else,
    if_then,
    induction_value,
    loops,
    loops_carrying,
    new_parallel_loop,
    parallel_loops,
    ranges_of,
    trip_count,
    while_loop,
    within,
)
from pyopt.rewrite.emit.emitter import Emitter, lower
from pyopt.rewrite.emit.nests import Range, for_nest
from pyopt.rewrite.emit.programs import Function, function, module

__all__ = [
    "Emitter", "Function", "Range", "all_of", "alloca_scope", "as_value", "as_values", "ceil_quotient", "choose",
    "compare", "constant", "current_rewriter", "delinearize", "dense_strides", "dims", "divides", "elementwise", "emit",
    "empty", "filled", "for_loop", "for_nest", "function", "generate", "generic", "if_else", "if_then",
    "induction_value", "insert", "known", "loops", "loops_carrying", "lower", "maximum", "minimum", "module",
    "new_parallel_loop", "parallel_loops", "product", "quotient", "ranges_of", "remainder", "reshape", "select",
    "size_of", "slice_of", "tile_size", "transpose", "trip_count", "while_loop", "with_element", "with_slice", "within",
]  # fmt: skip

if TYPE_CHECKING:
    from pyopt.rewrite.emit.structured import dims, elementwise, generate, generic
    from pyopt.rewrite.emit.tensors import empty, filled, reshape, slice_of, transpose, with_element, with_slice
else:
    # These need the linalg dialect.
    _HOMES = {
        ".structured": "dims elementwise generate generic",
        ".tensors": "empty filled reshape slice_of transpose with_element with_slice",
    }
    __getattr__, __dir__ = lazy.exports(__name__, _HOMES)

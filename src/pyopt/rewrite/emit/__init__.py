"""Builds IR at an insertion point, which `with builder:` sets: formulas on values, and loops as `with` statements."""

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
    current_rewriter,
    if_else,
    if_then,
    induction_value,
    loops,
    loops_carrying,
    new_parallel_loop,
    parallel_loops,
    ranges_of,
    trip_count,
    within,
)
from pyopt.rewrite.emit.emitter import Emitter, lower
from pyopt.rewrite.emit.nests import Range, for_nest

__all__ = [
    "Emitter", "Range", "all_of", "alloca_scope", "as_value", "as_values", "ceil_quotient", "compare", "constant",
    "current_rewriter", "delinearize", "dense_strides", "divides", "emit", "for_nest", "if_else", "if_then",
    "induction_value", "insert", "known", "loops", "loops_carrying", "lower", "maximum", "minimum", "new_parallel_loop",
    "parallel_loops", "product", "quotient", "ranges_of", "remainder", "select", "size_of", "tile_size", "trip_count",
    "within",
]  # fmt: skip

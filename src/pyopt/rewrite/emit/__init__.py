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
    if_else,
    if_then,
    loops,
    loops_carrying,
    new_parallel_loop,
    parallel_loops,
    within,
)
from pyopt.rewrite.emit.emitter import Emitter, lower
from pyopt.rewrite.emit.nests import Range, for_nest

__all__ = [
    "Emitter", "Range", "all_of", "alloca_scope", "as_value", "as_values", "ceil_quotient", "compare", "constant",
    "delinearize", "dense_strides", "divides", "emit", "for_nest", "if_else", "if_then", "insert", "known", "loops",
    "loops_carrying", "lower", "maximum", "minimum", "new_parallel_loop", "parallel_loops", "product", "quotient",
    "remainder", "select", "size_of", "tile_size", "within",
]  # fmt: skip

"""The `affine` dialect: loops, conditions and memory accesses whose indices are affine expressions.

Each `build` makes the op's blocks, with their arguments and nothing in them: the caller adds the terminators.
"""

from pyopt.dialects.affine.indices import Apply, DelinearizeIndex, LinearizeIndex, MapOp, Max, Min
from pyopt.dialects.affine.loops import For, If, Parallel, Yield
from pyopt.dialects.affine.maps import AppliedMap
from pyopt.dialects.affine.memory import Access, DmaStart, DmaWait, Load, Prefetch, Store, VectorLoad, VectorStore
from pyopt.dialects.affine.validity import is_valid_dim, is_valid_symbol

__all__ = [
    "Access", "AppliedMap", "Apply", "DelinearizeIndex", "DmaStart", "DmaWait", "For", "If", "LinearizeIndex", "Load",
    "MapOp", "Max", "Min", "Parallel", "Prefetch", "Store", "VectorLoad", "VectorStore", "Yield", "is_valid_dim",
    "is_valid_symbol",
]  # fmt: skip

"""The lowerings of `vector` above the LLVM dialect: to simpler vector ops, and to loops."""

from pyopt.lowering.vector.masks import MASK_PATTERNS, lower_masks
from pyopt.lowering.vector.products import PRODUCT_PATTERNS
from pyopt.lowering.vector.reductions import REDUCTION_PATTERNS, lower_multi_reductions
from pyopt.lowering.vector.transfers import lower_transfers

__all__ = [
    "MASK_PATTERNS",
    "PRODUCT_PATTERNS",
    "REDUCTION_PATTERNS",
    "lower_masks",
    "lower_multi_reductions",
    "lower_transfers",
]

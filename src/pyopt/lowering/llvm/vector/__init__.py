"""Lowers `vector`. Importing a module adds its patterns. Masks, products and n-D reductions go through simpler ops."""

from pyopt.lowering.llvm.driver import LLVM_PATTERNS
from pyopt.lowering.llvm.vector import arithmetic, elements, memory, output, shuffles
from pyopt.lowering.vector.irregular import IRREGULAR_PATTERNS
from pyopt.lowering.vector.masks import MASK_PATTERNS
from pyopt.lowering.vector.products import PRODUCT_PATTERNS
from pyopt.lowering.vector.reductions import REDUCTION_PATTERNS

__all__ = ["arithmetic", "elements", "memory", "output", "shuffles"]

LLVM_PATTERNS.extend(IRREGULAR_PATTERNS + MASK_PATTERNS + PRODUCT_PATTERNS + REDUCTION_PATTERNS)

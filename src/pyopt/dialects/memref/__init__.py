"""The `memref` dialect: buffers, views of them, and access to their elements."""

from pyopt.dialects.memref.access import ATOMIC_KIND, AtomicRMW, Copy, DmaStart, DmaWait, Load, Prefetch, Store
from pyopt.dialects.memref.layouts import (
    can_cast,
    collapsed_type,
    expanded_type,
    is_contiguous,
    is_surely_collapsible,
    strided_layout,
    subview_type,
    transposed_type,
)
from pyopt.dialects.memref.storage import (
    Alloc,
    Alloca,
    AllocaScope,
    AllocaScopeReturn,
    AllocLike,
    Dealloc,
    GetGlobal,
    Global,
    Realloc,
)
from pyopt.dialects.memref.views import (
    AssumeAlignment,
    Cast,
    CollapseShape,
    Dim,
    ExpandShape,
    ExtractAlignedPointerAsIndex,
    ExtractStridedMetadata,
    MemorySpaceCast,
    Rank,
    ReinterpretCast,
    Reshape,
    SubView,
    Transpose,
    View,
)

__all__ = [
    "ATOMIC_KIND", "Alloc", "AllocLike", "Alloca", "AllocaScope", "AllocaScopeReturn", "AssumeAlignment", "AtomicRMW",
    "Cast", "CollapseShape", "Copy", "Dealloc", "Dim", "DmaStart", "DmaWait", "ExpandShape",
    "ExtractAlignedPointerAsIndex", "ExtractStridedMetadata", "GetGlobal", "Global", "Load", "MemorySpaceCast",
    "Prefetch", "Rank", "Realloc", "ReinterpretCast", "Reshape", "Store", "SubView", "Transpose", "View", "can_cast",
    "collapsed_type", "expanded_type", "is_contiguous", "is_surely_collapsible", "strided_layout", "subview_type",
    "transposed_type",
]  # fmt: skip

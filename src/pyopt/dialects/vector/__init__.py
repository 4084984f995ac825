"""The `vector` dialect: n-dimensional vectors of fixed size."""

from pyopt.dialects.vector.arithmetic import FMA, Contract, MultiReduction, OuterProduct, Reduction, Scan
from pyopt.dialects.vector.elements import (
    POISON_INDEX,
    Deinterleave,
    Extract,
    ExtractStridedSlice,
    FromElements,
    Insert,
    InsertStridedSlice,
    Interleave,
    Shuffle,
    Step,
    ToElements,
)
from pyopt.dialects.vector.irregular import IRREGULAR, CompressStore, ExpandLoad, Gather, Irregular, Scatter
from pyopt.dialects.vector.masks import ConstantMask, CreateMask, Mask, Maskable, Yield
from pyopt.dialects.vector.memory import Load, MaskedLoad, MaskedStore, Store, TypeCast
from pyopt.dialects.vector.output import Print
from pyopt.dialects.vector.shapes import Bitcast, Broadcast, ShapeCast, Transpose
from pyopt.dialects.vector.transfers import Transfer, TransferRead, TransferWrite

__all__ = [
    "FMA",
    "IRREGULAR",
    "POISON_INDEX",
    "Bitcast",
    "Broadcast",
    "CompressStore",
    "ConstantMask",
    "Contract",
    "CreateMask",
    "Deinterleave",
    "ExpandLoad",
    "Extract",
    "ExtractStridedSlice",
    "FromElements",
    "Gather",
    "Insert",
    "InsertStridedSlice",
    "Interleave",
    "Irregular",
    "Load",
    "Mask",
    "Maskable",
    "MaskedLoad",
    "MaskedStore",
    "MultiReduction",
    "OuterProduct",
    "Print",
    "Reduction",
    "Scan",
    "Scatter",
    "ShapeCast",
    "Shuffle",
    "Step",
    "Store",
    "ToElements",
    "Transfer",
    "TransferRead",
    "TransferWrite",
    "Transpose",
    "TypeCast",
    "Yield",
]  # fmt: skip

"""Transforms of structured ops, on tensors and on memrefs.

Each takes an op and returns the ops that it made, or raises a `TransformError` and leaves the IR as it was.
"""

from typing import TYPE_CHECKING

from pyopt import lazy

__all__ = [
    "TILING",
    "Allocation",
    "Box",
    "TilingInterface",
    "TransformError",
    "bufferize_to_allocation",
    "fuse",
    "im2col",
    "interchange",
    "pack",
    "pad",
    "peel",
    "promote",
    "specialize",
    "split",
    "split_reduction",
    "tile",
    "tile_reduction",
    "tile_reduction_to_forall",
    "tile_to_forall",
    "to_destination_style",
    "transpose_packed",
    "vectorize",
    "vectorize_masked",
]

if TYPE_CHECKING:
    from pyopt.transforms.linalg.common.errors import TransformError
    from pyopt.transforms.linalg.forms.convolutions import im2col
    from pyopt.transforms.linalg.forms.destinations import Allocation, bufferize_to_allocation, to_destination_style
    from pyopt.transforms.linalg.forms.specialization import specialize
    from pyopt.transforms.linalg.fusion import fuse
    from pyopt.transforms.linalg.interchanging import interchange
    from pyopt.transforms.linalg.interface import TILING, Box, TilingInterface
    from pyopt.transforms.linalg.packing import pack, transpose_packed
    from pyopt.transforms.linalg.padding import pad
    from pyopt.transforms.linalg.promotion import promote
    from pyopt.transforms.linalg.reductions import split_reduction, tile_reduction, tile_reduction_to_forall
    from pyopt.transforms.linalg.tiling import split, tile, tile_to_forall
    from pyopt.transforms.linalg.vectorization.masked import vectorize_masked
    from pyopt.transforms.linalg.vectorization.tiles import vectorize
    from pyopt.transforms.scf.peeling import peel
else:
    # Each name is imported on first use, since most passes need only one module of this package.
    _HOMES = {
        "TILING": "linalg.interface",
        "Box": "linalg.interface",
        "TilingInterface": "linalg.interface",
        "TransformError": "linalg.common.errors",
        "fuse": "linalg.fusion",
        "interchange": "linalg.interchanging",
        "pack": "linalg.packing",
        "pad": "linalg.padding",
        "peel": "scf.peeling",
        "promote": "linalg.promotion",
        "tile": "linalg.tiling",
        "tile_to_forall": "linalg.tiling",
        "vectorize": "linalg.vectorization.tiles",
        "Allocation": "linalg.forms.destinations",
        "bufferize_to_allocation": "linalg.forms.destinations",
        "to_destination_style": "linalg.forms.destinations",
        "im2col": "linalg.forms.convolutions",
        "split": "linalg.tiling",
        "split_reduction": "linalg.reductions",
        "tile_reduction": "linalg.reductions",
        "tile_reduction_to_forall": "linalg.reductions",
        "specialize": "linalg.forms.specialization",
        "vectorize_masked": "linalg.vectorization.masked",
        "transpose_packed": "linalg.packing",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
        return getattr(lazy.load(f"pyopt.transforms.{_HOMES[name]}"), name)

"""Transforms of structured ops, on tensors and on memrefs.

Each takes an op and returns the ops that it made, or raises a `TransformError` and leaves the IR as it was.
"""

from typing import TYPE_CHECKING

from pyopt import lazy

__all__ = [
    "TILING",
    "AllocationOptions",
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
    from pyopt.transforms.base import TransformError
    from pyopt.transforms.linalg.forms.convolutions import im2col
    from pyopt.transforms.linalg.forms.destinations import (
        AllocationOptions,
        bufferize_to_allocation,
        to_destination_style,
    )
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
    # Most passes need only one module of this package.
    _HOMES = {
        "..base": "TransformError",
        ".forms.convolutions": "im2col",
        ".forms.destinations": "AllocationOptions bufferize_to_allocation to_destination_style",
        ".forms.specialization": "specialize",
        ".fusion": "fuse",
        ".interchanging": "interchange",
        ".interface": "TILING Box TilingInterface",
        ".packing": "pack transpose_packed",
        ".padding": "pad",
        ".promotion": "promote",
        ".reductions": "split_reduction tile_reduction tile_reduction_to_forall",
        ".tiling": "split tile tile_to_forall",
        ".vectorization.masked": "vectorize_masked",
        ".vectorization.tiles": "vectorize",
        "..scf.peeling": "peel",
    }
    __getattr__, __dir__ = lazy.exports(__name__, _HOMES)

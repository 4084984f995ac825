"""Transforms of structured ops, on tensors and on memrefs.

Each takes an op and returns the ops that it made, or raises a `TransformError` and leaves the IR as it was.
"""

from typing import TYPE_CHECKING

from pyopt import lazy

__all__ = [
    "TILING", "Box", "TilingInterface", "TransformError", "fuse", "interchange", "pack", "pad", "peel", "promote",
    "tile", "tile_to_forall", "vectorize",
]  # fmt: skip

if TYPE_CHECKING:
    from pyopt.transforms.linalg.errors import TransformError
    from pyopt.transforms.linalg.fusion import fuse
    from pyopt.transforms.linalg.interchanging import interchange
    from pyopt.transforms.linalg.interface import TILING, Box, TilingInterface
    from pyopt.transforms.linalg.packing import pack
    from pyopt.transforms.linalg.padding import pad
    from pyopt.transforms.linalg.promotion import promote
    from pyopt.transforms.linalg.tiling import tile, tile_to_forall
    from pyopt.transforms.linalg.vectorization import vectorize
    from pyopt.transforms.scf.peeling import peel
else:
    # Each name is imported on first use, since most passes need only one module of this package.
    _HOMES = {
        "TILING": "linalg.interface",
        "Box": "linalg.interface",
        "TilingInterface": "linalg.interface",
        "TransformError": "linalg.errors",
        "fuse": "linalg.fusion",
        "interchange": "linalg.interchanging",
        "pack": "linalg.packing",
        "pad": "linalg.padding",
        "peel": "scf.peeling",
        "promote": "linalg.promotion",
        "tile": "linalg.tiling",
        "tile_to_forall": "linalg.tiling",
        "vectorize": "linalg.vectorization",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
        return getattr(lazy.load(f"pyopt.transforms.{_HOMES[name]}"), name)

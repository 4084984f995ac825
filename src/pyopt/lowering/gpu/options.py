"""The options that the GPU passes and their pipeline share."""

from __future__ import annotations

from typing import Literal

from pyopt import ir
from pyopt.manager import Pass, option


def require_positive(step: Pass, *fields: str) -> None:
    for field in fields:
        value = getattr(step, field)
        if min(value if isinstance(value, tuple) else [value], default=1) < 1:
            raise ir.Error(f"the option '{step.options[field].name}' of '{step.name}' must be positive")


class Trusting(Pass):
    assume_disjoint: bool = option(
        default=False, help="Promise that no argument of a function overlaps itself, another, or a global."
    )


class Launching(Pass):
    block_size: int = option(default=256, help="Threads in a block, where no mapping says.")
    grid_stride: bool = option(default=False, help="Bound the grid and loop over the rest, in place of a guard.")
    max_blocks: int = option(default=1024, help="With grid-stride, the most blocks along an axis.")


class ForChip(Pass):
    chip: str | None = option(default=None, help="By default sm_90 or gfx942.")


class Contracting(ForChip):
    target: Literal["nvptx", "amdgpu"] = option(default="nvptx", help="The vendor's instruction set.")
    pad: bool = option(default=True, help="Pad a matrix product with zeros to fit the matrix instruction.")
    double_buffer: bool = option(default=False, help="Load a product's next tiles while the current ones are used.")
    remarks: bool = option(default=True, help="Say which route each matrix product takes, and why.")

"""The steps that vectorize."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from pyopt import ir
from pyopt.dialects import linalg, memref, tensor, transform
from pyopt.ir.traits import Isolated
from pyopt.rewrite import apply_greedily
from pyopt.schedules.state import Payloads
from pyopt.schedules.targets import PayloadOp, for_each
from pyopt.transforms.licm import hoist_from
from pyopt.transforms.linalg import TransformError, vectorize_masked
from pyopt.transforms.linalg.forms.decomposition import decompose_pad, uniform_border
from pyopt.transforms.linalg.vectorization.subsets import room_in_fill, vectorize_mover
from pyopt.transforms.linalg.vectorization.windows import has_window, vectorize_window
from pyopt.transforms.tensor.subsets import TRANSFER_PATTERNS
from pyopt.transforms.vector.contracts import CONTRACT_PATTERNS, SINKING_PATTERNS
from pyopt.transforms.vector.transfers import PERMUTATION_PATTERNS


@for_each(transform.Vectorize)
def _vectorize(step: transform.Vectorize, target: PayloadOp) -> Payloads:
    _vectorize_op(target, target.numbers(step.vector_sizes))
    return []


def _vectorize_op(target: PayloadOp, sizes: Sequence[int], flatten: bool = False) -> None:
    if not isinstance(op := target.op, linalg.Structured):
        vectorize_mover(op, sizes)
    elif has_window(op):
        target.apply(vectorize_window, sizes, flatten=flatten)
    else:
        target.apply(vectorize_masked, sizes)


@for_each(transform.VectorizeChildren)
def _vectorize_children(step: transform.VectorizeChildren, target: PayloadOp) -> Payloads:
    """It takes the ops of static shape. Their vectors then become contractions and plain transfers where they can."""
    if Isolated not in (root := target.op).traits:
        raise step.error(f"needs a target that is isolated from above, such as a function, not '{root.name}'")
    if step.vectorize_padding:
        for pad_op in root.walk(tensor.Pad):
            hoist_from(pad_op)
            *body, _ = pad_op.body.entry
            if all(each.speculatability() is ir.Speculatability.ALWAYS for op in body for each in op.walk()):
                decompose_pad(pad_op, uniform_border(pad_op))
    for insertion in filter(room_in_fill, list(root.walk(tensor.InsertSlice))):  # while the fills are still there
        with suppress(TransformError):
            vectorize_mover(insertion)
    for op in root.walk(post_order=True):
        is_static = None not in op.loop_ranges if isinstance(op, linalg.Structured) else _moves_static_shape(op)
        if is_static and (step.vectorize_nd_extract or not any(it.indices[1:] for it in op.walk(tensor.Extract))):
            with suppress(TransformError):
                _vectorize_op(target._replace(op=op), (), step.flatten_1d_depthwise_conv)
    patterns = SINKING_PATTERNS + TRANSFER_PATTERNS
    patterns += () if step.disable_multi_reduction_to_contract_patterns else CONTRACT_PATTERNS
    patterns += () if step.disable_transfer_permutation_map_lowering_patterns else PERMUTATION_PATTERNS
    apply_greedily(root, patterns)
    return [[root]]


def _moves_static_shape(op: Any) -> bool:
    is_mover = isinstance(op, tensor.InsertSlice | linalg.Pack | linalg.Unpack | memref.Copy)
    return is_mover and all(
        isinstance(it, ir.ShapedType) and not it.dynamic_dims
        for it in op.operand_types[: 1 if op.name == "tensor.insert_slice" else 2]
    )

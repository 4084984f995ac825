"""A functional graph of ATen ops, through torch-mlir, to IR on tensors; and tensors as arrays, with no copy."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import compress
from operator import not_
from typing import Any

import ml_dtypes
import numpy as np
import torch
from torch_mlir import fx
from torch_mlir.compiler_utils import TorchMlirCompilerError
from torch_mlir.dialects import torch as torch_dialect
from torch_mlir.extras.fx_decomp_util import get_decomposition_table
from torch_mlir.extras.fx_importer import FxImporter
from torch_mlir.ir import Context, UnitAttr

from pyopt import ir
from pyopt.frontends.model import ImportedModel, read_model
from pyopt.frontends.torch_views import KEPT_OPS, split_dynamic_views
from pyopt.runtime.numbers import Array

_NARROW_FLOATS = {
    torch.bfloat16: (torch.int16, np.dtype(ml_dtypes.bfloat16)),
    torch.float8_e4m3fn: (torch.int8, np.dtype(ml_dtypes.float8_e4m3fn)),
    torch.float8_e5m2: (torch.int8, np.dtype(ml_dtypes.float8_e5m2)),
}
"""numpy has none of them, so they pass as integers."""


def as_array(tensor: torch.Tensor) -> Array:
    if tensor.device.type != "cpu" or tensor.layout is not torch.strided:
        raise ir.Error(f"a tensor must be dense and on the CPU, but one is {tensor.layout} on {tensor.device}")
    if tensor.dtype in _NARROW_FLOATS:
        bits, dtype = _NARROW_FLOATS[tensor.dtype]
        return np.asarray(tensor.detach().view(bits).numpy().view(dtype))
    return np.asarray(tensor.numpy(force=True))


def as_tensor(array: Array) -> torch.Tensor:
    narrow = next((own for own, (_, dtype) in _NARROW_FLOATS.items() if dtype == array.dtype), None)
    return (
        torch.from_numpy(array) if narrow is None else torch.from_numpy(array.view(f"i{array.itemsize}")).view(narrow)
    )


def decompositions() -> dict[Any, Any]:
    """The ops to spell out in others before torch-mlir sees them."""
    aten = torch.ops.aten
    own = {
        aten.avg_pool2d.default: _average_pool,
        aten.native_layer_norm.default: _layer_norm,
        aten.var.correction: _variance,
    }
    return {**get_decomposition_table(), **own}


def _average_pool(
    x: Any,
    kernel: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Any:
    """One window that covers all is a mean. torch-mlir would pad the image out to the window, however large."""
    covers = all(
        isinstance(size, int) and size <= window
        for size, window in zip(x.shape[-2:], (kernel[0], kernel[-1]), strict=True)
    )
    return (
        x.mean((-2, -1), keepdim=True) if covers and not any(padding) and divisor_override is None else NotImplemented
    )


def _layer_norm(x: Any, shape: Sequence[int], weight: Any, bias: Any, epsilon: float) -> tuple[Any, Any, Any]:
    """In the precision that PyTorch uses. torch-mlir would take the variance in f64, and the mean twice."""
    dims, wide = list(range(-len(shape), 0)), x.to(torch.promote_types(x.dtype, torch.float32))
    centered = wide - (mean := wide.mean(dims, keepdim=True))
    scale = torch.rsqrt((centered * centered).mean(dims, keepdim=True) + epsilon)
    result = centered * scale if weight is None else centered * scale * weight
    return (result if bias is None else result + bias).to(x.dtype), mean.to(x.dtype), scale.to(x.dtype)


def _variance(x: Any, dim: Any = None, *, correction: float | None = None, keepdim: bool = False) -> Any:
    """Of too few elements it is NaN or infinite. torch-mlir would divide by a negative count."""
    correction = 1 if correction is None else correction
    if x.is_complex() or all(isinstance(x.size(at), int) and x.size(at) >= correction for at in range(x.ndim)):
        return NotImplemented
    dims, wide = dim or list(range(x.ndim)), x.double()
    centered = wide - wide.mean(dims, keepdim=True)
    count = (torch.ones_like(wide).sum(dims, keepdim) - correction).clamp(min=0)
    return ((centered * centered).sum(dims, keepdim) / count).to(x.dtype)


class _Importer(FxImporter):  # type: ignore[misc]
    def import_stateless_graph(self, *arguments: Any, **options: Any) -> Any:
        """Tracing has settled which dimensions broadcast. Unless it is told so, torch-mlir tests each at run time."""
        function = super().import_stateless_graph(*arguments, **options)
        function.attributes["torch.assume_strict_symbolic_shapes"] = UnitAttr.get(function.context)
        return function


class Graph:
    """Leaves out the inputs and outputs that are constants, such as None, for which IR has no type."""

    def __init__(self, module: torch.fx.GraphModule) -> None:
        self._module = module
        graph = module.graph
        self.inputs = [node for node in graph.nodes if node.op == "placeholder"]
        self.is_passed = [
            isinstance(node.meta.get("val"), torch.Tensor | torch.SymInt) or bool(node.users) for node in self.inputs
        ]
        for node in compress(self.inputs, map(not_, self.is_passed)):
            graph.erase_node(node)
        (output,) = graph.find_nodes(op="output")
        self._outputs = list(output.args[0])
        output.args = (tuple(each for each in self._outputs if isinstance(each, torch.fx.Node)),)
        for node in [node for node in graph.nodes if node.target in _ASSERTIONS and not node.users]:
            graph.erase_node(node)
        split_dynamic_views(graph)

    def pass_last(self, inputs: Sequence[torch.fx.Node]) -> None:
        first_op = next(node for node in self._module.graph.nodes if node.op != "placeholder")
        for node in inputs:
            first_op.prepend(node)

    def to_model(self, names: Sequence[str], weights: dict[str, Array]) -> ImportedModel:
        for node in self._module.graph.find_nodes(op="call_function", target=torch.ops.aten.index.Tensor):
            if any(index and index.meta["val"].dtype is torch.bool for index in node.args[1]):
                # torch-mlir would crash, or allocate until the process is killed.
                raise ir.Error("indexing by a mask of booleans is not supported; use torch.where")
        torch_dialect.register_dialect(context := Context())
        diagnostics: list[str] = []

        def note(diagnostic: Any) -> bool:
            diagnostics.append(f"{diagnostic.location}: {diagnostic.message}")
            return True

        with context.attach_diagnostic_handler(note):
            try:
                lowered = fx.stateless_fx_import(
                    self._module, "linalg-on-tensors", _Importer(context=context), backend_legal_ops=KEPT_OPS
                )
            except (TorchMlirCompilerError, NotImplementedError, TypeError, KeyError, ValueError) as failure:
                reason = diagnostics[0] if diagnostics else str(failure).partition("\n\nFor Torch-MLIR")[0].strip()
                raise ir.Error(f"torch-mlir cannot lower this graph: {reason[:2000]}") from None
        return read_model(lowered.operation.get_asm(enable_debug_info=True), names, weights)

    def outputs_for(self, arrays: Iterable[Any]) -> list[Any]:
        results = (as_tensor(each) if isinstance(each, np.ndarray) else each.item() for each in arrays)
        return [next(results) if isinstance(each, torch.fx.Node) else each for each in self._outputs]


_ASSERTIONS = (torch.ops.aten._assert_tensor_metadata.default,)
"""Tracing has checked these."""

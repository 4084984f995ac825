"""From a PyTorch module or a JAX function to IR, or to a compiled function. Each framework loads when it is used."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any, cast

from pyopt import ir, lazy
from pyopt.frontends.model import CompiledModel, ImportedModel

__all__ = ["CompiledModel", "ImportedModel", "compile_jax", "compile_torch", "from_jax", "from_torch"]

_PACKAGES = {"jax": ("jax", "jaxlib"), "torch": ("torch", "torch_mlir")}


def _front_end(extra: str) -> ModuleType:
    try:
        return lazy.load(f"{__name__}.{extra}_models")
    except ModuleNotFoundError as missing:
        if missing.name not in _PACKAGES[extra]:
            raise
        raise ir.Error(
            f'this needs {missing.name}, of the "{extra}" extra: in a clone, pip install ".[{extra}]"'
        ) from None


def from_torch(module: Any, inputs: Sequence[Any], dynamic_shapes: Any = None) -> ImportedModel:
    """The IR of a `torch.nn.Module`, whose weights are named arguments. `dynamic_shapes` is `torch.export`'s."""
    return cast(ImportedModel, _front_end("torch").TorchExport(module, inputs, dynamic_shapes).model)


def compile_torch(module: Any, inputs: Sequence[Any], dynamic_shapes: Any = None, **options: Any) -> CompiledModel:
    """A function on torch tensors that does what the module does, for inference. `options` are `pyopt.compile`'s."""
    return cast(CompiledModel, _front_end("torch").TorchExport(module, inputs, dynamic_shapes).compile(**options))


def from_jax(function: Callable[..., Any], *inputs: Any) -> ImportedModel:
    """The IR of a JAX function, with an argument for each leaf of its inputs, and for each array that it closes over.

    A `jax.ShapeDtypeStruct` may stand for an input, and its shape may come from `jax.export.symbolic_shape`.
    """
    return cast(ImportedModel, _front_end("jax").JaxExport(function, inputs).model)


def compile_jax(function: Callable[..., Any], *inputs: Any, **options: Any) -> CompiledModel:
    """A function on the same pytrees. `options` are `pyopt.compile`'s."""
    return cast(CompiledModel, _front_end("jax").JaxExport(function, inputs).compile(**options))

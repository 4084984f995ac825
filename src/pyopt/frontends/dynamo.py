"""The back end of `torch.compile(model, backend="pyopt")`. AOTAutograd gives it a forward and a backward graph."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import compress
from typing import Any

import torch
from functorch.compile import make_boxed_func
from torch._dynamo.backends.common import aot_autograd

from pyopt.frontends.model import CompiledModel
from pyopt.frontends.torch_graphs import Graph, as_array, decompositions


def backend(module: torch.fx.GraphModule, inputs: Sequence[Any], options: dict[str, Any] | None = None) -> Any:
    """The `options` of `torch.compile` are `pyopt.compile`'s."""
    return aot_autograd(fw_compiler=partial(_compile, options or {}), decompositions=decompositions())(module, inputs)


def _compile(options: dict[str, Any], module: torch.fx.GraphModule, _: Sequence[Any]) -> Any:
    """Weights are inputs here, since an optimizer may change them between calls."""
    graph = Graph(module)
    model = graph.to_model([node.name for node in compress(graph.inputs, graph.is_passed)], {})

    def arguments_for(inputs: Sequence[Any]) -> list[Any]:
        return [
            as_array(each) if isinstance(each, torch.Tensor) else each for each in compress(inputs, graph.is_passed)
        ]

    return make_boxed_func(
        CompiledModel(model, arguments_for, lambda _, arrays: graph.outputs_for(arrays), **options).__call__
    )

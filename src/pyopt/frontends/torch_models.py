"""PyTorch modules, by way of `torch.export`."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from itertools import compress
from typing import Any

import torch
from torch.export.graph_signature import InputKind, OutputKind
from torch.utils import _pytree as pytree

from pyopt import ir
from pyopt.frontends.model import CompiledModel
from pyopt.frontends.torch_graphs import Graph, as_array, decompositions
from pyopt.frontends.torch_views import let_views_copy
from pyopt.runtime.numbers import Array


class TorchExport:
    """A buffer that the module updates is no weight: it is passed in each call, and updated after it."""

    def __init__(self, module: torch.nn.Module, inputs: Sequence[Any], dynamic_shapes: Any) -> None:
        if not isinstance(module, torch.nn.Module) or not isinstance(inputs, tuple | list):
            raise ir.MisuseError("expected a torch.nn.Module and a tuple of its inputs")
        # The warnings are PyTorch's own, about itself.
        with torch.no_grad(), warnings.catch_warnings(action="ignore", category=FutureWarning):
            program = torch.export.export(module, tuple(inputs), dynamic_shapes=dynamic_shapes, strict=False)
            let_views_copy(program.graph)
            program = program.run_decompositions(decompositions())
        signature, state = program.graph_signature, {**program.state_dict, **program.constants}
        updated = {each.target for each in signature.output_specs if each.kind is not OutputKind.USER_OUTPUT}
        names = [each.target or each.arg.name for each in signature.input_specs]
        held = [
            name
            for name, each in zip(names, signature.input_specs, strict=True)
            if each.kind is not InputKind.USER_INPUT
        ]
        self._state = {name: state[name] for name in held if name in updated}
        self._names = names[len(held) :]
        self._targets = [
            each.target if each.kind is not OutputKind.USER_OUTPUT else None for each in signature.output_specs
        ]
        self._calls, self._examples = program.call_spec, pytree.tree_leaves(tuple(inputs))
        self._ranges = program.range_constraints
        self._graph = graph = Graph(program.graph_module)
        self._is_passed = graph.is_passed[len(held) :]
        self._shapes = [getattr(node.meta.get("val"), "shape", ()) for node in graph.inputs[len(held) :]]
        self._examples = [
            None if is_passed else each for each, is_passed in zip(self._examples, self._is_passed, strict=True)
        ]
        graph.pass_last([node for node, name in zip(graph.inputs, names, strict=True) if name in self._state])
        weights = {name: as_array(state[name]) for name in held if name not in updated}
        self.model = graph.to_model([*weights, *compress(self._names, self._is_passed), *self._state], weights)

    def compile(self, **options: Any) -> CompiledModel:
        model = self.model
        del self.model  # the compiled function has its own copies of the weights
        return CompiledModel(model, self._arguments_for, self._results_for, **options)

    def _leaves(self, inputs: Sequence[Any]) -> list[Any]:
        try:
            return list(self._calls.in_spec.flatten_up_to((tuple(inputs), {})))
        except ValueError as mismatch:
            raise ir.Error(f"the inputs are not like those that the model was compiled for: {mismatch}") from None

    def _arguments_for(self, inputs: Sequence[Any]) -> list[Any]:
        leaves = self._leaves(inputs)
        sizes: dict[Any, int] = {}
        for name, leaf, example, is_passed, shape in zip(
            self._names, leaves, self._examples, self._is_passed, self._shapes, strict=True
        ):
            if not is_passed and (isinstance(leaf, torch.Tensor) or leaf != example):
                raise ir.Error(f"the model was compiled for {name} = {example!r}, but is given {leaf!r}")
            if torch.is_grad_enabled() and getattr(leaf, "requires_grad", False):
                advice = "use torch.compile with backend='pyopt', or torch.no_grad()"
                raise ir.Error(f"{name} needs a gradient, which compile_torch does not give; {advice}")
            for symbol, size in zip(shape, getattr(leaf, "shape", ()), strict=False):
                if isinstance(symbol, torch.SymInt):
                    self._check_size(name, symbol.node.expr, size, sizes)
        passed = [*compress(leaves, self._is_passed), *self._state.values()]
        return [as_array(each) if isinstance(each, torch.Tensor) else each for each in passed]

    def _check_size(self, name: str, symbol: Any, size: int, sizes: dict[Any, int]) -> None:
        """The graph is right only for the sizes that tracing has assumed. Its least size of 2 stands for 0."""
        bounds = self._ranges.get(symbol)
        if bounds is not None and (size > bounds.upper or (size < bounds.lower and bounds.lower > 2)):
            raise ir.Error(
                f"{name} has a dynamic size of {size}, but the model was compiled for {bounds.lower} to {bounds.upper}"
            )
        if sizes.setdefault(symbol, size) != size:
            raise ir.Error(f"{name} has a dynamic size of {size}, which another input has as {sizes[symbol]}")

    def _results_for(self, inputs: Sequence[Any], arrays: Sequence[Array]) -> Any:
        outputs = list(zip(self._targets, self._graph.outputs_for(arrays), strict=True))
        if any(self._targets):
            places = self._state | dict(zip(self._names, self._leaves(inputs), strict=True))
            for target, value in (each for each in outputs if each[0]):
                places[target].detach().copy_(value)
        return pytree.tree_unflatten([value for target, value in outputs if not target], self._calls.out_spec)

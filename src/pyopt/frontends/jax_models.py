"""JAX functions, by way of `jax.export` and StableHLO."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax import tree_util

from pyopt import ir
from pyopt.frontends.model import CompiledModel, read_model
from pyopt.runtime.numbers import Array


class JaxExport:
    def __init__(self, function: Callable[..., Any], inputs: Sequence[Any]) -> None:
        leaves, self._structure = tree_util.tree_flatten_with_path(tuple(inputs))
        traced, shapes = jax.make_jaxpr(function, return_shape=True)(*inputs)
        self._results, self._result_types = tree_util.tree_structure(shapes), tree_util.tree_leaves(shapes)
        weights = {f"const{at}": _as_array(each) for at, each in enumerate(traced.consts)}
        self._types = [*(jax.typeof(each) for each in traced.consts), *traced.in_avals]

        def flat(*arrays: Any) -> list[Any]:
            values = [
                jax.random.wrap_key_data(array, dtype=type.dtype) if _is_key(type) else array
                for array, type in zip(arrays, self._types, strict=True)
            ]
            results = jax.core.eval_jaxpr(traced.jaxpr, values[: len(weights)], *values[len(weights) :])
            return [jax.random.key_data(each) if _is_key(each) else each for each in results]

        types = [jax.ShapeDtypeStruct(type.shape, type.dtype) for type in self._types]
        types = [jax.eval_shape(jax.random.key_data, type) if _is_key(type) else type for type in types]
        try:
            exported = jax.export.export(jax.jit(flat, keep_unused=True), platforms=["cpu"])(*types)
        except NotImplementedError as failure:
            raise ir.Error(f"JAX cannot export this function: {failure}") from None
        names = [f"arg{tree_util.keystr(path, simple=True, separator='.')}" for path, _ in leaves]
        self.model = read_model(exported.mlir_module(), [*weights, *names], weights)

    def compile(self, **options: Any) -> CompiledModel:
        if options.get("donate"):
            raise ir.Error("JAX's arrays cannot be changed, so none can be donated; use from_jax and numpy's arrays")
        structure, results, types = self._structure, self._results, self._result_types

        def arguments_for(inputs: Sequence[Any]) -> list[Array]:
            leaves, given = tree_util.tree_flatten(tuple(inputs))
            if given != structure:
                raise ir.Error(f"the function was compiled for inputs like {structure}, but is given {given}")
            return list(map(_as_array, leaves))

        def results_for(_: object, arrays: Sequence[Array]) -> Any:
            leaves = (jax.device_put(array, may_alias=True) for array in arrays)
            pairs = zip(leaves, types, strict=True)
            return results.unflatten(
                jax.random.wrap_key_data(each, dtype=type.dtype) if _is_key(type) else each for each, type in pairs
            )

        return CompiledModel(self.model, arguments_for, results_for, **options)


def _is_key(value: Any) -> bool:
    return hasattr(value, "dtype") and bool(jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key))


def _as_array(value: Any) -> Array:
    if isinstance(value, jax.core.Tracer):
        raise ir.Error("a compiled function cannot be traced; compile the jax.grad or jax.vmap of the function instead")
    return np.asarray(jax.random.key_data(value) if _is_key(value) else value)

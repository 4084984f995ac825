"""Rewrites the views in a graph of ATen ops, where PyTorch or torch-mlir would get them wrong."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from operator import floordiv
from typing import Any

import torch
from torch.fx import Graph

from pyopt.dialects.common.reshapes import matching_groups

KEPT_OPS = ["aten.flatten.using_ints", "aten.unflatten.int"]
"""torch-mlir would otherwise turn them back into views."""
_aten = torch.ops.aten
_VIEWS = (_aten.view.default, _aten._unsafe_view.default, _aten.reshape.default)


def let_views_copy(graph: Graph) -> None:
    """A decomposition may give its result other strides, of which a later view is impossible without a copy."""
    for node in reversed(graph.nodes):
        if isinstance(node.target, torch._ops.OpOverload) and node.target._schema.is_mutable:
            return  # a write would tell a copy from a view
        if node.target is _aten.view.default:
            node.target = _aten.reshape.default


def split_dynamic_views(graph: Graph) -> None:
    """Says which dimensions each view joins and splits, while the graph still has its symbolic sizes.

        y: [b, n, 96] = view(x: [b * n, 4, 24])    becomes    y = unflatten(flatten(x, 1, 2), 0, [b, n])

    torch-mlir sees only that a size is dynamic. With two such sizes, it guesses wrongly that one of them is 1.
    """
    for view in [node for node in graph.nodes if node.target in _VIEWS]:
        shapes = view.args[0].meta["val"].shape, view.meta["val"].shape
        if all(shapes) and any(isinstance(size, torch.SymInt) for shape in shapes for size in shape):
            with graph.inserting_before(view):
                view.replace_all_uses_with(_by_groups(view, *shapes))
            graph.erase_node(view)


def _by_groups(view: Any, old: Sequence[Any], new: Sequence[Any]) -> Any:
    def call(target: Any, *arguments: Any, like: Any) -> Any:
        node = view.graph.call_function(target, arguments)
        node.meta = {"val": like, "stack_trace": view.meta.get("stack_trace")}
        return node

    (source, stated), shaped = view.args, view.meta["val"].new_empty
    groups = list(zip(*matching_groups(old, new, _count), strict=True))
    for joined, split in reversed(groups):  # so that the dimensions yet to come keep their numbers
        at, total = joined[0], prod(old[dim] for dim in joined)
        if len(joined) > 1:
            shape = [*old[:at], total, *new[split[-1] + 1 :]]
            source = call(_aten.flatten.using_ints, source, at, joined[-1], like=shaped(shape))
        if len(split) > 1:
            sizes = {dim: new[dim] if isinstance(new[dim], int) else stated[dim] for dim in split}
            # torch-mlir works out a -1 only if no other size is dynamic.
            for unknown in [dim for dim in split if sizes[dim] == -1]:
                rest = call(_aten.sym_size.int, source, at, like=total)
                for dim in sorted(sizes.keys() - {unknown}):
                    rest = call(floordiv, rest, sizes[dim], like=rest.meta["val"] // new[dim])
                sizes[unknown] = rest
            shape = [*old[:at], *new[split[0] :]]
            source = call(_aten.unflatten.int, source, at, list(sizes.values()), like=shaped(shape))
    return source


def _count(sizes: Sequence[Any]) -> object:
    """As an expression. Comparing the sizes themselves would go by the example's, and add a guard."""
    return prod(size if isinstance(size, int) else size.node.expr for size in sizes)

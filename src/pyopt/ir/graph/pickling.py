"""Pickles and deep copies of the IR graph, in constant stack depth.

Left to itself, `pickle` follows `op.next` and each use-def edge by recursion, so a long function overflows the stack.
Here every node is stored blank, and names only its root, the outermost node that holds it. The root then lists the
fields of all its nodes. Any edge thus leads to a blank node and from there to the root, which `pickle` has already
seen. Nodes that are stored together, such as a module and one of its ops, stay connected.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pyopt.ir.graph.blocks import Block, Region
from pyopt.ir.graph.node import Node
from pyopt.ir.graph.operation import Op, Unregistered, unregistered_class
from pyopt.ir.graph.values import BlockArgument, Value
from pyopt.ir.registry import dialect_of, find_op_class, is_built_in_dialect


def reduce_node(node: Node) -> tuple[Any, ...]:
    """The value for `__reduce__`: how to make the node blank, and the state for `Node.__setstate__`."""
    root = node
    while (holder := _holder(root)) is not None:
        root = holder
    if root is not node:
        return *_blank(node), (root, ())
    nodes = [root]
    for each in nodes:
        nodes += _parts(each)
    return *_blank(root), (root, [(each, _fields(each)) for each in nodes])


def _holder(node: Node) -> Node | None:
    if isinstance(node, BlockArgument):
        is_current = node.block.arguments[node.index : node.index + 1] == (node,)
        return node.block if is_current else None
    return node.op if isinstance(node, Value) else node.parent  # type: ignore[attr-defined]


def _parts(node: Node) -> Sequence[Node]:
    if isinstance(node, Op):
        return (*node.results, *node.regions)
    if isinstance(node, Block):
        return (*node.arguments, *node)
    return list(node) if isinstance(node, Region) else ()


def _fields(node: Node) -> dict[str, Any]:
    in_dictionary, in_slots = node.__getstate__()  # type: ignore[misc]
    fields: dict[str, Any] = {**(in_dictionary or {}), **in_slots}  # type: ignore[has-type]
    if isinstance(node, Op):  # their setters tie the dictionaries to the new op
        fields |= {"properties": fields.pop("_inherent"), "attributes": fields.pop("_discardable")}
    return fields


def _blank(node: Node) -> tuple[Any, tuple[Any, ...]]:
    """Some op classes are made at run time, so those that pyopt can find by name are stored by name."""
    if isinstance(node, Unregistered):
        return _blank_unregistered, (node.name,)
    if isinstance(node, Op) and is_built_in_dialect(dialect_of(node.name)) and find_op_class(node.name) is type(node):
        return _blank_op, (node.name,)
    return object.__new__, (type(node),)


def _blank_unregistered(name: str) -> Op:
    return object.__new__(unregistered_class(name))


def _blank_op(name: str) -> Op:
    return object.__new__(find_op_class(name) or unregistered_class(name))

"""Depth-first search of a directed graph, such as a call graph."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Generic, NamedTuple, TypeVar

_Node = TypeVar("_Node")


class DepthFirst(NamedTuple, Generic[_Node]):
    post_order: list[_Node]
    """Each node comes after its successors, as far as cycles allow."""
    cycle_heads: set[_Node]
    """The targets of the back edges. Every cycle passes through one."""


def depth_first(successors: Mapping[_Node, Iterable[_Node]]) -> DepthFirst[_Node]:
    """Searches from each key in turn. A successor that is not a key is ignored."""
    finished: dict[_Node, None] = {}
    heads: set[_Node] = set()
    for start in successors:
        path: list[tuple[_Node, Iterator[_Node]]] = [(start, iter(successors[start]))]
        on_path = {start}
        while path:
            node, remaining = path[-1]
            for following in remaining:
                if following in on_path:
                    heads.add(following)
                elif following in successors and following not in finished:
                    path.append((following, iter(successors[following])))
                    on_path.add(following)
                    break
            else:
                path.pop()
                on_path.remove(node)
                finished[node] = None
    return DepthFirst(list(finished), heads)

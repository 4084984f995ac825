"""Searches of a directed graph, such as a call graph or a control-flow graph."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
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


def strongly_connected_components(successors: Mapping[_Node, Iterable[_Node]]) -> list[list[_Node]]:
    """Group the nodes that reach each other, each group after those that it leads to (Kosaraju's algorithm)."""
    predecessors: dict[_Node, list[_Node]] = {node: [] for node in successors}
    for node, targets in successors.items():
        for target in filter(predecessors.__contains__, targets):
            predecessors[target].append(node)
    post_order = depth_first(successors).post_order
    leaders = first_to_reach(reversed(post_order), predecessors.__getitem__)
    components: dict[_Node, list[_Node]] = {node: [] for node in post_order if leaders[node] is node}
    for node in post_order:
        components[leaders[node]].append(node)
    return list(components.values())


def closure(seeds: Iterable[_Node], neighbours: Callable[[_Node], Iterable[_Node]]) -> dict[_Node, None]:
    """Find the seeds, and all that can be reached from them."""
    found = dict.fromkeys(seeds)
    pending = list(found)
    while pending:
        for other in neighbours(pending.pop()):
            if other not in found:
                found[other] = None
                pending.append(other)
    return found


def first_to_reach(seeds: Iterable[_Node], neighbours: Callable[[_Node], Iterable[_Node]]) -> dict[_Node, _Node]:
    """Map each node to the first seed that reaches it. Sorted seeds give an extreme, in one walk."""
    found: dict[_Node, _Node] = {}
    for seed in seeds:
        if seed not in found:
            reached = closure([seed], lambda item: (other for other in neighbours(item) if other not in found))
            found.update(dict.fromkeys(reached, seed))
    return found

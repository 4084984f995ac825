"""The doubly linked list that holds a block's ops and a region's blocks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Generic, Self, TypeVar

from pyopt.ir.diagnostics import MisuseError
from pyopt.ir.graph.node import Node


class Link(Node):
    """A member of a chain."""

    __slots__ = ("next", "parent", "previous")

    next: Self | None
    previous: Self | None
    parent: Any


L = TypeVar("L", bound=Link)


class Chain(Node, Generic[L]):
    """Iteration allows removing the current member; members inserted straight after it are skipped."""

    __slots__ = ()  # subclasses hold `first` and `last`, since a block is a link as well

    first: L | None
    last: L | None

    def __iter__(self) -> Iterator[L]:
        link = self.first
        while link is not None:
            following = link.next
            yield link
            link = following

    def __reversed__(self) -> Iterator[L]:
        link = self.last
        while link is not None:
            preceding = link.previous
            yield link
            link = preceding

    @property
    def empty(self) -> bool:
        return self.first is None

    def insert(self, link: L, before: L | None = None) -> None:
        """Add a detached member before another, or at the end."""
        if link.parent is not None or (before is not None and before.parent is not self):
            raise MisuseError("only something detached can be inserted, and only before a member of the same list")
        after = self.last if before is None else before.previous
        link.parent, link.previous, link.next = self, after, before
        if after is None:
            self.first = link  # type: ignore[misc]
        else:
            after.next = link
        if before is None:
            self.last = link  # type: ignore[misc]
        else:
            before.previous = link
        self._record(link)

    def remove(self, link: L) -> None:
        after, before = link.previous, link.next
        if after is None:
            self.first = before  # type: ignore[misc]
        else:
            after.next = before
        if before is None:
            self.last = after  # type: ignore[misc]
        else:
            before.previous = after
        link.parent = link.previous = link.next = None
        self._record(link)

    def _record(self, link: L) -> None:
        """Record that `link` has come or gone."""
        raise NotImplementedError

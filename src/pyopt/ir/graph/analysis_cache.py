"""The cache of analyses, which a pass manager keeps from one pass to the next."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar, cast

from pyopt.ir.graph.edits import revision
from pyopt.ir.graph.operation import Op

_A = TypeVar("_A")
_O = TypeVar("_O", bound=Op)

_cache: ContextVar[dict[tuple[object, Op], tuple[int, object]]] = ContextVar("analyses")


@contextmanager
def caching_analyses() -> Iterator[None]:
    """Let `get_analysis` keep its results meanwhile. `PassManager.run` does this."""
    token = _cache.set({})
    try:
        yield
    finally:
        _cache.reset(token)


def get_analysis(kind: Callable[[_O], _A], op: _O) -> _A:
    """`kind(op)`, or an earlier result of that if nothing in `op` has been edited since.

    An analysis may thus depend only on `op`, on what it holds, and on what lies outside the op that the passes run on.
    """
    cache = _cache.get({})
    if (kind, op) not in cache or cache[kind, op][0] != revision(op):
        cache[kind, op] = revision(op), kind(op)
    return cast(_A, cache[kind, op][1])


def preserve_analysis(analysis: object, op: Op) -> None:
    """State that an analysis of `op` is true after the edits so far, because the editor has kept it up to date."""
    _cache.get({})[type(analysis), op] = revision(op), analysis

"""The base class of ops, values, blocks and regions."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NoReturn

from pyopt.ir.late import resolve


class Node:
    """A node of the IR graph. Pickling or deep-copying one takes along all the IR that it is connected to."""

    __slots__ = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return resolve("pyopt.ir.graph.pickling:reduce_node")(self)  # type: ignore[no-any-return]

    def __setstate__(self, state: tuple[Node, Iterable[tuple[Node, Mapping[str, Any]]]]) -> None:
        for node, fields in state[1]:
            for name, value in fields.items():
                setattr(node, name, value)

    def __copy__(self) -> NoReturn:
        raise TypeError("a shallow copy of IR would share its use lists; use op.clone() or copy.deepcopy")

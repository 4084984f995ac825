"""Branches between blocks, in a language without goto.

A block with one predecessor is written in place of the jump to it. Each other block is a *head*, which has a number and
a loop of its own. A jump to the current head is `continue`, so an innermost loop runs as a Python loop does; a jump to
another goes through a binary search on the number.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from pyopt import ir

if TYPE_CHECKING:
    from pyopt.interpreter.engine.codegen import Code

_MAX_CHAIN = 16
"""How many blocks may be written one within another. Python allows 100 indents."""


class Dispatch:
    def __init__(self, code: Code, region: ir.Region) -> None:
        self._code = code
        self._heads: dict[ir.Block, int] = {}
        self._current = region.entry
        self._next = code.fresh()
        depths: dict[ir.Block, int] = {}
        for block in ir.reverse_post_order(region):
            sources = block.predecessors
            depths[block] = (depths[sources[0]] + 1) % _MAX_CHAIN if len(sources) == 1 else 0
            if not depths[block]:
                self._heads[block] = len(self._heads)

    def write(self) -> None:
        if len(self._heads) == 1:
            self._block(self._current)
            return
        self._code.line(f"{self._next} = 0")
        with self._code.suite("while True"):
            self._search(list(self._heads))

    def _search(self, heads: list[ir.Block]) -> None:
        if len(heads) == 1:
            self._current = heads[0]
            with self._code.suite("while True"):
                self._block(heads[0])
            return
        half = len(heads) // 2
        with self._code.suite(f"if {self._next} < {self._heads[heads[half]]}"):
            self._search(heads[:half])
        with self._code.suite("else"):
            self._search(heads[half:])

    def _block(self, block: ir.Block) -> None:
        with self._code.at(block.terminator):
            self._code.op(self._code.body(block))

    def jump(self, target: ir.Block) -> None:
        if target not in self._heads:
            self._block(target)
        elif target is self._current:
            self._code.line("continue")
        else:
            self._code.line(f"{self._next} = {self._heads[target]}; break")

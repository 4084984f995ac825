"""Chooses the printed names of values and blocks, as MLIR does."""

from __future__ import annotations

import re
from itertools import pairwise

from pyopt.ir import Block, Op, Region, Value


class Names:
    """A region's values are named before those of the regions within it, and sibling regions reuse names.

    In generic form no op suggests names, and every name is unique.
    """

    def __init__(self, root: Op, generic: bool) -> None:
        self.values: dict[Value, str] = {}
        self.definitions: dict[Op, str] = {}
        """What precedes the `=`, for the ops that have several results."""
        self.blocks: dict[Block, int] = {}
        self._generic = generic
        self._taken: set[str] = set()
        self._added: list[str] = []
        self._number = self._argument = self._conflict = 0
        self._name_results(root)
        self._name_regions(list(root.regions))

    def _name_regions(self, regions: list[Region]) -> None:
        counters, mark = (self._number, self._argument, self._conflict), len(self._added)
        for region in reversed(regions):
            self._name_regions(self._name_own_values(region))
            self._taken.difference_update(self._added[mark:])
            del self._added[mark:]
            if not self._generic:
                self._number, self._argument, self._conflict = counters

    def _name_own_values(self, region: Region) -> list[Region]:
        """Returns the regions within."""
        nested: list[Region] = []
        for number, block in enumerate(region):
            self.blocks[block] = number
            hints = () if number or self._generic else region.op.argument_names(region)
            for index, argument in enumerate(block.arguments):
                if index < len(hints):
                    self.values[argument] = self._fresh(hints[index])
                elif number:
                    self.values[argument] = self._fresh(None)
                else:
                    self.values[argument] = self._fresh(f"arg{self._argument}")
                    self._argument += 1
            for op in block:
                self._name_results(op)
                nested += op.regions
        return nested

    def _name_results(self, op: Op) -> None:
        results = op.results
        if not results:
            return
        hints = {} if self._generic else op.result_names()
        if len(results) == 1:
            self.values[results[0]] = self._fresh(hints.get(0))
            return
        groups = []
        for start, end in pairwise([*sorted({0, *hints}), len(results)]):
            name = self._fresh(hints.get(start))
            groups.append(name if end - start == 1 else f"{name}:{end - start}")
            for number, result in enumerate(results[start:end]):
                self.values[result] = name if end - start == 1 else f"{name}#{number}"
        self.definitions[op] = ", ".join(groups)

    def _fresh(self, hint: str | None) -> str:
        if not hint:
            self._number += 1
            return f"%{self._number - 1}"
        name = hint = hint if hint.isidentifier() and hint.isascii() else _sanitized(hint)
        while name in self._taken:
            name = f"{hint}_{self._conflict}"
            self._conflict += 1
        self._taken.add(name)
        self._added.append(name)
        return f"%{name}"


def _sanitized(hint: str) -> str:
    text = re.sub(r"[^\w$.\-]", lambda odd: odd[0].encode().hex().upper(), hint.replace(" ", "_"), flags=re.ASCII)
    return f"_{text}" if text[0].isdigit() else text

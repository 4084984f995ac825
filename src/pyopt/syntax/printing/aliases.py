"""Which attributes get an alias such as `#map1`, and in which order, as MLIR decides."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from pyopt import ir

_LONGEST_PLAIN_TUPLE = 16


def alias_stem(attribute: ir.Attribute) -> str | None:
    match attribute:
        case ir.AffineMap():
            return "#map"
        case ir.AffineSet():
            return "#set"
        case ir.LocationAttr():
            return "#loc"
        case ir.DistinctAttr() if attribute.value is not ir.UNIT:
            return "#distinct"
        case ir.TupleType() if len(attribute.types) > _LONGEST_PLAIN_TUPLE:
            return "!tuple"
    return None


class AliasTable:
    """`names` gives each alias a number in the order of meeting, which `settle` corrects."""

    def __init__(self) -> None:
        self.names: dict[ir.Attribute, str] = {}
        self.settled = False
        self.stale = False
        """Whether some text had to wait until the aliases were settled."""
        self._counts: Counter[str] = Counter()
        self._depths: dict[ir.Attribute, int] = {}
        self._children: dict[ir.Attribute, list[ir.Attribute]] = {}

    def meet(self, attribute: ir.Attribute, children: list[ir.Attribute]) -> None:
        """Record an attribute, after those within it."""
        depth = max([self._depths.get(child, 0) for child in children], default=0)
        if stem := alias_stem(attribute):
            self._name(attribute, stem)
        if depth or stem:
            self._depths[attribute], self._children[attribute] = depth + 1, children

    def settle(self) -> bool:
        """Order the aliases so that each comes after those that it uses. Returns whether to print again."""
        earlier, self.names, self.settled = self.names, {}, True
        self._counts.clear()
        stems = {attribute: alias_stem(attribute) or "" for attribute in earlier}
        for attribute in sorted(stems, key=lambda a: (self._depths[a], not isinstance(a, ir.Type), stems[a])):
            self._name(attribute, stems[attribute])
        # Distinct attributes are numbered in the order of the text, which starts with the definitions of aliases.
        return self.stale or self.names != earlier or "#distinct" in stems.values()

    def within(self, roots: Iterable[ir.Attribute]) -> set[ir.Attribute]:
        """The roots and all that they hold, as far as aliases are concerned."""
        found: set[ir.Attribute] = set()
        pending = list(roots)
        while pending:
            if (attribute := pending.pop()) not in found:
                found.add(attribute)
                pending += self._children.get(attribute, ())
        return found

    def _name(self, attribute: ir.Attribute, stem: str) -> None:
        self.names[attribute] = f"{stem}{self._counts[stem] or ''}"
        self._counts[stem] += 1

"""Copy propagation: finds the block arguments and results that can only ever hold one other value.

Such a value is a φ-function of SSA form: it is always one of its *sources*. A group of φs that get nothing but each
other and one value from outside is redundant, and each member equals that value:

    %r = scf.for ... iter_args(%x = %a) {          %x = φ(%a, %y)
      %y = arith.select %c, %x, %a                 %y = φ(%x, %a)       all three are %a
      scf.yield %y                                 %r = φ(%a, %y)
    }

The groups to look at are the strongly connected components of the graph of sources, sources first. If several values
enter a component, the φs at which they enter are needed, but the rest may still hold a redundant group, such as an
inner loop. This is the removal of redundant φs in Braun et al., "Simple and Efficient Construction of Static Single
Assignment Form". It gives the optimistic fixed point without iterating.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

from pyopt.analysis.graphs import strongly_connected_components

_T = TypeVar("_T")


def redundant_phis(sources: Mapping[_T, Iterable[_T]], is_in_scope: Callable[[_T, _T], bool]) -> dict[_T, _T]:
    """Map each redundant φ to what it equals, provided that `is_in_scope(that, phi)`. The keys of `sources` are φs."""
    equal: dict[_T, _T] = {}
    pending = strongly_connected_components(sources)[::-1]
    while pending:
        component = dict.fromkeys(pending.pop())
        entering = {phi: {equal.get(it, it) for it in sources[phi] if it not in component} for phi in component}
        outside = list(set[_T]().union(*entering.values()))
        if len(outside) == 1 and all(is_in_scope(outside[0], phi) for phi in component):
            equal.update(dict.fromkeys(component, outside[0]))
        elif outside and (inner := {phi: sources[phi] for phi in component if not entering[phi]}):
            pending += reversed(strongly_connected_components(inner))
    return equal

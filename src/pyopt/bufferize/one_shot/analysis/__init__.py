"""Decides which operands are bufferized in place. It reads the IR and changes nothing.

What is decided:
    decisions.py          the greedy algorithm, and the four obstacles to being in place
    conflicts.py          the read-after-write conflict, and its exemptions
    alias_sets.py         which values *may* share a buffer
    equivalence.py        which values *must* be one buffer
    calls.py              what a call does to its operands
    heuristics.py         the order of the decisions

What those ask of the IR:
    facts.py              the definitions of a tensor, and whether it is read
    execution_order.py    whether one op can run before another
    containment.py        whether one tensor lies in a given part of another
    footprints.py         whether two accesses touch different elements

What only makes it fast:
    windows.py            the positions at which a write could harm a read
    indexes.py            the search among those
"""

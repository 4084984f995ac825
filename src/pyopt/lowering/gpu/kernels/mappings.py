"""Which processors run each dimension of a parallel loop: as its `mapping` says, or by default."""

from __future__ import annotations

from collections import Counter
from typing import Literal, NamedTuple, TypeAlias

from pyopt import ir
from pyopt.dialects import gpu, memref, scf
from pyopt.manager import Pass, option

MAPPING = "mapping"

Level: TypeAlias = Literal["block", "thread"]

_FORALL_MAPPINGS: dict[Level, ir.kinds.Enum] = {"block": gpu.BLOCK_MAPPING, "thread": gpu.THREAD_MAPPING}


class GPUMapParallelLoops(Pass, name="gpu-map-parallel-loops"):
    """Give each outermost scf.parallel to blocks, and the next within it to threads, by a mapping attribute."""

    mapping_policy: Literal["outermost-first", "innermost-first"] = option(
        default="outermost-first", help="Which dimension goes to x."
    )

    def run(self, op: ir.Op) -> None:
        for loop in op.walk(scf.Parallel):
            if MAPPING in loop.attributes:
                continue
            depth = sum(isinstance(outer, scf.Parallel) and outer is not loop for outer in loop.ancestors())
            level = {0: "block", 1: "thread"}.get(depth)
            processors = [f"{level}_{'xyz'[dim]}" if level and dim < 3 else "sequential" for dim in range(loop.rank)]
            if self.mapping_policy == "innermost-first":
                processors.reverse()
            loop.attributes[MAPPING] = ir.ArrayAttr(tuple(map(gpu.LoopDimMap, processors)))


class Share(NamedTuple):
    """Dimensions whose iterations are numbered together, the last fastest, and spread along one axis."""

    level: Level
    axis: int | None
    """None stands for all the processors of the level, numbered in a row."""
    dims: tuple[int, ...]


def stated_shares(loop: scf.Parallel) -> list[Share] | None:
    """Reads the mapping of a loop, if it has one. A dimension that is in no share is sequential."""
    mapping = loop.attributes.get(MAPPING)
    if mapping is None:
        return None
    if not isinstance(mapping, ir.ArrayAttr) or len(mapping.elements) != loop.rank:
        raise loop.error(f"needs a mapping with one entry for each of its {loop.rank} dimensions, not {mapping}")
    places = {dim: place for dim, entry in enumerate(mapping.elements) if (place := _place(loop, entry))}
    if len(set(places.values())) < len(places):
        raise loop.error(f"gives two dimensions to the same processor in {mapping}")
    shares = [Share(level, "xyz".index(name), (dim,)) for dim, (level, name) in places.items() if len(name) == 1]
    for level in _FORALL_MAPPINGS:
        linear = [dim for dim, (own, name) in places.items() if own == level and len(name) > 1]
        if linear and any(share.level == level for share in shares):
            raise loop.error(f"cannot mix linear ids with x, y and z in {mapping}")
        if linear:
            shares.append(Share(level, None, tuple(sorted(linear, key=places.__getitem__, reverse=True))))
    return shares


def _place(loop: scf.Parallel, entry: ir.Attribute) -> tuple[Level, str] | None:
    for level, kind in _FORALL_MAPPINGS.items():
        if kind.accepts(entry):
            return level, kind.decode(entry)
    if not isinstance(entry, gpu.LoopDimMap) or entry is not gpu.LoopDimMap(entry.processor):
        raise loop.error(f"cannot be mapped by {entry}: only blocks and threads, with identity maps, are supported")
    if entry.processor == "sequential":
        return None
    return "block" if entry.processor.startswith("block") else "thread", entry.processor[-1]


def coalescing_order(loops: list[scf.Parallel]) -> tuple[int, ...]:
    """Orders the dimensions of a perfect nest. Along the last, most accesses touch neighbouring elements."""
    votes: Counter[ir.Value] = Counter()
    for op in loops[-1].walk():
        if isinstance(op, memref.Load | memref.Store) and op.indices:
            votes[op.indices[-1]] += 2 if isinstance(op, memref.Store) else 1
    variables = [variable for loop in loops for variable in loop.induction_variables]
    return tuple(sorted(range(len(variables)), key=lambda dim: votes[variables[dim]]))

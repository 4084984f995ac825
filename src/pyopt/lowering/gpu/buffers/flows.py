"""How the buffers of a host function flow from value to value, and which of them kernels use."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from pyopt import ir
from pyopt.dialects import arith, gpu, memref
from pyopt.ir import Effect, Op, Value
from pyopt.transforms.linalg.overlap import precedes_function


def is_buffer(value: Value) -> bool:
    return isinstance(value.type, ir.MEMREF_TYPES)


def is_aligned(buffer: Value) -> bool:
    """Whether its base pointer is sure to be that of an allocation. A `memref.view` may start at any byte."""
    while isinstance(buffer.op, ir.ViewLike) and not isinstance(buffer.op, memref.View):
        buffer = buffer.op.operands[0]
    return isinstance(buffer.op, gpu.Alloc | memref.AllocLike) or precedes_function(buffer)


def captured(op: Op) -> list[Value]:
    """The values from outside that are used within the regions of `op`."""
    blocks = {block for inner in op.walk() for region in inner.regions for block in region}
    used = (value for inner in op.walk() if inner is not op for value in inner.operands)
    return list(dict.fromkeys(value for value in used if value.block not in blocks))


class Flows:
    """A value is `on_device` if a kernel uses it, or any value that can stand for the same buffer."""

    def __init__(self, function: Op) -> None:
        self._later: dict[Value, list[Value]] = defaultdict(list)
        self._earlier: dict[Value, list[Value]] = defaultdict(list)
        for op in function.walk():
            for source, target in _passed(op):
                if is_buffer(source) and is_buffer(target):
                    self._later[source].append(target)
                    self._earlier[target].append(source)
        used = [value for launch in function.walk(gpu.Launch) for value in captured(launch) if is_buffer(value)]
        self.on_device = _closure(used, self._later, self._earlier)

    def rename(self, root: Value, replacement: Value) -> None:
        """Notes that `replacement`, on the device, has taken over the uses of `root`."""
        self._later[replacement] = self._later.pop(root, [])
        for target in self._later[replacement]:
            self._earlier[target] = [replacement if source is root else source for source in self._earlier[target]]
        del self.on_device[root]
        self.on_device[replacement] = None

    def roots(self, value: Value) -> list[Value]:
        """The allocations, arguments and globals for which `value` may stand."""
        return [source for source in _closure([value], self._earlier) if not self._earlier.get(source)]

    def users(self, value: Value, *effects: Effect) -> Iterator[Op]:
        """The ops that may have one of these effects on the buffer."""
        for alias in _closure([value], self._later):
            for user in alias.users:
                if any(effect in effects and target in (None, alias) for effect, target in user.effects()):
                    yield user


def _passed(op: Op) -> Iterator[tuple[Value, Value]]:
    if isinstance(op, ir.ViewLike | arith.Select):
        sources = op.operands[1:] if isinstance(op, arith.Select) else op.operands[:1]
        yield from ((source, op.results[0]) for source in sources)
    elif isinstance(op, ir.RegionBranch):
        for edge in op.edges():
            yield from zip(edge.values, edge.targets, strict=True)
    elif isinstance(op, ir.Branch):
        for index, block in enumerate(op.successors):
            yield from zip(op.successor_operands(index), block.arguments, strict=True)


def _closure(starts: Iterable[Value], *graphs: Mapping[Value, list[Value]]) -> dict[Value, None]:
    reached = dict.fromkeys(starts)
    pending = list(reached)
    while pending:
        value = pending.pop()
        for other in (other for graph in graphs for other in graph.get(value, ())):
            if other not in reached:
                reached[other] = None
                pending.append(other)
    return reached

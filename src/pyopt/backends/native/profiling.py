"""Compiles a function again with marks, and times it."""

from __future__ import annotations

import timeit
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from pyopt import ir
from pyopt.backends.native.artifact import BuildRequest
from pyopt.backends.native.building import Settings, build
from pyopt.backends.native.function import NativeFunction
from pyopt.backends.native.peak import peak_kernel
from pyopt.backends.native.profiles import MARK, Clock, Profile, Site
from pyopt.dialects import arith, func, linalg, memref
from pyopt.dialects.common.control import ParallelNest
from pyopt.ir import Op
from pyopt.ir.builtin.locations import as_attribute, parts_of
from pyopt.ir.graph.symbols import symbol_scope
from pyopt.runtime.calling import entry_function

_ARITHMETIC = arith.AddF, arith.SubF, arith.MulF, arith.DivF


class Profiler:
    """Compiles on first use."""

    def __init__(self, source: Op, request: BuildRequest, settings: Settings) -> None:
        self._source_ops = [(op.location, op.name) for op in source.walk() if not op.enclosing(linalg.Structured)]
        module = symbol_scope(request.function).clone()
        self._request, self._settings = (
            request._replace(function=entry_function(module, request.function.sym_name)),
            settings,
        )

    @cached_property
    def _timed(self) -> tuple[NativeFunction, Clock]:
        marks = _Marks(self._source_ops)
        artifact = build(self._request, self._settings, [marks.count_work], [marks.insert])
        clock = Clock(marks.sites)
        return NativeFunction(artifact, symbols={MARK: clock.address}), clock

    def __call__(self, arguments: Sequence[Any], runs: int) -> Profile:
        function, clock = self._timed
        own = [np.array(each) if at in self._request.donated else each for at, each in enumerate(arguments)]
        return clock.measure(partial(function, *own), runs, _peak())


@cache
def _peak() -> float:
    module, flops = peak_kernel()
    function = entry_function(module)
    kernel = NativeFunction(
        build(BuildRequest(function, function.signature, function.signature, {}, [], {}), Settings(None, 1, False))
    )
    return flops / min(timeit.repeat(partial(kernel, 0.5), number=1))


class _Marks:
    def __init__(self, source_ops: Sequence[tuple[ir.Location, str]]) -> None:
        found = [(as_attribute(location), name) for location, name in source_ops]
        counts = Counter(place for place, _ in found)
        self.source_names = {place: name for place, name in found if counts[place] == 1}
        """What the user wrote, at each location that only one op has."""

    def count_work(self, op: Op) -> None:
        """Notes, while the structured ops are whole, the functions of the program and the work at each location."""
        self.sites: list[Site] = []
        self.functions = [each for each in op.walk(func.Func) if not each.is_external]
        self.flops: Counter[ir.Attribute] = Counter()
        self.names: dict[ir.Attribute, tuple[int, str]] = {}
        for each in op.walk(linalg.Structured):
            flops = (ir.static_product(each.loop_ranges) or 0) * sum(
                isinstance(nested, _ARITHMETIC) for nested in each.payload
            )
            self.flops[key := as_attribute(each.location)] += flops
            self.names[key] = max(self.names.get(key, (-1, "")), (flops, each.name))

    def insert(self, op: Op) -> None:
        ir.SymbolTable(op).insert(func.Func(MARK, ir.FunctionType((ir.I64,), ()), sym_visibility="private"))
        marked = [each for function in self.functions for each in _working_ops(function)]
        for each in marked:
            _mark(ir.Builder.before(each), len(self.sites))
            _mark(ir.Builder.after(each), -1)
            chief, *_ = places = parts_of(each.location)
            name = self.source_names.get(chief) or self.names.get(chief, (0, each.name))[1]
            self.sites.append(Site(name, chief, {place: self.flops[place] for place in places}))


def _mark(builder: ir.Builder, site: int) -> None:
    builder.insert(func.Call(MARK, [builder.emit(arith.Constant.of(site, ir.I64))], ()))


def _working_ops(holder: Op) -> Iterator[Op]:
    """The calls, copies and loops. Within a sequential loop that makes calls, those are timed one by one."""
    for op in (op for region in holder.regions for block in region for op in block):
        if op.regions and not isinstance(op, ParallelNest) and any(op.walk(func.Call)):
            yield from _working_ops(op)
        elif op.regions or isinstance(op, func.Call | memref.Copy):
            yield op

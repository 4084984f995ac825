"""Gathers what the page shows while the passes run."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from pyopt import ir
from pyopt.bufferize import Explanation, explain_copies
from pyopt.bufferize.one_shot.driver import OneShotBufferize, analyse
from pyopt.bufferize.one_shot.interface import tensor_arguments, tensors
from pyopt.bufferize.one_shot.options import BufferizationOptions
from pyopt.dialects import memref
from pyopt.manager import Instrumentation, Pass, PassManager
from pyopt.report.profile import MemoryProfile, profile
from pyopt.syntax import PrintOptions, print_op

_COPY_ON_EVERY_WRITE = (
    "convert-elementwise-to-linalg,one-shot-bufferize{bufferize-function-boundaries copy-before-write},"
    "buffer-deallocation-pipeline,optimize-allocation-liveness"
)


class Snapshot(NamedTuple):
    """The IR after a pass, deflated; None if the pass left it as it was."""

    name: str
    text: bytes | None


class Record(Instrumentation):
    def __init__(self) -> None:
        self.stages: list[Snapshot] = []
        self.explanations: list[Explanation] = []
        self.alias_sets: dict[int, dict[str, int]] = {}
        """For the offset of an op in the source, the number of the alias set of each tensor that it names."""
        self.memory: MemoryProfile | None = None
        """Of the last IR that had heap buffers."""
        self.baseline: MemoryProfile | None = None
        """Of the input, if every write copied first."""
        self._last: bytes | None = None
        self._revision: int | None = None

    def before_pass(self, step: Pass, op: ir.Op) -> None:
        if isinstance(step, OneShotBufferize):
            self._find_alias_sets(op, step)

    def after_pass(self, step: Pass, op: ir.Op) -> None:
        root = op.outermost()
        text = self._last
        if self._revision != ir.revision(root):
            self._revision = ir.revision(root)
            text = zlib.compress(print_op(root, PrintOptions(elide_elements_above=16)).encode(errors="replace"), 1)
        self.stages.append(Snapshot(repr(step), None if text == self._last else text))
        if text != self._last and any(root.walk(memref.Alloc)):
            self.memory = profile(root)
        self._last = text

    def _find_alias_sets(self, root: ir.Op, options: BufferizationOptions) -> None:
        numbers: dict[object, int] = {}
        for analysis in analyse(root, options):
            for op in analysis.facts.order.post_order:
                for value in tensors(op.operands + op.results) + tensor_arguments(op):
                    if value.name and isinstance(op.location, ir.Position):
                        number = numbers.setdefault(analysis.alias_set(value), len(numbers))
                        self.alias_sets.setdefault(op.location.offset, {})[value.name] = number


@contextmanager
def recording(module: ir.Op, manager: PassManager) -> Iterator[Record]:
    """Run `manager` on `module` within this, and then give the record to `render`."""
    record, source = Record(), module.clone()
    manager.instrumentation.append(record)
    try:
        with explain_copies() as record.explanations:
            yield record
    finally:
        manager.instrumentation.remove(record)
    record.baseline = _baseline(source) if record.alias_sets else None


def _baseline(source: ir.Op) -> MemoryProfile | None:
    with explain_copies() as unwanted:
        try:
            PassManager(PassManager.parse(_COPY_ON_EVERY_WRITE).passes, verify_each=False).run(source)
        except ir.Error:  # the run that is reported had options that this lacks
            return None
        finally:
            unwanted.clear()  # or an enclosing `explain_copies` would list them
    return profile(source)

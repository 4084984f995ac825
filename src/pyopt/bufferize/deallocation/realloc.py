"""Spells out `memref.realloc`, so that its allocation and its free can be seen."""

from __future__ import annotations

from pyopt.dialects import memref, scf
from pyopt.ir import Builder, Op
from pyopt.manager import Pass, option
from pyopt.rewrite.emit.arithmetic import as_values, compare, emit, insert, size_of
from pyopt.rewrite.emit.control import within


class ExpandRealloc(Pass, name="expand-realloc"):
    """Turn memref.realloc into a test, an allocation and a copy."""

    emit_deallocs: bool = option(default=True, help="Free the old buffer when a new one is made")

    def run(self, op: Op) -> None:
        for realloc in op.walk(memref.Realloc):
            expand_realloc(realloc, free_source=self.emit_deallocs)


def expand_realloc(op: memref.Realloc, *, free_source: bool) -> None:
    """A buffer that grows is copied to a new one; one that does not is viewed with its new size."""
    source, type = op.source, op.result.type
    with Builder.before(op):
        new_size = op.dynamic_result_size or type.static_shape[0]
        old, new = as_values([size_of(source, 0), new_size])
        choice = insert(scf.If.build(compare("ult", old, new), [type]))
        with within(choice.then_block):
            larger = insert(memref.Alloc([new] if type.dynamic_dims else [], type, alignment=op.alignment)).result
            insert(memref.Copy(source, emit(memref.SubView.of(larger, [0], [old], [1]))))
            if free_source:
                insert(memref.Dealloc(source))
            insert(scf.Yield([larger]))
        with within(choice.else_region.entry):
            view = memref.ReinterpretCast(source=source, offsets=[0], sizes=[new_size], strides=[1], result=type)
            insert(scf.Yield([emit(view)]))
    op.replace_with(choice.results)

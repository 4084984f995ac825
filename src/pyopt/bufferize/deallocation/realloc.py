"""Spells out `memref.realloc`, so that its allocation and its free can be seen."""

from __future__ import annotations

from pyopt.dialects import arith, memref, scf
from pyopt.ir import Builder, MemRefType, MixedIndex, Op, Value
from pyopt.manager import Pass, option


class ExpandRealloc(Pass, name="expand-realloc"):
    """Turn memref.realloc into a test, an allocation and a copy."""

    emit_deallocs: bool = option(default=True, help="Free the old buffer when a new one is made")

    def run(self, op: Op) -> None:
        for realloc in op.walk(memref.Realloc):
            expand_realloc(realloc, free_source=self.emit_deallocs)


def expand_realloc(op: memref.Realloc, *, free_source: bool) -> None:
    """A buffer that grows is copied to a new one; one that does not is viewed with its new size."""
    builder, source, type = Builder.before(op), op.source, op.result.type
    old_size = _size(builder, source)
    new_size = op.dynamic_result_size or type.static_shape[0]
    sizes = [
        size if isinstance(size, Value) else builder.emit(arith.Constant.of(size)) for size in (old_size, new_size)
    ]
    choice = builder.insert(scf.If.build(builder.emit(arith.CmpI("ult", *sizes)), [type]))

    grow = builder.at(choice.then_block)
    larger = grow.insert(memref.Alloc(sizes[1:] if type.dynamic_dims else [], type, alignment=op.alignment)).result
    grow.insert(memref.Copy(source, grow.emit(memref.SubView.of(larger, [0], [sizes[0]], [1]))))
    if free_source:
        grow.insert(memref.Dealloc(source))
    grow.insert(scf.Yield([larger]))

    keep = builder.at(choice.else_region.entry)
    view = memref.ReinterpretCast(source=source, offsets=[0], sizes=[new_size], strides=[1], result=type)
    keep.insert(scf.Yield([keep.emit(view)]))
    op.replace_with(choice.results)


def _size(builder: Builder, row: Value[MemRefType]) -> MixedIndex:
    size = row.type.shape[0]
    return builder.emit(memref.Dim(row, builder.emit(arith.Constant.of(0)))) if size is None else size

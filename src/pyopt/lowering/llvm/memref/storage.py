"""Lowers the ops that own memory: on the heap, on the stack, and in globals."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects import llvm, memref
from pyopt.ir import MixedIndex, Value
from pyopt.lowering.llvm.descriptors import Descriptor
from pyopt.lowering.llvm.driver import LLVM_PATTERNS
from pyopt.lowering.llvm.emitter import tentative
from pyopt.lowering.llvm.functions.stack import inline_alloca_scope
from pyopt.lowering.llvm.rewriter import LLVMRewriter
from pyopt.lowering.llvm.types import nested_array
from pyopt.rewrite import Patterns
from pyopt.rewrite.emit import as_value, constant, dense_strides, emit, insert, maximum, minimum, product, remainder

_NOT_ALLOCATED = 0xDEADBEEF
"""The allocated pointer of a global, by which callers know not to free it."""


@LLVM_PATTERNS.on(memref.Alloc, memref.Alloca)
def _allocate(op: memref.AllocLike, rewriter: LLVMRewriter, use_aligned_alloc: bool = False) -> bool:
    type = op.result.type
    layout = memref.strided_layout(type)
    if isinstance(type.layout, ir.AffineMap) and None in (layout.offset, *layout.strides):
        return rewriter.fail(f"the strides of {type} depend on symbols; write them as a strided layout")
    is_bare = isinstance(op, memref.Alloc) and rewriter.has_bare_pointers(op)
    if is_bare and any(number is not None and number < 0 for number in (layout.offset, *layout.strides)):
        return rewriter.fail(f"with its negative stride or offset, {type} could not be freed through 'llvm.bareptr'")
    sizes = rewriter.fill(type.shape, op.dynamic_sizes)
    if type.layout is None:
        offset: MixedIndex = 0
        before: MixedIndex = 0
        strides, count = dense_strides(sizes), product(sizes)
    else:
        offset, *strides = rewriter.fill([layout.offset, *layout.strides], op.symbol_operands)
        before, after = _reach(offset, sizes, strides)
        if op.alignment and before != 0:  # the aligned pointer lies `before` elements into the block
            before = _round_up(before, op.alignment)
        count = before + after
    if isinstance(op, memref.Alloc):
        allocated, aligned = _allocate_on_heap(rewriter, type, count, op.alignment, is_bare, use_aligned_alloc)
    else:
        slot = llvm.Alloca(as_value(count), rewriter.types(type.element), rewriter.types.pointer_type(type))
        slot.alignment = op.alignment
        allocated = aligned = emit(slot)
    aligned = rewriter.advance(aligned, before, rewriter.types(type.element))
    return rewriter.replace_memref(op, Descriptor(allocated, aligned, offset, sizes, strides))


ALIGNED_ALLOC = Patterns()


@ALIGNED_ALLOC.on(memref.Alloc, benefit=2)
def _allocate_aligned(op: memref.Alloc, rewriter: LLVMRewriter) -> bool:
    return _allocate(op, rewriter, use_aligned_alloc=True)


def _reach(offset: MixedIndex, sizes: list[MixedIndex], strides: list[MixedIndex]) -> tuple[MixedIndex, MixedIndex]:
    """How many elements lie before the aligned pointer, by a negative stride or offset, and how many from it on."""

    def distance(sign: int) -> MixedIndex:
        steps = [(size - 1) * maximum(stride * sign, 0) for size, stride in zip(sizes, strides, strict=True)]
        return sum(steps, offset * sign)

    return maximum(distance(-1), 0), maximum(distance(1) + 1, 0)


def _round_up(number: MixedIndex, multiple: int) -> Value:
    """Rounds as MLIR does and folds nothing, so that the interpreter can tell the slack from the buffer."""
    bumped = as_value(number) + constant(multiple - 1)
    return bumped - remainder(bumped, constant(multiple))


def _allocate_on_heap(
    rewriter: LLVMRewriter,
    type: ir.MemRefType,
    count: MixedIndex,
    alignment: int | None,
    is_bare: bool,
    use_aligned_alloc: bool,
) -> tuple[Value, Value]:
    """The allocated and the aligned pointer. For more alignment than `malloc` gives, it is asked for more bytes.

    A buffer that may be freed through a bare pointer comes from `aligned_alloc` instead, so that the two are one.
    """
    element = rewriter.types(type.element)
    alignment = max(alignment or 1, llvm.alignment_of(element))
    usual = 2 * llvm.size_of(rewriter.types.index)  # `malloc` aligns to two words
    slack = alignment if alignment > usual else 0
    size = as_value(count * llvm.size_of(element))
    if use_aligned_alloc or (slack and is_bare):
        (block,) = rewriter.call("aligned_alloc", [as_value(slack or usual), _round_up(size, slack or usual)], llvm.PTR)
        slack = 0
    elif not slack:
        (block,) = rewriter.call("malloc", [size], llvm.PTR)
    else:  # the sum is never folded, so that the interpreter can tell the slack from the buffer
        (block,) = rewriter.call("malloc", [size + slack], llvm.PTR)
    allocated = rewriter.in_space(block, rewriter.types.pointer_type(type))
    if not slack:
        return allocated, allocated
    # Stepping from the block, unlike `inttoptr`, lets LLVM see that the buffer overlaps no other.
    address = emit(llvm.PtrToInt(allocated, rewriter.types.index))
    return allocated, rewriter.advance(allocated, -address & (alignment - 1), ir.I8)


@LLVM_PATTERNS.on(memref.Dealloc)
def _dealloc(op: memref.Dealloc, rewriter: LLVMRewriter) -> bool:
    rewriter.call("free", [rewriter.in_space(rewriter.buffer(op.memref).allocated, llvm.PTR)])
    return rewriter.erase(op)


@LLVM_PATTERNS.on(memref.Realloc)
def _realloc(op: memref.Realloc, rewriter: LLVMRewriter) -> bool:
    """Goes through `memref.alloc` and `memref.dealloc`, so that patterns which override those serve here too."""
    new = emit(memref.Alloc(op.operands[1:], op.result.type, alignment=op.alignment))
    (old_size,), (new_size,) = rewriter.descriptor(op.source).sizes, rewriter.descriptor(new).sizes
    length = minimum(old_size, new_size) * llvm.size_of(rewriter.types(op.source.type.element))
    insert(llvm.Memcpy(rewriter.address(new, ()), rewriter.address(op.source, ()), as_value(length)))
    insert(memref.Dealloc(op.source))
    return rewriter.replace(op, new)


LLVM_PATTERNS.on(memref.AllocaScope)(inline_alloca_scope)


@LLVM_PATTERNS.on(memref.Global)
def _global(op: memref.Global, rewriter: LLVMRewriter) -> bool:
    if not rewriter.require_types([op.type]):
        return False
    if not (memref.is_contiguous(op.type) and memref.strided_layout(op.type).offset == 0):
        return rewriter.fail(f"its elements must lie in dense rows, unlike those of {op.type}")
    element, contents = rewriter.types(op.type.element), op.initial_value
    type = nested_array(op.type.static_shape, element)
    linkage = "external" if contents is None or op.visibility == "public" else "private"
    value = _initial_value(rewriter, contents, element) if isinstance(contents, ir.ElementsAttr) else None
    space = rewriter.types.pointer_type(op.type).space
    new = insert(
        llvm.Global(op.sym_name, type, value, linkage, op.constant, alignment=op.alignment, address_space=space)
    )
    if contents is ir.UNIT:
        new.initializer.insert(ir.Block())
        with rewriter.at(new.initializer.entry):
            insert(llvm.Return(emit(llvm.Undef(type))))
    return rewriter.erase(op)


def _initial_value(rewriter: LLVMRewriter, contents: ir.ElementsAttr, element: ir.Type) -> ir.Attribute:
    """The same bytes under the element type that LLVM has. A global of rank 0 is a scalar."""
    if isinstance(contents, ir.SparseElementsAttr):
        contents = contents.to_dense()
    if isinstance(contents, ir.DenseResourceAttr) and contents.type.rank and contents.type.element is element:
        return contents
    if not isinstance(contents, ir.DenseElementsAttr | ir.DenseResourceAttr):
        return contents
    is_complex, data = isinstance(contents.type.element, ir.ComplexType), rewriter.data_of(contents)
    dense = ir.DenseElementsAttr(contents.type if is_complex else contents.type.replace(element=element), data)
    if dense.type.rank:
        return dense
    return ir.ArrayAttr(tuple(dense.scalars())) if is_complex else dense.scalars()[0]


@LLVM_PATTERNS.on(memref.GetGlobal)
def _get_global(op: memref.GetGlobal, rewriter: LLVMRewriter) -> bool:
    type = op.result.type
    pointer = rewriter.types.pointer_type(type)
    allocated = tentative(llvm.IntToPtr(as_value(_NOT_ALLOCATED), pointer))
    aligned = tentative(llvm.AddressOf(op.global_name, pointer))
    sizes = type.static_shape
    return rewriter.replace_memref(op, Descriptor(allocated, aligned, 0, sizes, dense_strides(sizes)))

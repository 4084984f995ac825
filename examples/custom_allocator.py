"""Lower memref.alloc to a chip's own allocator in place of malloc.

python examples/custom_allocator.py
pyopt examples/mlp.mlir --load examples/custom_allocator.py --lower-to-llvm-pipeline
"""

import pyopt
from pyopt.dialects import llvm, memref
from pyopt.lowering.llvm import LLVM_PATTERNS, Descriptor, LLVMRewriter, dense_strides
from pyopt.rewrite.emit import product


@LLVM_PATTERNS.on(memref.Alloc, benefit=2)  # the built-in patterns have the benefit 1
def chip_alloc(op: memref.Alloc, rewriter: LLVMRewriter) -> bool:
    """Calls `void *chip_alloc(size_t size, size_t alignment)`."""
    type = op.result.type
    if type.layout is not None:
        raise op.error(f"asks for {type}, but the chip's buffers have dense rows")
    element = rewriter.types(type.element)
    sizes = rewriter.fill(type.shape, op.dynamic_sizes)
    size = product(sizes) * llvm.size_of(element)
    alignment = op.alignment or llvm.alignment_of(element)
    (block,) = rewriter.call("chip_alloc", [rewriter.value(size), rewriter.value(alignment)], llvm.PTR)
    pointer = rewriter.in_space(block, rewriter.types.pointer_type(type))
    return rewriter.replace_memref(op, Descriptor(pointer, pointer, 0, sizes, dense_strides(rewriter, sizes)))


@LLVM_PATTERNS.on(memref.Dealloc, benefit=2)
def chip_free(op: memref.Dealloc, rewriter: LLVMRewriter) -> bool:
    """Calls `void chip_free(void *block)`."""
    rewriter.call("chip_free", [rewriter.in_space(rewriter.buffer(op.memref).allocated, llvm.PTR)])
    return rewriter.erase(op)


PROGRAM = """
func.func @round_trip(%n: index, %x: f32) -> f32 {
  %c0 = arith.constant 0 : index
  %buffer = memref.alloc(%n) {alignment = 64} : memref<?x4xf32>
  memref.store %x, %buffer[%c0, %c0] : memref<?x4xf32>
  %y = memref.load %buffer[%c0, %c0] : memref<?x4xf32>
  memref.dealloc %buffer : memref<?x4xf32>
  return %y : f32
}
"""

if __name__ == "__main__":
    module = pyopt.parse(PROGRAM)
    pyopt.PassManager.parse("convert-to-llvm{full}").run(module)
    print(module)

"""One-Shot Bufferize: gives every tensor a buffer, and copies only where a write would destroy what is still needed.

A tensor never changes, so `tensor.insert` gives a new one. But the op is in *destination-passing style*: its result is
tied to one operand, the destination, whose buffer it can update. For each tensor operand there is thus one decision:

    %u = tensor.insert %x into %t[%i]

    in place                                    out of place
      memref.store %x, %t[%i]                     %u = memref.alloc()
                                                  memref.copy %t, %u
                                                  memref.store %x, %u[%i]

No other buffer is ever considered. The pass has three steps, which `driver.py` runs:

1. `analysis/` decides each operand. It sees an op only through the op's `Model` (`interface.py`), which is MLIR's
   BufferizableOpInterface. Read `analysis/decisions.py` first, and then `analysis/conflicts.py`.
2. `copies.py` gives each operand that is out of place a new tensor, and says whether that needs the old contents.
3. `rewrite.py` has each model replace its op by one on memrefs, of the types that `buffer_types.py` infers.

Some ops copy in step 3, whatever was decided. `tensor.pad` and `tensor.concat` have no destination, and copy their
operands into a new buffer. `tensor.insert_slice` copies its source, unless that is already the matching slice. A
call or a return copies if its type states a layout that the buffer may lack. `tensor.reshape` copies a buffer whose
type has any layout, and `tensor.collapse_shape` one whose type does not show that, among the dimensions that it
merges, each stride is the next stride times the next size:

    memref<2x4xf32, strided<[4, 1], offset: ?>>     Two whole rows of a matrix collapse into a view.
    memref<2x4xf32, strided<[8, 1]>>                Two half rows have a gap between them, and are copied.
    memref<2x4xf32, strided<[?, ?], offset: ?>>     An argument of a function may have gaps, and is copied too.
"""

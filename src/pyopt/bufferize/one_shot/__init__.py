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
reshape copies a buffer that may have gaps, and so does a call or a return whose type states a layout that the buffer
may lack.
"""

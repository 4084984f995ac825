// The store through %view comes after %r is computed, so the two must not share the buffer of %e.

// RUN: pyopt %s --one-shot-bufferize=bufferize-function-boundaries \
// RUN:   --convert-linalg-to-loops --check-each --trials=24 | FileCheck %s
// RUN: pyopt %s --one-shot-bufferize="bufferize-function-boundaries precise-analysis" \
// RUN:   --convert-linalg-to-loops --check-each --trials=24 | FileCheck %s
// RUN: pyopt %s --one-shot-bufferize="bufferize-function-boundaries analysis-heuristic=top-down" \
// RUN:   --convert-linalg-to-loops --check-each --trials=24 | FileCheck %s
// RUN: pyopt %s --one-shot-bufferize="bufferize-function-boundaries copy-before-write" \
// RUN:   --convert-linalg-to-loops --check-each --trials=24 | FileCheck %s
// CHECK-NOT: tensor<

!T = tensor<4xi32>

func.func @main(%a: !T, %b: !T, %v: i32, %f: i1) -> (!T, i32) {
  %c0 = arith.constant 0 : index
  %e = tensor.empty() : !T
  %m = bufferization.to_buffer %e : !T to memref<4xi32>
  %view = memref.cast %m : memref<4xi32> to memref<?xi32>
  %r = linalg.copy ins(%a : !T) outs(%e : !T) -> !T
  memref.store %v, %view[%c0] : memref<?xi32>
  return %r, %v : !T, i32
}

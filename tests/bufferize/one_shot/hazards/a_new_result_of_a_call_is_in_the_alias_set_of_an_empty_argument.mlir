// %p shares an alias set with %e, but has contents of its own, which the insert must copy.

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

func.func private @fresh_beside(%t: !T, %u: !T, %f: i1) -> !T {
  %g = bufferization.alloc_tensor() copy(%u) : !T
  %unused = arith.select %f, %t, %g : !T
  return %g : !T
}

func.func @main(%a: !T, %b: !T, %v: i32, %f: i1) -> (!T, i32) {
  %c0 = arith.constant 0 : index
  %e = tensor.empty() : !T
  %p = call @fresh_beside(%e, %a, %f) : (!T, !T, i1) -> !T
  %r = tensor.insert %v into %p[%c0] : !T
  %x = tensor.extract %p[%c0] : !T
  return %r, %x : !T, i32
}

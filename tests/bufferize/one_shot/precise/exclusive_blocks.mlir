// No path leads from the write to the read, though the read does not dominate the write.

// RUN: pyopt %s --one-shot-bufferize=bufferize-function-boundaries \
// RUN:   --check-each --trials=24 | FileCheck %s
// CHECK: memref.copy
// CHECK-NOT: {{memref.copy|tensor<}}

// RUN: pyopt %s --one-shot-bufferize="bufferize-function-boundaries precise-analysis" \
// RUN:   --check-each --trials=24 | FileCheck %s --check-prefix=PRECISE
// PRECISE-NOT: {{memref.copy|tensor<}}

!T = tensor<4xi32>

func.func @main(%a: !T, %v: i32, %f: i1) -> (!T, i32) {
  %c1 = arith.constant 1 : index
  %t = linalg.add ins(%a, %a : !T, !T) outs(%a : !T) -> !T
  cf.cond_br %f, ^write, ^read
^write:
  %u = tensor.insert %v into %t[%c1] : !T
  return %u, %v : !T, i32
^read:
  return %t, %v : !T, i32
}

// The addition would overwrite %p before it is read. One of the two gets a new buffer, with nothing to copy.

// RUN: pyopt %s --one-shot-bufferize=bufferize-function-boundaries \
// RUN:   --check-each --trials=24 | FileCheck %s
// CHECK-NOT: {{memref.copy|tensor<}}

!T = tensor<4xi32>

func.func @main(%a: !T, %b: !T, %v: i32, %f: i1) -> (!T, i32) {
  %c1 = arith.constant 1 : index
  %e = tensor.empty() : !T
  %p = linalg.fill ins(%v : i32) outs(%e : !T) -> !T
  %r = linalg.add ins(%a, %b : !T, !T) outs(%e : !T) -> !T
  %x = tensor.extract %p[%c1] : !T
  return %r, %x : !T, i32
}

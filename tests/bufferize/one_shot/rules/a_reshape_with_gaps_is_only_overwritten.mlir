// The reshape needs a dense buffer, but nothing reads its contents.

// RUN: pyopt %s --one-shot-bufferize=bufferize-function-boundaries \
// RUN:   --check-each --trials=24 | FileCheck %s
// CHECK-NOT: {{memref.copy|tensor<}}

!T = tensor<4xi32>

func.func @main(%a: !T, %b: !T, %v: i32, %f: i1) -> (!T, i32) {
  %c1 = arith.constant 1 : index
  %x = tensor.extract %b[%c1] : !T
  %shape = arith.constant dense<4> : tensor<1xindex>
  %t = tensor.reshape %a(%shape) : (!T, tensor<1xindex>) -> !T
  %r = linalg.fill ins(%v : i32) outs(%t : !T) -> !T
  return %r, %x : !T, i32
}

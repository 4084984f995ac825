// The callee writes in place, and nothing reads %a afterwards.

// RUN: pyopt %s --one-shot-bufferize=bufferize-function-boundaries \
// RUN:   --check-each --trials=24 | FileCheck %s
// CHECK-NOT: {{memref.copy|tensor<}}

!T = tensor<4xi32>

func.func private @set(%t: !T, %v: i32) -> !T {
  %c0 = arith.constant 0 : index
  %u = tensor.insert %v into %t[%c0] : !T
  return %u : !T
}

func.func @main(%a: !T, %b: !T, %v: i32, %f: i1) -> (!T, i32) {
  %c0 = arith.constant 0 : index
  %x = tensor.extract %a[%c0] : !T
  %r = func.call @set(%a, %v) : (!T, i32) -> !T
  return %r, %x : !T, i32
}

// %s[1] is %a[3].

// RUN: pyopt %s --one-shot-bufferize=bufferize-function-boundaries \
// RUN:   --check-each --trials=24 | FileCheck %s
// CHECK: memref.copy
// CHECK-NOT: {{memref.copy|tensor<}}

// RUN: pyopt %s --one-shot-bufferize="bufferize-function-boundaries precise-analysis" \
// RUN:   --check-each --trials=24 | FileCheck %s --check-prefix=PRECISE
// PRECISE: memref.copy
// PRECISE-NOT: {{memref.copy|tensor<}}

!T = tensor<4xi32>

func.func @main(%a: !T, %v: i32, %f: i1) -> (!T, i32) {
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %s = tensor.extract_slice %a[1] [2] [2] : !T to tensor<2xi32>
  %u = tensor.insert %v into %s[%c1] : tensor<2xi32>
  %x = tensor.extract %a[%c3] : !T
  %y = tensor.extract %u[%c1] : tensor<2xi32>
  %r = tensor.from_elements %x, %y, %x, %y : !T
  return %r, %x : !T, i32
}

// Every path from the first write to the second passes the definition of %u.

// RUN: pyopt %s --one-shot-bufferize=bufferize-function-boundaries \
// RUN:   --check-each --trials=24 | FileCheck %s
// CHECK-COUNT-2: memref.copy
// CHECK-NOT: {{memref.copy|tensor<}}

// RUN: pyopt %s --one-shot-bufferize="bufferize-function-boundaries precise-analysis" \
// RUN:   --check-each --trials=24 | FileCheck %s --check-prefix=PRECISE
// PRECISE-NOT: {{memref.copy|tensor<}}

!T = tensor<4xi32>

func.func @main(%a: !T, %v: i32, %f: i1) -> (!T, i32) {
  %c1 = arith.constant 1 : index
  cf.cond_br %f, ^write, ^join(%a : !T)
^write:
  %t = tensor.insert %v into %a[%c1] : !T
  cf.br ^join(%t : !T)
^join(%u: !T):
  %r = tensor.insert %v into %u[%c1] : !T
  return %r, %v : !T, i32
}

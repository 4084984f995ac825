// %e is allocated anew in each iteration, so it is never the buffer of %r.

// RUN: pyopt %s --one-shot-bufferize=bufferize-function-boundaries \
// RUN:   --check-each --trials=24 | FileCheck %s
// CHECK-NOT: {{memref.copy|tensor<}}

!T = tensor<4xi32>

func.func @main(%a: !T, %b: !T, %v: i32, %f: i1) -> (!T, i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  cf.br ^head(%c0, %a : index, !T)
^head(%i: index, %r: !T):
  %again = arith.cmpi ult, %i, %c3 : index
  cf.cond_br %again, ^body, ^end
^body:
  %e = tensor.empty() : !T
  %new = linalg.add ins(%r, %b : !T, !T) outs(%e : !T) -> !T
  %next = arith.addi %i, %c1 : index
  cf.br ^head(%next, %new : index, !T)
^end:
  %x = tensor.extract %r[%c1] : !T
  return %r, %x : !T, i32
}

// %e is written again after the loop, so the buffers must keep their positions.

// RUN: pyopt %s --one-shot-bufferize="bufferize-function-boundaries allow-return-allocs-from-loops" \
// RUN:   --check-each --trials=24 | FileCheck %s
// CHECK-COUNT-2: memref.copy
// CHECK-NOT: {{memref.copy|tensor<}}

// RUN: pyopt %s --one-shot-bufferize="bufferize-function-boundaries allow-return-allocs-from-loops precise-analysis" \
// RUN:   --check-each --trials=24 | FileCheck %s --check-prefix=PRECISE
// PRECISE-COUNT-2: memref.copy
// PRECISE-NOT: {{memref.copy|tensor<}}

!T = tensor<4xi32>

func.func @main(%a: !T, %v: i32, %f: i1) -> (!T, i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %e = tensor.empty() : !T
  %g = tensor.empty() : !T
  %p = linalg.add ins(%a, %a : !T, !T) outs(%e : !T) -> !T
  %q = linalg.mul ins(%a, %a : !T, !T) outs(%g : !T) -> !T
  %r:2 = scf.for %i = %c0 to %c3 step %c1 iter_args(%s = %p, %t = %q) -> (!T, !T) {
    %u = linalg.add ins(%s, %t : !T, !T) outs(%s : !T) -> !T
    scf.yield %t, %u : !T, !T
  }
  %w = linalg.fill ins(%v : i32) outs(%e : !T) -> !T
  %x = tensor.extract %w[%c1] : !T
  return %r#1, %x : !T, i32
}

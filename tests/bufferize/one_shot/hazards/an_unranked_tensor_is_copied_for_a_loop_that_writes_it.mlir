// %u is read after the loop, which therefore needs a copy, of a rank that its type does not state.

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
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %u = tensor.cast %a : !T to tensor<*xi32>
  %w = scf.for %i = %c0 to %c2 step %c1 iter_args(%p = %u) -> tensor<*xi32> {
    %t = tensor.cast %p : tensor<*xi32> to !T
    %s = tensor.insert %v into %t[%i] : !T
    %q = tensor.cast %s : !T to tensor<*xi32>
    scf.yield %q : tensor<*xi32>
  }
  %r = tensor.cast %w : tensor<*xi32> to !T
  %old = tensor.cast %u : tensor<*xi32> to !T
  %x = tensor.extract %old[%c0] : !T
  return %r, %x : !T, i32
}

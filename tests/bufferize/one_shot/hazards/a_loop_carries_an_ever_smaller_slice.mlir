// What the loop yields is a part of its iteration argument, and so not equivalent to it.

// RUN: pyopt %s --one-shot-bufferize="bufferize-function-boundaries allow-return-allocs-from-loops" \
// RUN:   --convert-linalg-to-loops --check-each --trials=24 | FileCheck %s
// RUN: pyopt %s --one-shot-bufferize="bufferize-function-boundaries allow-return-allocs-from-loops precise-analysis" \
// RUN:   --convert-linalg-to-loops --check-each --trials=24 | FileCheck %s
// RUN: pyopt %s --one-shot-bufferize="bufferize-function-boundaries allow-return-allocs-from-loops analysis-heuristic=top-down" \
// RUN:   --convert-linalg-to-loops --check-each --trials=24 | FileCheck %s
// RUN: pyopt %s --one-shot-bufferize="bufferize-function-boundaries allow-return-allocs-from-loops copy-before-write" \
// RUN:   --convert-linalg-to-loops --check-each --trials=24 | FileCheck %s
// CHECK-NOT: tensor<

!T = tensor<4xi32>

func.func @main(%a: !T, %b: !T, %v: i32, %f: i1) -> (!T, i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %d = tensor.cast %a : !T to tensor<?xi32>
  %w = scf.for %i = %c0 to %c2 step %c1 iter_args(%t = %d) -> tensor<?xi32> {
    %n = tensor.dim %t, %c0 : tensor<?xi32>
    %m = arith.subi %n, %c1 : index
    %s = tensor.extract_slice %t[1] [%m] [1] : tensor<?xi32> to tensor<?xi32>
    scf.yield %s : tensor<?xi32>
  }
  %u = tensor.insert %v into %w[%c0] : tensor<?xi32>
  %r = tensor.insert_slice %u into %b[0] [%c2] [1] : tensor<?xi32> into !T
  return %r, %v : !T, i32
}

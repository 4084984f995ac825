// The insertion skips only this iteration's slice of %a. It would read what earlier iterations filled.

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
  %c3 = arith.constant 3 : index
  %x = scf.for %i = %c0 to %c3 step %c1 iter_args(%sum = %v) -> i32 {
    %s = tensor.extract_slice %a[%i] [1] [1] : !T to tensor<1xi32>
    %u = linalg.fill ins(%v : i32) outs(%s : tensor<1xi32>) -> tensor<1xi32>
    %w = tensor.insert_slice %u into %a[%i] [1] [1] : tensor<1xi32> into !T
    %y = tensor.extract %w[%c0] : !T
    scf.yield %y : i32
  }
  return %b, %x : !T, i32
}

// %s lies in the part that it replaces, but in the other order, so it is not already in place.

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
  %p = tensor.extract_slice %a[1] [2] [1] : !T to tensor<2xi32>
  %s = tensor.extract_slice %p[1] [2] [-1] : tensor<2xi32> to tensor<2xi32>
  %r = tensor.insert_slice %s into %a[1] [2] [1] : tensor<2xi32> into !T
  return %r, %v : !T, i32
}

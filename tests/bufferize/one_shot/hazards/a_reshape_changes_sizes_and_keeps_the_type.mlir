// %row[0, 1] and %column[1, 0] are one element, though the types are equal and the indices differ.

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
  %c4 = arith.constant 4 : index
  %s = tensor.from_elements %c1, %c4 : tensor<2xindex>
  %z = tensor.from_elements %c4, %c1 : tensor<2xindex>
  %t = bufferization.alloc_tensor() copy(%a) : !T
  %row = tensor.reshape %t(%s) : (!T, tensor<2xindex>) -> tensor<?x?xi32>
  %column = tensor.reshape %row(%z) : (tensor<?x?xi32>, tensor<2xindex>) -> tensor<?x?xi32>
  %u = tensor.insert %v into %column[%c1, %c0] : tensor<?x?xi32>
  %x = tensor.extract %row[%c0, %c1] : tensor<?x?xi32>
  return %b, %x : !T, i32
}

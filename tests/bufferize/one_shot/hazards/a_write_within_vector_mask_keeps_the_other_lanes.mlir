// The vector is as large as the tensor, but the mask leaves two elements as they were.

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
  %lanes = vector.broadcast %v : i32 to vector<4xi32>
  %mask = vector.constant_mask [2] : vector<4xi1>
  %r = vector.mask %mask { vector.transfer_write %lanes, %a[%c0] : vector<4xi32>, !T } : vector<4xi1> -> !T
  %x = tensor.extract %a[%c0] : !T
  return %r, %x : !T, i32
}

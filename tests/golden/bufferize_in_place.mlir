// RUN: pyopt %s --one-shot-bufferize=bufferize-function-boundaries | FileCheck %s

// Nothing reads %t after the insert, so the insert writes to its buffer.

// CHECK-LABEL: func.func @update
// CHECK-SAME:    (%[[T:.*]]: memref<4xf32, strided<[?], offset: ?>>, %[[X:.*]]: f32, %[[I:.*]]: index)
// CHECK-NEXT:    memref.store %[[X]], %[[T]][%[[I]]]
// CHECK-NEXT:    return %[[T]]
func.func @update(%t: tensor<4xf32>, %x: f32, %i: index) -> tensor<4xf32> {
  %u = tensor.insert %x into %t[%i] : tensor<4xf32>
  return %u : tensor<4xf32>
}

// RUN: pyopt %s --one-shot-bufferize=bufferize-function-boundaries --check-each | FileCheck %s

// The old contents of %t are read after the insert, so the insert gets a copy.

// CHECK-LABEL: func.func @update
// CHECK:         %[[COPY:.*]] = memref.alloc
// CHECK-NEXT:    memref.copy %arg0, %[[COPY]]
// CHECK-NEXT:    memref.store %arg1, %[[COPY]]
// CHECK-NEXT:    memref.load %arg0
func.func @update(%t: tensor<4xf32>, %x: f32, %i: index) -> (tensor<4xf32>, f32) {
  %u = tensor.insert %x into %t[%i] : tensor<4xf32>
  %old = tensor.extract %t[%i] : tensor<4xf32>
  return %u, %old : tensor<4xf32>, f32
}

// RUN: pyopt %s --one-shot-bufferize=bufferize-function-boundaries --canonicalize --cse --check-each | FileCheck %s

// A slice that is taken, updated and put back where it was needs neither an allocation nor a copy.

// CHECK-LABEL: func.func @fill_half
// CHECK-NEXT:    %[[VIEW:.*]] = memref.subview %arg0[4] [4] [1]
// CHECK-NEXT:    linalg.fill ins(%arg1 : f32) outs(%[[VIEW]]
// CHECK-NEXT:    return %arg0
func.func @fill_half(%t: tensor<8xf32>, %x: f32) -> tensor<8xf32> {
  %half = tensor.extract_slice %t[4] [4] [1] : tensor<8xf32> to tensor<4xf32>
  %filled = linalg.fill ins(%x : f32) outs(%half : tensor<4xf32>) -> tensor<4xf32>
  %u = tensor.insert_slice %filled into %t[4] [4] [1] : tensor<4xf32> into tensor<8xf32>
  return %u : tensor<8xf32>
}

// RUN: pyopt %s --convert-linalg-to-loops --check-each

// One loop for each dimension, with the reduction innermost. The output is in linalg_to_loops.expected.
func.func @main(%a: memref<2x3xf32>, %b: memref<3x4xf32>, %c: memref<2x4xf32>) {
  linalg.matmul ins(%a, %b : memref<2x3xf32>, memref<3x4xf32>) outs(%c : memref<2x4xf32>)
  return
}

// Each trip of x = A @ x needs a new vector. The loop gets two buffers that change places, and allocates nothing itself.
//   pyopt examples/loop_buffers.mlir --bufferize-pipeline | pyopt-run - --random-inputs --check-leaks --stats
func.func @main(%a: tensor<4x4xf32>, %start: tensor<4xf32>) -> tensor<4xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c100 = arith.constant 100 : index
  %zero = arith.constant 0.0 : f32
  %end = scf.for %trip = %c0 to %c100 step %c1 iter_args(%x = %start) -> tensor<4xf32> {
    %empty = tensor.empty() : tensor<4xf32>
    %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<4xf32>) -> tensor<4xf32>
    %next = linalg.matvec ins(%a, %x : tensor<4x4xf32>, tensor<4xf32>) outs(%zeros : tensor<4xf32>) -> tensor<4xf32>
    scf.yield %next : tensor<4xf32>
  }
  return %end : tensor<4xf32>
}

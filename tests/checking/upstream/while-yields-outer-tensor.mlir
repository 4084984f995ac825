// mlir-opt --one-shot-bufferize='bufferize-function-boundaries allow-return-allocs-from-loops'
func.func @main(%t: tensor<8xi32>) -> tensor<8xi32> {
  %false = arith.constant false
  %true = arith.constant true
  %unused = scf.while (%again = %true, %carried = %t) : (i1, tensor<8xi32>) -> tensor<8xi32> {
    %sum = linalg.add ins(%t, %t : tensor<8xi32>, tensor<8xi32>) outs(%carried : tensor<8xi32>) -> tensor<8xi32>
    scf.condition(%again) %t : tensor<8xi32>
  } do {
  ^bb0(%carried: tensor<8xi32>):
    scf.yield %false, %t : i1, tensor<8xi32>
  }
  return %t : tensor<8xi32>
}

// mlir-opt --one-shot-bufferize='bufferize-function-boundaries allow-return-allocs-from-loops'
func.func @main(%long: tensor<8xi32>, %short: tensor<4xi32>, %x: i32) -> tensor<8xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %whole, %part = scf.for %i = %c0 to %c2 step %c1 iter_args(%a = %long, %b = %short) -> (tensor<8xi32>, tensor<4xi32>) {
    %new = tensor.insert_slice %short into %long[0] [4] [2] : tensor<4xi32> into tensor<8xi32>
    %slice = tensor.extract_slice %new[0] [4] [1] : tensor<8xi32> to tensor<4xi32>
    scf.yield %new, %slice : tensor<8xi32>, tensor<4xi32>
  }
  %unused = tensor.insert %x into %part[%c1] : tensor<4xi32>
  return %whole : tensor<8xi32>
}

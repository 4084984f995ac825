// mlir-opt --one-shot-bufferize='bufferize-function-boundaries allow-return-allocs-from-loops'
func.func private @twice(%t: tensor<4xi32>) -> (tensor<4xi32>, tensor<4xi32>) {
  return %t, %t : tensor<4xi32>, tensor<4xi32>
}
func.func @main(%t: tensor<4xi32>, %x: i32, %i: index) -> tensor<4xi32> {
  %first, %second = call @twice(%t) : (tensor<4xi32>) -> (tensor<4xi32>, tensor<4xi32>)
  %unused = tensor.insert %x into %first[%i] : tensor<4xi32>
  return %second : tensor<4xi32>
}

// mlir-opt --one-shot-bufferize='bufferize-function-boundaries allow-return-allocs-from-loops'
func.func @main(%t: tensor<4xi32>, %x: i32) -> tensor<4xi32> {
  cf.br ^next
^next:
  %unused = linalg.fill ins(%x : i32) outs(%t : tensor<4xi32>) -> tensor<4xi32>
  return %t : tensor<4xi32>
}

// A product of f16 matrices becomes a kernel that stages tiles in shared memory and multiplies them with mma.sync.
//   pyopt examples/gpu_matmul.mlir --gpu-pipeline="target=nvptx chip=sm_90" | pyopt-translate --mlir-to-asm
func.func @main(%a: tensor<64x32xf16>, %b: tensor<32x64xf16>, %c: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %sum = linalg.matmul ins(%a, %b : tensor<64x32xf16>, tensor<32x64xf16>) outs(%c : tensor<64x64xf32>) -> tensor<64x64xf32>
  return %sum : tensor<64x64xf32>
}

// A load from a 2x4 memref becomes a load from its aligned pointer at the offset 4 * i + j.
//   pyopt examples/strided_load.mlir --lower-to-llvm-pipeline | pyopt-translate --mlir-to-llvmir
func.func @load(%m: memref<2x4xf32>, %i: index, %j: index) -> f32 {
  %x = memref.load %m[%i, %j] : memref<2x4xf32>
  return %x : f32
}

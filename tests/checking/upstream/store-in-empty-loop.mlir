// mlir-opt --affine-loop-invariant-code-motion
func.func @main(%m: memref<8xi32>, %x: i32) {
  affine.for %i = 1 to 1 {
    affine.store %x, %m[1] : memref<8xi32>
  }
  return
}

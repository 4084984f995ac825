// Frames are added into windows that overlap. One thread for each element would race.
!windows = memref<32x16xf32, strided<[4, 1]>>
func.func @main(%frames: memref<32x16xf32>, %signal: memref<140xf32>) {
  %windows = memref.reinterpret_cast %signal to offset: [0], sizes: [32, 16], strides: [4, 1] : memref<140xf32> to !windows
  linalg.add ins(%frames, %windows : memref<32x16xf32>, !windows) outs(%windows : !windows)
  return
}

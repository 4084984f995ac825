// Threads take a branch apart on both sides of a call that waits. A copy of the call in each branch would hang.
func.func private @wait() attributes {no_inline} {
  gpu.barrier
  return
}
func.func @main(%in: memref<64xf32>, %out: memref<64xf32>) {
  %c1 = arith.constant 1 : index
  %c39 = arith.constant 39 : index
  %c64 = arith.constant 64 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1)
             workgroup(%tile: memref<64xf32, #gpu.address_space<workgroup>>) {
    %takes_part = arith.cmpi ule, %t, %c39 : index
    scf.if %takes_part {
      %x = memref.load %in[%t] : memref<64xf32>
      memref.store %x, %tile[%t] : memref<64xf32, #gpu.address_space<workgroup>>
    }
    func.call @wait() : () -> ()
    scf.if %takes_part {
      %mirrored = arith.subi %c39, %t : index
      %y = memref.load %tile[%mirrored] : memref<64xf32, #gpu.address_space<workgroup>>
      memref.store %y, %out[%t] : memref<64xf32>
    }
    gpu.terminator
  }
  return
}

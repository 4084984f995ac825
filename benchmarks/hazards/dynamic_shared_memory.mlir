// Lanes shuffle, and then exchange values through more shared memory than a kernel gets without asking.
!bytes = memref<?xi8, #gpu.address_space<workgroup>>
!tile = memref<64xf32, #gpu.address_space<workgroup>>
func.func @main(%m: memref<64xf32>) {
  %c1 = arith.constant 1 : index
  %c63 = arith.constant 63 : index
  %c64 = arith.constant 64 : index
  %start = arith.constant 51200 : index
  %size = arith.constant 51456 : i32
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1) dynamic_shared_memory_size %size {
    %distance = arith.constant 5 : i32
    %width = arith.constant 32 : i32
    %bytes = gpu.dynamic_shared_memory : !bytes
    %tile = memref.view %bytes[%start][] : !bytes to !tile
    %x = memref.load %m[%t] : memref<64xf32>
    %y, %valid = gpu.shuffle xor %x, %distance, %width : f32
    memref.store %y, %tile[%t] : !tile
    gpu.barrier
    %mirrored = arith.subi %c63, %t : index
    %z = memref.load %tile[%mirrored] : !tile
    memref.store %z, %m[%t] : memref<64xf32>
    gpu.terminator
  }
  return
}

// applies: wait_for_nothing
func.func @main(%x: i32) -> i32 {
  %start = gpu.wait async
  gpu.wait [%start]
  return %x : i32
}
// -----
// keeps: gpu.wait gpu.alloc
func.func @main(%x: i32) -> i32 {
  %start = gpu.wait async
  %buffer, %made = gpu.alloc async [%start] () : memref<4xi32>
  %freed = gpu.dealloc async [%made] %buffer : memref<4xi32>
  gpu.wait [%freed]
  return %x : i32
}
// -----
// applies: erase_unread_transfer
// folds: memref.dim
func.func @main(%m: memref<?xi32>, %n: index) -> index {
  %c0 = arith.constant 0 : index
  %size = memref.dim %m, %c0 : memref<?xi32>
  %unread = gpu.alloc (%size) : memref<?xi32>
  gpu.memcpy %unread, %m : memref<?xi32>, memref<?xi32>
  %same = memref.dim %unread, %c0 : memref<?xi32>
  gpu.dealloc %unread : memref<?xi32>
  return %same : index
}

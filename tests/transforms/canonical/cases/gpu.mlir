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

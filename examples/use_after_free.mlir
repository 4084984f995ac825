// The interpreter checks memory. A view does not keep its buffer alive, so the load is an error.
//   pyopt-run examples/use_after_free.mlir --input 1.5
func.func @main(%x: f32) -> f32 {
  %c0 = arith.constant 0 : index
  %buffer = memref.alloc() : memref<8xf32>
  %half = memref.subview %buffer[4] [4] [1] : memref<8xf32> to memref<4xf32, strided<[1], offset: 4>>
  memref.store %x, %half[%c0] : memref<4xf32, strided<[1], offset: 4>>
  memref.dealloc %buffer : memref<8xf32>
  %y = memref.load %half[%c0] : memref<4xf32, strided<[1], offset: 4>>
  return %y : f32
}

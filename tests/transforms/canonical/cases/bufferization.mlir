// applies: buffer_of_tensor_of_buffer tensor_of_buffer_of_tensor static_sizes
func.func @main(%m: memref<4xi32>, %t: tensor<4xi32>, %i: index, %x: i32) -> (i32, tensor<4xi32>, tensor<?xi32>) {
  %seen = bufferization.to_tensor %m restrict : memref<4xi32> to tensor<4xi32>
  %back = bufferization.to_buffer %seen : tensor<4xi32> to memref<4xi32, strided<[?], offset: ?>>
  %y = memref.load %back[%i] : memref<4xi32, strided<[?], offset: ?>>
  %buffer = bufferization.to_buffer %t : tensor<4xi32> to memref<4xi32>
  %u = bufferization.to_tensor %buffer : memref<4xi32> to tensor<4xi32>
  %c2 = arith.constant 2 : index
  %new = bufferization.alloc_tensor(%c2) : tensor<?xi32>
  %filled = linalg.fill ins(%x : i32) outs(%new : tensor<?xi32>) -> tensor<?xi32>
  return %y, %u, %filled : i32, tensor<4xi32>, tensor<?xi32>
}
// -----
// keeps: bufferization.to_tensor
func.func @main(%t: tensor<4xi32>, %i: index, %x: i32) -> tensor<4xi32> {
  %buffer = bufferization.to_buffer %t : tensor<4xi32> to memref<4xi32>
  memref.store %x, %buffer[%i] : memref<4xi32>
  %u = bufferization.to_tensor %buffer : memref<4xi32> to tensor<4xi32>
  return %u : tensor<4xi32>
}
// -----
// applies: clone_of_dying_buffer erase_unread_clone
func.func @main(%m: memref<4xi32>) -> memref<4xi32> {
  %unread = bufferization.clone %m : memref<4xi32> to memref<4xi32>
  memref.dealloc %unread : memref<4xi32>
  %first = bufferization.clone %m : memref<4xi32> to memref<4xi32>
  %second = bufferization.clone %first : memref<4xi32> to memref<4xi32>
  memref.dealloc %first : memref<4xi32>
  return %second : memref<4xi32>
}
// -----
// applies: drop_unowned_buffers
func.func @main(%m: memref<4xi32>, %owned: i1) -> (i1, i1, i1) {
  %false = arith.constant false
  %new = memref.alloc() : memref<4xi32>
  %a = bufferization.dealloc (%m : memref<4xi32>) if (%false) retain (%m : memref<4xi32>)
  %b:2 = bufferization.dealloc (%m, %new : memref<4xi32>, memref<4xi32>) if (%false, %owned) retain (%m, %new : memref<4xi32>, memref<4xi32>)
  memref.dealloc %new : memref<4xi32>
  return %a, %b#0, %b#1 : i1, i1, i1
}

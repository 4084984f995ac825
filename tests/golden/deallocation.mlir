// RUN: pyopt %s --buffer-deallocation-pipeline --check-each | FileCheck %s

// The temporary is freed. The buffer that is returned belongs to the caller.

// CHECK:     %[[TEMPORARY:.*]] = memref.alloc
// CHECK:     memref.copy %[[TEMPORARY]]
// CHECK:     memref.dealloc %[[TEMPORARY]] :
// CHECK-NOT: memref.dealloc
func.func @main(%x: f32) -> memref<4xf32> {
  %temporary = memref.alloc() : memref<4xf32>
  linalg.fill ins(%x : f32) outs(%temporary : memref<4xf32>)
  %result = memref.alloc() : memref<4xf32>
  memref.copy %temporary, %result : memref<4xf32> to memref<4xf32>
  return %result : memref<4xf32>
}

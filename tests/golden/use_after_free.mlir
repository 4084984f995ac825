// RUN: not pyopt-run %s 2>&1 | FileCheck %s

// A fault is reported at its op, with the life of the buffer.
func.func @main() -> f32 {
  %m = memref.alloc() : memref<f32>
  memref.dealloc %m : memref<f32>
  %x = memref.load %m[] : memref<f32>
  return %x : f32
}

// CHECK: use_after_free.mlir:7:8: error: use after free
// CHECK: use_after_free.mlir:5:8: note: allocated here
// CHECK: use_after_free.mlir:6:3: note: freed here

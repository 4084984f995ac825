// RUN: pyopt %s --cse --check-each | FileCheck %s

// Two loads are one, unless a store lies between them.

// CHECK:      %[[BEFORE:.*]] = memref.load
// CHECK-NEXT: memref.store
// CHECK-NEXT: %[[AFTER:.*]] = memref.load
// CHECK-NEXT: return %[[BEFORE]], %[[BEFORE]], %[[AFTER]]
func.func @main(%m: memref<f32>, %x: f32) -> (f32, f32, f32) {
  %a = memref.load %m[] : memref<f32>
  %b = memref.load %m[] : memref<f32>
  memref.store %x, %m[] : memref<f32>
  %c = memref.load %m[] : memref<f32>
  return %a, %b, %c : f32, f32, f32
}

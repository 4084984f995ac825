// RUN: pyopt %s --one-shot-bufferize=bufferize-function-boundaries --check-each | FileCheck %s

// The read comes before the write, but the next trip reads again. So each trip writes to a copy.

// CHECK:      scf.for
// CHECK-NEXT:   memref.load %arg0
// CHECK:        %[[COPY:.*]] = memref.alloc
// CHECK:        memref.store %{{.*}}, %[[COPY]]
func.func @main(%t: tensor<4xi32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %n step %c1 {
    %old = tensor.extract %t[%c0] : tensor<4xi32>
    %twice = arith.addi %old, %old : i32
    %u = tensor.insert %twice into %t[%c0] : tensor<4xi32>
    %new = tensor.extract %u[%i] : tensor<4xi32>
    vector.print %new : i32
  }
  return
}

// MLIR lets the iterations race on %a, since nothing reads it. The precise analysis gives each a buffer.

// RUN: pyopt %s --one-shot-bufferize="bufferize-function-boundaries precise-analysis" \
// RUN:   --check-each --trials=24 | FileCheck %s
// CHECK: scf.forall
// CHECK-NEXT: memref.alloc

func.func @main(%a: tensor<4xi32>, %v: i32) -> i32 {
  scf.forall (%i) in (2) {
    %unread = linalg.fill ins(%v : i32) outs(%a : tensor<4xi32>) -> tensor<4xi32>
  }
  return %v : i32
}

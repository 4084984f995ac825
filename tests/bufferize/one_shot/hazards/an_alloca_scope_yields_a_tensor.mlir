// A write within the scope conflicts with a read after it.

// RUN: pyopt %s --one-shot-bufferize=bufferize-function-boundaries \
// RUN:   --convert-linalg-to-loops --check-each --trials=24 | FileCheck %s
// RUN: pyopt %s --one-shot-bufferize="bufferize-function-boundaries precise-analysis" \
// RUN:   --convert-linalg-to-loops --check-each --trials=24 | FileCheck %s
// RUN: pyopt %s --one-shot-bufferize="bufferize-function-boundaries analysis-heuristic=top-down" \
// RUN:   --convert-linalg-to-loops --check-each --trials=24 | FileCheck %s
// RUN: pyopt %s --one-shot-bufferize="bufferize-function-boundaries copy-before-write" \
// RUN:   --convert-linalg-to-loops --check-each --trials=24 | FileCheck %s
// CHECK-NOT: tensor<

!T = tensor<4xi32>

func.func @main(%a: !T, %b: !T, %v: i32, %f: i1) -> (!T, i32) {
  %c0 = arith.constant 0 : index
  %r = memref.alloca_scope -> !T {
    %t = tensor.insert %v into %a[%c0] : !T
    memref.alloca_scope.return %t : !T
  }
  %x = tensor.extract %a[%c0] : !T
  return %r, %x : !T, i32
}

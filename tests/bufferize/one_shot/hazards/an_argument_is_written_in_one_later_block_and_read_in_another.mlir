// %a is defined, written and read in three different blocks. It is a conflict all the same.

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
  %c1 = arith.constant 1 : index
  cf.br ^write
^write:
  %u = tensor.insert %v into %a[%c1] : !T
  cf.br ^read
^read:
  %x = tensor.extract %a[%c1] : !T
  return %u, %x : !T, i32
}

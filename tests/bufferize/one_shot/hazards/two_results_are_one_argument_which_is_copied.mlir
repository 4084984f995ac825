// If the call gets a copy of %a, then %p and %q still share that copy.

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

func.func private @same_twice(%t: !T) -> (!T, !T) {
  return %t, %t : !T, !T
}

func.func @main(%a: !T, %b: !T, %v: i32, %f: i1) -> (!T, i32) {
  %c1 = arith.constant 1 : index
  %p, %q = call @same_twice(%a) : (!T) -> (!T, !T)
  %u = tensor.insert %v into %p[%c1] : !T
  %x = tensor.extract %q[%c1] : !T
  %y = tensor.extract %a[%c1] : !T
  %s = arith.addi %x, %y : i32
  return %u, %s : !T, i32
}

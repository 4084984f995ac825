// The recursive function has no summary, and may return the buffer of a constant, which must not be written.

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

func.func private @countdown(%n: index) -> !T {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %done = arith.cmpi eq, %n, %c0 : index
  %r = scf.if %done -> !T {
    %k = arith.constant dense<[1, 3, 5, 7]> : !T
    scf.yield %k : !T
  } else {
    %m = arith.subi %n, %c1 : index
    %t = func.call @countdown(%m) : (index) -> !T
    scf.yield %t : !T
  }
  return %r : !T
}

func.func @main(%a: !T, %b: !T, %v: i32, %f: i1) -> (!T, i32) {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %t = call @countdown(%c2) : (index) -> !T
  %u = tensor.insert %v into %t[%c1] : !T
  return %u, %v : !T, i32
}

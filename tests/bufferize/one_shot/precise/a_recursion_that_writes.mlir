// The recursive function writes to its argument, and reads the old contents afterwards.

// RUN: pyopt %s --one-shot-bufferize=bufferize-function-boundaries \
// RUN:   --check-each --trials=24 | FileCheck %s
// CHECK: memref.copy
// CHECK-NOT: {{memref.copy|tensor<}}

// RUN: pyopt %s --one-shot-bufferize="bufferize-function-boundaries precise-analysis" \
// RUN:   --check-each --trials=24 | FileCheck %s --check-prefix=PRECISE
// PRECISE: memref.copy
// PRECISE-NOT: {{memref.copy|tensor<}}

!T = tensor<4xi32>

func.func private @sum(%t: !T, %n: index) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %x = tensor.extract %t[%n] : !T
  %done = arith.cmpi eq, %n, %c0 : index
  cf.cond_br %done, ^last, ^more
^last:
  return %x : i32
^more:
  %m = arith.subi %n, %c1 : index
  %u = tensor.insert %x into %t[%c0] : !T
  %rest = call @sum(%u, %m) : (!T, index) -> i32
  %y = tensor.extract %t[%c0] : !T
  %s = arith.addi %rest, %y : i32
  return %s : i32
}

func.func @main(%a: !T, %v: i32, %f: i1) -> (!T, i32) {
  %c3 = arith.constant 3 : index
  %x = call @sum(%a, %c3) : (!T, index) -> i32
  %b = tensor.splat %v : !T
  return %b, %x : !T, i32
}

// The first region writes to what it is given, so it must not be given the buffer of %b, which is yielded again.

// RUN: pyopt %s --one-shot-bufferize="bufferize-function-boundaries allow-return-allocs-from-loops" \
// RUN:   --convert-linalg-to-loops --check-each --trials=24 | FileCheck %s
// RUN: pyopt %s --one-shot-bufferize="bufferize-function-boundaries allow-return-allocs-from-loops precise-analysis" \
// RUN:   --convert-linalg-to-loops --check-each --trials=24 | FileCheck %s
// RUN: pyopt %s --one-shot-bufferize="bufferize-function-boundaries allow-return-allocs-from-loops analysis-heuristic=top-down" \
// RUN:   --convert-linalg-to-loops --check-each --trials=24 | FileCheck %s
// RUN: pyopt %s --one-shot-bufferize="bufferize-function-boundaries allow-return-allocs-from-loops copy-before-write" \
// RUN:   --convert-linalg-to-loops --check-each --trials=24 | FileCheck %s
// CHECK-NOT: tensor<

!T = tensor<4xi32>

func.func @main(%a: !T, %b: !T, %v: i32, %f: i1) -> (!T, i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %r:2 = scf.while (%i = %c0, %t = %a) : (index, !T) -> (index, !T) {
    %u = linalg.add ins(%t, %t : !T, !T) outs(%t : !T) -> !T
    %again = arith.cmpi ult, %i, %c3 : index
    scf.condition(%again) %i, %u : index, !T
  } do {
  ^bb0(%j: index, %w: !T):
    %next = arith.addi %j, %c1 : index
    scf.yield %next, %b : index, !T
  }
  return %r#1, %v : !T, i32
}

// %w is the buffer of %a, so the fill must not overwrite it.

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
  %w = scf.while (%t = %a) : (!T) -> tensor<?xi32> {
    %no = arith.constant false
    %d = tensor.cast %t : !T to tensor<?xi32>
    scf.condition(%no) %d : tensor<?xi32>
  } do {
  ^bb0(%d: tensor<?xi32>):
    %t = tensor.cast %d : tensor<?xi32> to !T
    scf.yield %t : !T
  }
  %r = linalg.fill ins(%v : i32) outs(%a : !T) -> !T
  %x = tensor.extract %w[%c0] : tensor<?xi32>
  return %r, %x : !T, i32
}

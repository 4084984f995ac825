// The addition is elementwise, but %s may be %low, whose elements lie one place off those of %high.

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
  %c2 = arith.constant 2 : index
  %low = tensor.extract_slice %a[0] [3] [1] : !T to tensor<3xi32>
  %high = tensor.extract_slice %a[1] [3] [1] : !T to tensor<3xi32>
  %s = arith.select %f, %low, %high : tensor<3xi32>
  %t = linalg.add ins(%s, %s : tensor<3xi32>, tensor<3xi32>) outs(%high : tensor<3xi32>) -> tensor<3xi32>
  %x = tensor.extract %t[%c2] : tensor<3xi32>
  return %b, %x : !T, i32
}

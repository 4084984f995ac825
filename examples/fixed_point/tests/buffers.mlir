// RUN: pyopt %s --load %S/.. --fix-to-arith --one-shot-bufferize=bufferize-function-boundaries --check-each | FileCheck %s
// RUN: pyopt %s --load %S/.. --fix-to-arith --lower-to-llvm-pipeline --check-each | FileCheck %s --check-prefix=LLVM

// The second filter may not overwrite the result of the first, which is returned. It needs a buffer, but no copy.
// CHECK: fix.smooth %arg0 into %arg1
// CHECK-NEXT: %[[NEW:.*]] = memref.alloc
// CHECK-NEXT: fix.smooth %arg1 into %[[NEW]]
// CHECK-NOT: memref.copy
// LLVM: llvm.ashr
func.func @twice(%samples: tensor<6x!fix.q<4>>, %dest: tensor<6x!fix.q<4>>) -> (tensor<6x!fix.q<4>>, tensor<6x!fix.q<4>>) {
  %once = fix.smooth %samples into %dest : tensor<6x!fix.q<4>>, tensor<6x!fix.q<4>> -> tensor<6x!fix.q<4>>
  %twice = fix.smooth %once into %once : tensor<6x!fix.q<4>>, tensor<6x!fix.q<4>> -> tensor<6x!fix.q<4>>
  return %once, %twice : tensor<6x!fix.q<4>>, tensor<6x!fix.q<4>>
}

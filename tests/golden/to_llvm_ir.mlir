// RUN: pyopt-run %s --input '[1, 2, 3]' --input '[4, 5, 6]' | FileCheck %s
// RUN: pyopt %s --lower-to-llvm-pipeline --check-each -o %t
// RUN: pyopt-run %t --input '[1, 2, 3]' --input '[4, 5, 6]' | FileCheck %s
// RUN: pyopt-translate %t --mlir-to-llvmir | FileCheck %s --check-prefix=LLVM

// The lowered function is called as the original was, and gives the same answer.

// CHECK: result0: tensor<?xi32> = [4, 10, 18]

// LLVM: define {{.*}} @main(
// LLVM: mul i32
func.func @main(%a: tensor<?xi32>, %b: tensor<?xi32>) -> tensor<?xi32> {
  %product = arith.muli %a, %b : tensor<?xi32>
  return %product : tensor<?xi32>
}

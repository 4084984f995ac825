import subprocess

from pyopt.backends import to_object
from pyopt.dialects import llvm
from tests.support import transformed, upstream_tool

PRODUCT = """func.func @product(%a: tensor<20x30xf32>, %b: tensor<30x40xf32>) -> tensor<20x40xf32> {
  %zeros = arith.constant dense<0.0> : tensor<20x40xf32>
  %c = linalg.matmul ins(%a, %b : tensor<20x30xf32>, tensor<30x40xf32>) outs(%zeros : tensor<20x40xf32>) -> tensor<20x40xf32>
  return %c : tensor<20x40xf32>
}"""
CALLER = r"""
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
typedef struct { float *allocated, *aligned; int64_t offset, sizes[2], strides[2]; } Matrix;
void _mlir_ciface_product(Matrix *result, Matrix *a, Matrix *b);
int main(void) {
  static float x[600], y[1200];
  for (int i = 0; i < 600; i++) x[i] = i / 30;
  for (int i = 0; i < 1200; i++) y[i] = i % 40;
  Matrix a = {x, x, 0, {20, 30}, {30, 1}}, b = {y, y, 0, {30, 40}, {40, 1}}, c;
  _mlir_ciface_product(&c, &a, &b);
  printf("%g", c.aligned[c.offset + 19 * c.strides[0] + 39]);
  free(c.allocated);
}"""


def test_a_c_program_links_and_calls_an_object_from_the_cpu_pipeline(tmp_path):
    (tmp_path / "product.o").write_bytes(to_object(transformed(PRODUCT, "llvm-request-c-wrappers,cpu-pipeline")))
    (tmp_path / "main.c").write_text(CALLER)
    subprocess.run([upstream_tool("clang"), "main.c", "product.o", "-lm", "-o", "main"], cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "main"], capture_output=True, text=True, check=True).stdout == str(19 * 39 * 30)


def test_the_wrapper_of_a_function_with_very_many_arguments_is_not_optimized():
    arguments = ", ".join(f"%a{at}: memref<4xf32>" for at in range(60))
    text = f"func.func @many({arguments}) {{ return }}\nfunc.func @few(%a: memref<4xf32>) {{ return }}"
    module = transformed(text, "llvm-request-c-wrappers,lower-to-llvm-pipeline")
    assert [op.sym_name for op in module.walk(llvm.Func) if op.optimize_none] == ["_mlir_ciface_many"]
    assert to_object(module)

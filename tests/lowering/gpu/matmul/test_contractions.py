"""Matrix products take the best route that applies, and say so."""

import numpy as np
import pytest

import pyopt
from pyopt.dialects import gpu
from pyopt.interpreter import run
from pyopt.ir.diagnostics import handling_diagnostics
from tests.lowering.gpu.support import assemble, assembly, assert_alike, for_gpu, on_both_targets, randoms
from tests.support import count, mlir_opt, transformed

OPS = {"nvptx": "nvvm.mma.sync", "amdgpu": "rocdl.mfma.f32.16x16x16f16"}
INSTRUCTIONS = {"nvptx": "mma.sync.aligned.m16n8k16", "amdgpu": "v_mfma_f32_16x16x16"}


def product(a, b, c, op="linalg.matmul"):
    a, b, c = (f"tensor<{type}>" for type in (a, b, c))
    return f"""func.func @main(%a: {a}, %b: {b}, %c: {c}) -> {c} {{
      %d = {op} ins(%a, %b : {a}, {b}) outs(%c : {c}) -> {c}
      return %d : {c}
    }}"""


def matmul(m, n, k, inputs="f16", sums="f32"):
    return product(f"{m}x{k}x{inputs}", f"{k}x{n}x{inputs}", f"{m}x{n}x{sums}")


def operands(m, n, k):
    return [*randoms((m, k), (k, n), dtype=np.float16), *randoms((m, n))]


def compiled(text, options):
    remarks = []
    with handling_diagnostics(remarks.append):
        module = transformed(text, f"gpu-pipeline{{{options}}}")
    (remark,) = remarks
    assert remark.severity == "remark" and remark.location.line == 2
    return module, remark.message


@on_both_targets
@pytest.mark.parametrize("double_buffer", [False, True])
def test_a_product_that_fits_uses_the_matrix_instruction(target, double_buffer, tmp_path):
    module, remark = compiled(matmul(64, 64, 64), f"target={target} double-buffer={double_buffer}")
    assert f"uses {OPS[target]}: 64x64x64 is a multiple" in remark
    assert_alike(module, matmul(64, 64, 64), *operands(64, 64, 64))
    text = assembly(module)
    assert INSTRUCTIONS[target] in text
    assert ("cp.async.cg" in text) == (double_buffer and target == "nvptx")
    mlir_opt(str(module))
    assemble(text, target, tmp_path)


@on_both_targets
def test_an_odd_shape_is_padded(target):
    module, remark = compiled(matmul(13, 17, 5), f"target={target}")
    assert "padded with zeros" in remark
    assert_alike(module, matmul(13, 17, 5), *operands(13, 17, 5))
    assert INSTRUCTIONS[target] in assembly(module)


@on_both_targets
def test_without_padding_it_falls_back_to_fma(target):
    module, remark = compiled(matmul(13, 17, 5), f"target={target} pad=false")
    assert "vector.outerproduct" in remark and "padding is off" in remark
    assert_alike(module, matmul(13, 17, 5), *operands(13, 17, 5))
    text = assembly(module)
    assert INSTRUCTIONS[target] not in text and "fma" in text


def test_other_types_and_chips_fall_back():
    assert "not of f32 and f32 in f32" in compiled(matmul(16, 16, 16, "f32"), "")[1]
    assert "sm_75 has no nvvm.mma.sync" in compiled(matmul(16, 16, 16), "chip=sm_75")[1]
    module, remark = compiled(matmul(3, 4, 5, "i8", "i32"), "")
    assert "plain loops" in remark
    a, b = (np.arange(-7, size - 7, dtype=np.int8).reshape(shape) for size, shape in ((15, (3, 5)), (20, (5, 4))))
    np.testing.assert_array_equal(run(module, a, b, np.ones((3, 4), np.int32)), a.astype(int) @ b + 1)


def test_an_empty_product_is_left_to_loops():
    remarks = []
    with handling_diagnostics(remarks.append):
        module = transformed(matmul(2, 3, 0), "one-shot-bufferize, gpu-lower-contractions")
    assert "cannot be tiled" in remarks[0].message and count(module, "linalg.matmul") == 1


@pytest.mark.parametrize("options", ["", "double-buffer", "pad=false"])
def test_sizes_may_be_dynamic(options):
    text = matmul("?", "?", "?")
    module = for_gpu(text, options=options)
    for shape in [(66, 3, 70), (0, 3, 2), (2, 3, 0)]:
        assert_alike(module, text, *operands(*shape))


@on_both_targets
def test_batches_and_transposed_operands(target):
    maps = ", ".join(f"affine_map<(b, m, n, k) -> ({dims})>" for dims in ("b, k, m", "b, n, k", "b, m, n"))
    text = product("2x32x64xf16", "2x16x32xf16", "2x64x16xf32", f"linalg.batch_matmul indexing_maps = [{maps}]")
    module = for_gpu(text, target)
    assert count(module, OPS[target])
    assert_alike(module, text, *randoms((2, 32, 64), (2, 16, 32), dtype=np.float16), *randoms((2, 64, 16)))


@pytest.mark.parametrize("options", ["", "double-buffer"])
def test_every_barrier_is_needed(options):
    pipeline = f"bufferize-pipeline, gpu-lower-contractions{{remarks=false {options}}}, gpu-place-buffers"
    for index in range(1 if options else 2):
        module = transformed(matmul(64, 64, 96), pipeline)
        list(module.walk(gpu.Barrier))[index].erase()
        with pytest.raises(pyopt.Error, match=r"race|dma"):
            run(module, *operands(64, 64, 96))

"""Loops become launches, and the threads of a block share memory safely."""

import numpy as np
import pytest

import pyopt
from pyopt.dialects import gpu
from pyopt.dialects.arith import constant_integer
from pyopt.dialects.gpu import limits
from pyopt.interpreter import run
from tests.lowering.gpu.support import assemble, assembly, assert_alike, for_gpu, on_both_targets, randoms
from tests.support import count, mlir_opt, transformed

LOOPS = {
    "parallel": ("scf.parallel (%i, %j) = (%c1, %c0) to (%n, %c7) step (%c2, %c1)", ""),
    "forall": ("scf.forall (%j, %i) in (7, %n)", ""),
    "affine": ("affine.parallel (%i, %j) = (0, 0) to (symbol(%n), 7)", ""),
    "blocks": ("scf.forall (%i, %j) in (%n, 7)", "{mapping = [#gpu.block<y>, #gpu.block<x>]}"),
    "mixed": ("scf.forall (%i, %j) in (%n, 7)", "{mapping = [#gpu.thread<y>, #gpu.block<z>]}"),
    "linear": ("scf.forall (%i, %j) in (%n, 7)", "{mapping = [#gpu.block<linear_dim_1>, #gpu.block<linear_dim_0>]}"),
}


def doubling(kind="parallel", rows="?"):
    """An iteration that ran twice, or not at all, would show."""
    head, tail = LOOPS[kind]
    return f"""func.func @main(%m: memref<{rows}x7xf32>) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %c7 = arith.constant 7 : index
      %n = memref.dim %m, %c0 : memref<{rows}x7xf32>
      {head} {{
        %x = memref.load %m[%i, %j] : memref<{rows}x7xf32>
        %y = arith.addf %x, %x : f32
        memref.store %y, %m[%i, %j] : memref<{rows}x7xf32>
      }} {tail}
      return
    }}"""


def sizes(module):
    (launch,) = module.walk(gpu.LaunchLike)
    return [constant_integer(size) for size in launch.grid_size + launch.block_size]


@pytest.mark.parametrize("kind", LOOPS)
@pytest.mark.parametrize("options", ["", "grid-stride max-blocks=2"])
def test_each_iteration_runs_once(kind, options):
    module = for_gpu(doubling(kind), options=f"block-size=8 {options}")
    assert count(module, "gpu.launch_func") == 1
    for rows in (0, 1, 11):
        assert_alike(module, doubling(kind), *randoms((rows, 7)))


def test_an_affine_loop_keeps_its_mapping():
    text = doubling("affine", 10).replace("} \n", "} {mapping = [#gpu.block<y>, #gpu.thread<x>]}\n")
    assert sizes(for_gpu(text)) == [1, 10, 1, 7, 1, 1]


def test_a_guard_or_a_grid_stride_loop():
    text = doubling("forall", 10)
    guarded = transformed(text, "canonicalize, scf-forall-to-parallel, convert-parallel-loops-to-gpu{block-size=16}")
    assert (sizes(guarded), count(guarded, "scf.if"), count(guarded, "scf.for")) == ([5, 1, 1, 16, 1, 1], 1, 0)
    striding = for_gpu(text, options="block-size=16 grid-stride max-blocks=2")
    assert sizes(striding) == [2, 1, 1, 16, 1, 1]
    assert_alike(striding, text, *randoms((10, 7)))
    assert assembly(striding).count("bra") > assembly(for_gpu(text, options="block-size=16")).count("bra") > 0


@on_both_targets
def test_a_grid_that_hardware_would_refuse_strides(target):
    assert sizes(for_gpu(doubling("blocks", 70000), target))[:3] == [7, 65535, 1]
    blocks, _, _, threads, _, _ = sizes(for_gpu(doubling("forall", 10**9), target))
    assert 2**31 < blocks * threads < 2**32  # AMD counts work-items


def test_a_long_dynamic_loop_strides():
    text = """func.func @main(%m: memref<?xi8>, %n: index, %x: i8) {
      scf.forall (%i) in (%n) { memref.store %x, %m[%i] : memref<?xi8> } {mapping = [#gpu.block<y>]}
      return
    }"""
    assert_alike(for_gpu(text), text, np.zeros(65540, np.int8), 65539, np.int8(3))


def test_a_product_with_more_tiles_than_blocks(monkeypatch):
    monkeypatch.setattr(limits, "NVIDIA", limits.NVIDIA._replace(grid=(2, 2, 2)))
    text = """func.func @main(%a: memref<192x32xf16>, %b: memref<32x64xf16>, %c: memref<192x64xf32>) {
      linalg.matmul ins(%a, %b : memref<192x32xf16>, memref<32x64xf16>) outs(%c : memref<192x64xf32>)
      return
    }"""
    module = for_gpu(text, options="double-buffer")
    assert sizes(module)[0] == 2
    assert_alike(module, text, *randoms((192, 32), (32, 64), dtype=np.float16), *randoms((192, 64)))


@pytest.mark.parametrize(("length", "size"), [("?", "%n"), ("20000", "")])
def test_a_temporary_that_no_thread_can_hold_is_allocated_by_the_host(length, size):
    text = f"""func.func @main(%m: memref<4xf32>, %n: index) {{
      scf.forall (%i) in (2) {{
        %x = memref.load %m[%i] : memref<4xf32>
        %row = memref.alloc({size}) : memref<{length}xf32>
        linalg.fill ins(%x : f32) outs(%row : memref<{length}xf32>)
        %y = memref.load %row[%i] : memref<{length}xf32>
        %z = arith.addf %x, %y : f32
        memref.store %z, %m[%i] : memref<4xf32>
        memref.dealloc %row : memref<{length}xf32>
      }}
      return
    }}"""
    module = for_gpu(text)
    assert count(module, "gpu.alloc") == 2 and not count(module, "llvm.alloca")
    assert_alike(module, text, *randoms(4), 5)


def test_neighbouring_threads_take_neighbouring_elements():
    module = transformed(doubling("forall", 10), "scf-forall-to-parallel, convert-parallel-loops-to-gpu, canonicalize")
    (store,) = (op for op in module.walk() if op.name == "memref.store")
    assert [index.op.name for index in store.indices] == ["arith.divui", "arith.remui"]


@pytest.mark.parametrize("bounds", ["", "no-min-max-bounds"])
@pytest.mark.parametrize("policy", ["outermost-first", "innermost-first"])
def test_the_route_of_upstream_gives_a_kernel_with_either_tiling(bounds, policy):
    module = transformed(
        doubling(),
        f"scf-parallel-loop-tiling{{parallel-loop-tile-sizes=4,2 {bounds}}},"
        f"gpu-map-parallel-loops{{mapping-policy={policy}}}, convert-parallel-loops-to-gpu, gpu-place-buffers,"
        "gpu-launch-sink-index-computations, gpu-kernel-outlining",
    )
    assert count(module, "gpu.launch_func") == 1
    assert_alike(module, doubling(), *randoms((11, 7)))
    mlir_opt(str(module))


@pytest.mark.parametrize(
    ("mapping", "rows", "words"),
    [
        ("#gpu.thread<x>, #gpu.block<x>", 2000, "block of size 2000 along x, but sm_90 allows 1 to 1024"),
        ("#gpu.thread<x>, #gpu.thread<y>", 200, "blocks of 1400 threads"),
        ("#gpu.block<x>, #gpu.block<x>", 2, "two dimensions to the same processor"),
        ("#gpu.warp<x>, #gpu.block<x>", 2, "cannot be mapped by #gpu.warp<x>"),
    ],
)
def test_what_the_hardware_cannot_run_is_refused(mapping, rows, words):
    with pytest.raises(pyopt.Error, match=words) as caught:
        for_gpu(doubling("blocks", rows).replace("#gpu.block<y>, #gpu.block<x>", mapping))
    assert caught.value.location.line == 7


REVERSAL = """func.func @main(%in: tensor<3x40xf32>) -> tensor<3x40xf32> {
  %c39 = arith.constant 39 : index
  %empty = tensor.empty() : tensor<3x40xf32>
  %all = scf.forall (%b) in (3) shared_outs(%out = %empty) -> tensor<3x40xf32> {
    %row = tensor.extract_slice %in[%b, 0] [1, 40] [1, 1] : tensor<3x40xf32> to tensor<40xf32>
    %room = bufferization.alloc_tensor() {memory_space = #gpu.address_space<workgroup>} : tensor<40xf32>
    %tile = linalg.copy ins(%row : tensor<40xf32>) outs(%room : tensor<40xf32>) -> tensor<40xf32>
    %dest = tensor.extract_slice %out[%b, 0] [1, 40] [1, 1] : tensor<3x40xf32> to tensor<40xf32>
    %turned = scf.forall (%t) in (40) shared_outs(%own = %dest) -> tensor<40xf32> {
      %from = arith.subi %c39, %t : index
      %one = tensor.extract_slice %tile[%from] [1] [1] : tensor<40xf32> to tensor<1xf32>
      scf.forall.in_parallel { tensor.parallel_insert_slice %one into %own[%t] [1] [1] : tensor<1xf32> into tensor<40xf32> }
    } {mapping = [#gpu.thread<x>]}
    scf.forall.in_parallel { tensor.parallel_insert_slice %turned into %out[%b, 0] [1, 40] [1, 1] : tensor<40xf32> into tensor<3x40xf32> }
  } {mapping = [#gpu.block<x>]}
  return %all : tensor<3x40xf32>
}"""


@on_both_targets
@pytest.mark.parametrize("options", ["", "grid-stride max-blocks=1"])
def test_a_tensor_in_workgroup_space_is_shared(target, options, tmp_path):
    module, (x,) = for_gpu(REVERSAL, target, options), randoms((3, 40))
    np.testing.assert_array_equal(run(module, x, check_leaks=True), x[:, ::-1])
    assert "llvm.mlir.global internal @__shared() {addr_space = 3" in str(module)
    text = assembly(module)
    assert all(word in text for word in {"nvptx": [".shared .align", "bar.sync"], "amdgpu": ["ds_write"]}[target])
    assemble(text, target, tmp_path)


def test_without_the_inserted_barrier_there_is_a_race():
    module = for_gpu(REVERSAL)
    (barrier,) = (op for op in module.walk() if op.name == "nvvm.barrier0")
    barrier.erase()
    with pytest.raises(pyopt.Error, match="race"):
        run(module, *randoms((3, 40)))


def test_too_much_shared_memory_is_refused():
    with pytest.raises(pyopt.Error, match="needs 160000 bytes of static shared memory, but sm_90 has 49152"):
        for_gpu(REVERSAL.replace("40", "40000").replace("in (40000)", "in (40)"))


def test_a_shared_buffer_for_each_thread_is_refused():
    text = doubling("mixed").replace("%x = ", "%own = memref.alloca() : memref<f32, 3>\n%x = ")
    with pytest.raises(pyopt.Error, match="cannot be within a loop over threads"):
        transformed(text, "scf-forall-to-parallel, convert-parallel-loops-to-gpu")


def test_code_between_thread_loops_runs_once_on_shared_buffers():
    text = """func.func @main(%m: memref<2x6xf32>, %sums: memref<2xf32>) {
      %c5 = arith.constant 5 : index
      scf.forall (%b) in (2) {
        %tile = memref.alloca() : memref<6xf32>
        affine.for %round = 0 to 3 {
          scf.forall (%t) in (6) {
            %x = memref.load %m[%b, %t] : memref<2x6xf32>
            memref.store %x, %tile[%t] : memref<6xf32>
          } {mapping = [#gpu.thread<y>]}
          %last = memref.load %tile[%c5] : memref<6xf32>
          %sum = memref.load %sums[%b] : memref<2xf32>
          %more = arith.addf %sum, %last : f32
          memref.store %more, %sums[%b] : memref<2xf32>
          scf.forall (%t) in (4) {
            %at = arith.subi %c5, %t : index
            memref.store %more, %m[%b, %at] : memref<2x6xf32>
          } {mapping = [#gpu.thread<x>]}
        }
      } {mapping = [#gpu.block<x>]}
      return
    }"""
    module = for_gpu(text)
    assert sizes(module) == [2, 1, 1, 4, 6, 1]
    assert_alike(module, text, *randoms((2, 6), 2))


def stencil(read, written="%i, %j", source="%a"):
    return f"""func.func @main(%a: memref<20x20xf32>, %b: memref<20x20xf32>) {{
      affine.for %i = 1 to 8 {{
        affine.for %j = 1 to 8 {{
          %x = affine.load {source}[{read}] : memref<20x20xf32>
          %y = arith.addf %x, %x : f32
          affine.store %y, %a[{written}] : memref<20x20xf32>
        }}
      }}
      return
    }}"""


@pytest.mark.parametrize(
    ("text", "parallel"),
    [
        (stencil("%i, %j"), 2),
        (stencil("%i - 1, %j"), 1),
        (stencil("%i, %j + 1"), 1),
        (stencil("%j, %i"), 1),
        (stencil("%i + %j, 0", "%i + %j, 0"), 1),
        (stencil("%i floordiv 2, 0", "%i floordiv 2, 0"), 0),
        (stencil("%j, %i", source="%b"), 2),
    ],
)
def test_only_independent_loops_become_parallel(text, parallel):
    assert count(transformed(text, "affine-parallelize{assume-disjoint}"), "affine.parallel") == parallel
    assert count(transformed(text, "lower-affine, affine-parallelize{assume-disjoint}"), "scf.parallel") == parallel
    assert count(transformed(text, "convert-affine-for-to-gpu{assume-disjoint}"), "gpu.launch") == bool(parallel)
    assert_alike(for_gpu(text), text, *randoms((20, 20), (20, 20)))


def test_arguments_may_overlap_unless_promised():
    assert not count(transformed(stencil("%j, %i", source="%b"), "affine-parallelize"), "affine.parallel")


def test_a_structured_op_between_thread_loops_runs_once():
    text = """func.func @main(%m: memref<6xf32>) {
      scf.forall (%b) in (1) {
        linalg.add ins(%m, %m : memref<6xf32>, memref<6xf32>) outs(%m : memref<6xf32>)
        scf.forall (%t) in (6) {
          %x = memref.load %m[%t] : memref<6xf32>
          %y = arith.mulf %x, %x : f32
          memref.store %y, %m[%t] : memref<6xf32>
        } {mapping = [#gpu.thread<x>]}
      } {mapping = [#gpu.block<x>]}
      return
    }"""
    assert_alike(transformed(text, "scf-forall-to-parallel, convert-parallel-loops-to-gpu"), text, *randoms(6))


def test_a_function_that_a_kernel_calls_launches_nothing():
    text = """func.func private @double(%row: memref<4xf32, strided<[1], offset: ?>>, %x: f32) attributes {no_inline} {
      %y = arith.addf %x, %x : f32
      linalg.fill ins(%y : f32) outs(%row : memref<4xf32, strided<[1], offset: ?>>)
      return
    }
    func.func @main(%m: memref<3x4xf32>, %x: f32) {
      scf.forall (%i) in (3) {
        %row = memref.subview %m[%i, 0] [1, 4] [1, 1] : memref<3x4xf32> to memref<4xf32, strided<[1], offset: ?>>
        func.call @double(%row, %x) : (memref<4xf32, strided<[1], offset: ?>>, f32) -> ()
      }
      return
    }"""
    module = for_gpu(text)
    assert count(module, "gpu.launch_func") == 1
    assert_alike(module, text, *randoms((3, 4)), np.float32(2))

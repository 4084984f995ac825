"""Kernels that were written by hand, down to assembly and object files."""

import re
import shutil

import numpy as np
import pytest
from click.testing import CliRunner

import pyopt
from pyopt.backends.device import kernels_to_llvm_ir, kernels_to_object
from pyopt.cli import translate
from pyopt.interpreter import run
from tests.lowering.gpu.support import assemble, assembly, assert_alike, for_gpu, on_both_targets, randoms
from tests.support import mlir_opt, parse

SHARED = "#gpu.address_space<workgroup>"


def launch(body, clauses="", threads="%c8"):
    return f"""func.func @main(%m: memref<8xf32>, %count: index) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c7 = arith.constant 7 : index
      %c8 = arith.constant 8 : index
      %bytes = arith.constant 32 : i32
      gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
                 threads(%t, %ty, %tz) in (%sx = {threads}, %sy = %c1, %sz = %c1) {clauses} {{
        %x = memref.load %m[%t] : memref<8xf32>
        {body}
        memref.store %y, %m[%t] : memref<8xf32>
        gpu.terminator
      }}
      return
    }}"""


DYNAMIC = launch(
    f"""%raw = gpu.dynamic_shared_memory : memref<?xi8, {SHARED}>
    %tile = memref.view %raw[%c0][] : memref<?xi8, {SHARED}> to memref<8xf32, {SHARED}>
    memref.store %x, %tile[%t] : memref<8xf32, {SHARED}>
    gpu.barrier
    %id = gpu.global_id x
    %last = arith.subi %sx, %gx : index
    %from = arith.subi %last, %id : index
    %y = memref.load %tile[%from] : memref<8xf32, {SHARED}>""",
    "dynamic_shared_memory_size %bytes",
    "%count",
)


@on_both_targets
def test_dynamic_shared_memory_is_external(target, tmp_path):
    module, (x,) = for_gpu(DYNAMIC, target), randoms(8)
    wanted = x[::-1].copy()
    run(module, x, 8, mutate=True)
    np.testing.assert_array_equal(x, wanted)
    mlir_opt(str(module))
    text = assembly(module)
    assert {"nvptx": ".extern .shared", "amdgpu": ".amdhsa_group_segment_fixed_size 0"}[target] in text
    assert "__ockl" not in text
    assemble(text, target, tmp_path)


def test_too_much_dynamic_shared_memory_is_refused():
    with pytest.raises(pyopt.Error, match="needs 70000 bytes of shared memory, but gfx942 has 65536"):
        for_gpu(DYNAMIC.replace("32 : i32", "70000 : i32"), "amdgpu")


@on_both_targets
@pytest.mark.parametrize("mode", ["xor", "up", "down", "idx"])
def test_shuffles(target, mode):
    text = launch(f"""%offset = arith.constant 3 : i32
      %width = arith.constant 8 : i32
      %other, %valid = gpu.shuffle {mode} %x, %offset, %width : f32
      %lane = gpu.lane_id
      %number = arith.index_cast %lane : index to i32
      %own = arith.sitofp %number : i32 to f32
      %y = arith.select %valid, %other, %own : f32""")
    module = for_gpu(text, target)
    assert_alike(module, text, *randoms(8), 8)
    assert mode != "xor" or {"nvptx": "shfl.sync", "amdgpu": "ds_bpermute"}[target] in assembly(module)


PRIVATE = launch(
    """%zero = arith.constant 0.0 : f32
    %scratch = memref.alloc() : memref<8xf32>
    linalg.fill ins(%zero : f32) outs(%scratch : memref<8xf32>)
    memref.store %x, %scratch[%t] : memref<8xf32>
    memref.copy %scratch, %own : memref<8xf32> to memref<8xf32, #gpu.address_space<private>>
    memref.dealloc %scratch : memref<8xf32>
    %at = arith.subi %count, %c7 : index
    %y = memref.load %own[%at] : memref<8xf32, #gpu.address_space<private>>""",
    "private(%own: memref<8xf32, #gpu.address_space<private>>)",
)


@on_both_targets
def test_private_buffers_and_known_block_sizes(target, tmp_path):
    module = for_gpu(PRIVATE, target)
    assert_alike(module, PRIVATE, *randoms(8), 9)
    wanted = {
        "nvptx": ["ptx_kernel", '"nvvm.maxntid"="8,1,1"'],
        "amdgpu": ["amdgpu_kernel", '"amdgpu-flat-work-group-size"="8,8"', "!reqd_work_group_size !{i32 8,"],
    }
    assert all(words in kernels_to_llvm_ir(module) for words in wanted[target])
    assemble(assembly(module), target, tmp_path)


def test_a_short_loop_is_unrolled_into_a_vector_load():
    text = """func.func @main(%a: memref<64x4xf32>, %b: memref<64xf32>) {
      linalg.reduce { arith.addf } ins(%a : memref<64x4xf32>) outs(%b : memref<64xf32>) dimensions = [1]
      return
    }"""
    assert "global_load_dwordx4" in assembly(for_gpu(text, "amdgpu"))
    assert ".v4." in assembly(for_gpu(text))


@on_both_targets
def test_object_files(target):
    pytest.importorskip("llvmlite")
    module = for_gpu(DYNAMIC, target)
    if target == "nvptx" and not shutil.which("ptxas"):
        with pytest.raises(pyopt.Error, match="needs ptxas"):
            kernels_to_object(module)
    else:
        assert kernels_to_object(module).startswith(b"\x7fELF")


def test_the_command_writes_the_kernels_alone():
    done = CliRunner().invoke(translate.command, ["--mlir-to-llvmir"], input=str(for_gpu(DYNAMIC)))
    assert done.exit_code == 0 and "ptx_kernel void @main_kernel(" in done.output and "@main(" not in done.output


def kernel_module(name, body="", target='#nvvm.target<chip = "sm_90">'):
    return (
        f'gpu.module @{name} [{target}] {{ llvm.func @"a k"() attributes {{nvvm.kernel}} {{ {body}\n llvm.return }} }}'
    )


def test_kernels_of_several_modules_get_distinct_names():
    text = assembly(parse(kernel_module("one") + kernel_module("two")))
    assert ".entry a_k(" in text and ".entry a_k_0(" in text


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (kernel_module("m", "rocdl.s.barrier"), "LLVM cannot compile these kernels"),
        (kernel_module("m", target='#nvvm.target<chip = "sm_1">'), "not a recognized processor"),
        (kernel_module("m") + kernel_module("n", target="#rocdl.target"), "cannot be in one file"),
        ("gpu.module @m {}", "names no target"),
    ],
)
def test_what_cannot_be_compiled_is_an_error_and_not_a_crash(text, words):
    with pytest.raises(pyopt.Error, match=words):
        assembly(parse(text))


@on_both_targets
@pytest.mark.parametrize("callee", ["wait", "indirect"])
def test_a_barrier_in_a_callee_is_not_copied_into_branches(target, callee):
    text = """func.func private @wait() attributes {no_inline} { gpu.barrier\n return }
    func.func private @indirect() attributes {no_inline} { func.call @wait() : () -> ()\n return }
    """ + launch(f"""%first = arith.cmpi ult, %t, %count : index
        %zero = arith.constant 0.0 : f32
        scf.if %first {{ memref.store %zero, %m[%t] : memref<8xf32> }}
        func.call @{callee}() : () -> ()
        %y = scf.if %first -> f32 {{
          %other = memref.load %m[%c7] : memref<8xf32>
          scf.yield %other : f32
        }} else {{ scf.yield %x : f32 }}""")
    start, end = {"nvptx": (".entry main_kernel", "End function"), "amdgpu": ("main_kernel:", "func_end")}[target]
    kernel = assembly(for_gpu(text, target)).partition(start)[2].partition(end)[0]
    assert len(re.findall(r"bar\.sync|call\.uni|s_barrier|wave barrier|s_swappc", kernel)) == 1


def storing(type):
    return f"""func.func @main(%m: memref<4x{type}>, %x: {type}) {{
      scf.forall (%i) in (4) {{ memref.store %x, %m[%i] : memref<4x{type}> }}
      return
    }}"""


@on_both_targets
def test_parameters_of_any_width_assemble(target, tmp_path):
    types = ["i1", "i4", "i24", "i48", "i65", "i128", "i256", "tf32", "f8E5M2", "f4E2M1FN", "bf16", "vector<8xi1>"]
    types += ["vector<4xi4>", "vector<2x4xi1>", "vector<2x2xf16>"]
    text = "".join(storing(type).replace("@main", f"@f{number}") for number, type in enumerate(types))
    assemble(assembly(for_gpu(text, target)), target, tmp_path)


def with_buffers(count):
    """Each buffer takes 88 bytes of parameters."""
    type = "memref<2x2x2x2xf32>"
    stores = "\n".join(f"memref.store %x, %m{n}[%i, %i, %i, %i] : {type}" for n in range(count))
    buffers = ", ".join(f"%m{n}: {type}" for n in range(count))
    return f"func.func @main(%x: f32, {buffers}) {{ scf.forall (%i) in (2) {{ {stores} }}\n return }}"


@on_both_targets
def test_more_than_4_kib_of_parameters_assemble(target, tmp_path):
    assemble(assembly(for_gpu(with_buffers(60), target, "assume-disjoint")), target, tmp_path)


def test_more_parameters_than_hardware_takes_are_refused():
    with pytest.raises(pyopt.Error, match=r"passes 33\d+ bytes to its kernel, but sm_90 takes 32764"):
        for_gpu(with_buffers(380), options="assume-disjoint")


@on_both_targets
def test_functions_may_have_the_names_of_an_assembler(target, tmp_path):
    names = ["_", "WARP_SZ", "func_retval0", "param0", "main_kernel_param_0", "v0", "exec", "9", "%tid", "\u00e9"]
    text = "".join(
        f"""func.func private @"{name}"(%x: f32) -> f32 attributes {{no_inline}} {{ return %x : f32 }}\n"""
        for name in names
    )
    calls = "".join(f'%x{n + 1} = func.call @"{name}"(%x{n}) : (f32) -> f32\n' for n, name in enumerate(names))
    text += launch(f"%x0 = arith.negf %x : f32\n{calls} %y = arith.negf %x{len(names)} : f32")
    assemble(assembly(for_gpu(text, target)), target, tmp_path)


@on_both_targets
def test_a_kernel_cannot_print(target):
    with pytest.raises(pyopt.Error, match="is in a kernel, which cannot print") as caught:
        for_gpu(launch("%y = arith.negf %x : f32\n vector.print %y : f32"), target)
    assert caught.value.location.line == 11


def test_an_unknown_chip_is_refused():
    with pytest.raises(pyopt.Error, match="the chip 'gfx942' is not one of those for nvptx"):
        for_gpu(DYNAMIC, options="chip=gfx942")

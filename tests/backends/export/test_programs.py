import re
import subprocess
from random import Random

import numpy as np
import pytest

import pyopt
from pyopt.checking.programs import random_network, random_program
from pyopt.runtime.calling import entry_function, random_arguments
from tests.backends.export.building import EMULATORS, assert_agrees, call, run_c, write
from tests.memory.planning.test_arenas import SWAP, WIDE
from tests.support import EXAMPLES, parse, tool

MLP, CLASSIFIER = ((EXAMPLES / f"{name}.mlir").read_text() for name in ("mlp", "exported_classifier"))
GATHER = """func.func private @at(%t: tensor<4xf32>, %i: i64) -> f32 attributes {no_inline} {
  %j = arith.index_cast %i : i64 to index
  %x = tensor.extract %t[%j] : tensor<4xf32>
  return %x : f32
}
func.func @main(%t: tensor<4xf32>, %i: i64) -> f32 {
  %x = call @at(%t, %i) : (tensor<4xf32>, i64) -> f32
  return %x : f32
}"""
OUTER = """func.func @main(%a: tensor<?xf32>, %n: index) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %m = tensor.dim %a, %c0 : tensor<?xf32>
  %e = tensor.empty(%n, %m) : tensor<?x?xf32>
  %b = linalg.broadcast ins(%a : tensor<?xf32>) outs(%e : tensor<?x?xf32>) dimensions = [0]
  %f = tensor.empty(%n, %n) : tensor<?x?xf32>
  %zero = arith.constant 0.0 : f32
  %z = linalg.fill ins(%zero : f32) outs(%f : tensor<?x?xf32>) -> tensor<?x?xf32>
  %p = linalg.matmul indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (j, k)>, affine_map<(i, j, k) -> (i, j)>]
    ins(%b, %b : tensor<?x?xf32>, tensor<?x?xf32>) outs(%z : tensor<?x?xf32>) -> tensor<?x?xf32>
  %r = tensor.collapse_shape %p [[0, 1]] : tensor<?x?xf32> into tensor<?xf32>
  return %r : tensor<?xf32>
}"""
each_target = pytest.mark.parametrize("target", EMULATORS)


def made_up(text):
    function = entry_function(parse(text))
    return random_arguments(function, function.signature)


@each_target
@pytest.mark.parametrize("text", [MLP, CLASSIFIER, SWAP, WIDE, OUTER], ids=["mlp", "dynamic", "swap", "wide", "outer"])
def test_results_are_the_interpreters(text, target, tmp_path):
    assert_agrees(tmp_path, text, made_up(text), target)


@pytest.mark.parametrize("target", [None, "arm-linux-gnueabihf"])
@pytest.mark.parametrize("seed", range(4))
def test_random_networks(seed, target, tmp_path):
    text = random_network(Random(seed).randrange)
    assert_agrees(tmp_path, text, made_up(text), target)


def test_random_programs_are_right_or_refused(tmp_path):
    refusals = []
    for text in (random_program(Random(seed).randrange, 6) for seed in range(12)):
        try:
            assert_agrees(tmp_path, text, made_up(text))
        except pyopt.Error as error:
            refusals.append(error.message)
    assert len(refusals) <= 4 and all("cannot be exported" in message for message in refusals)


@pytest.mark.parametrize(("m", "n"), [(0, 0), (1, 70), (300, 2), (65, 33)])
def test_a_dynamic_workspace_serves_any_sizes(m, n, tmp_path):
    assert_agrees(tmp_path, OUTER, [np.arange(m, dtype=np.float32) % 3, n])


@each_target
def test_sizes_that_overflow_are_refused(target, tmp_path):
    write(tmp_path, OUTER, target=target)
    (tmp_path / "main.c").write_text("""#include "model.h"
      int main(void) {
        float a[8] = {0};
        ptrdiff_t n = PTRDIFF_MAX / 16 + 1;
        return model_workspace_bytes(8, n) != PTRDIFF_MAX || model_workspace_bytes(8, 3) > 1 << 20 || !model_run(a, &n, 0, 8, 0);
      }""")
    assert run_c(tmp_path, target=target).returncode == 0


@each_target
def test_a_check_that_fails_in_a_callee_returns_its_number(target, tmp_path):
    exported = write(tmp_path, GATHER, target=target)
    assert call(tmp_path, exported, [np.arange(4), 2], target=target)[0] == 2
    for index in (4, -1, 2**32 + 1):
        assert re.search(r":3:8: out of bounds", call(tmp_path, exported, [np.arange(4), index], target=target))


def test_text_from_the_program_stays_text(tmp_path):
    words = r"*/ \"); exit(7); ??/ \\ %s $name \0A#error é"
    text = f'func.func @"a b*/"(%c: i1) {{ cf.assert %c, "{words}" return }}'
    said = call(tmp_path, write(tmp_path, text), [False])
    assert said == 'model: */ "); exit(7); ??/ \\ %s $name \n#error é\n'


@pytest.mark.parametrize("text", [CLASSIFIER, WIDE, SWAP], ids=["dynamic", "wide", "swap"])
def test_the_object_has_no_allocator_and_no_state(text, tmp_path):
    write(tmp_path, text)
    symbols = re.findall(r" (\w) (\S+)", subprocess.check_output([tool("nm"), tmp_path / "model.o"], text=True))
    assert {name for kind, name in symbols if kind == "U"} <= {"memcpy", "memset", "memmove", "_GLOBAL_OFFSET_TABLE_"}
    assert not [name for kind, name in symbols if kind in "bBdDC" or (kind == "T" and not name.startswith("model_"))]


def test_globals_keep_their_values_and_written_memrefs_are_not_const(tmp_path):
    text = """memref.global @total : memref<i32> = dense<5>
      func.func @main(%x: memref<i32>, %y: memref<i32>) {
        %g = memref.get_global @total : memref<i32>
        linalg.add ins(%g, %x : memref<i32>, memref<i32>) outs(%g : memref<i32>)
        memref.copy %g, %y : memref<i32> to memref<i32>
        return
      }"""
    assert b"calls must take turns" in write(tmp_path, text).files["model.h"]
    (tmp_path / "main.c").write_text("""#include "model.h"
      int main(void) { const int32_t x = 3; int32_t y; model_run(&x, &y, 0); model_run(&x, &y, 0); return y; }""")
    assert run_c(tmp_path).returncode == 11


def test_two_exports_link_into_one_program(tmp_path):
    for name, op in (("twice", "addf"), ("square", "mulf")):
        text = f"""func.func @exp(%x: bf16) -> bf16 attributes {{no_inline}} {{ %y = arith.{op} %x, %x : bf16 return %y : bf16 }}
          func.func @main(%x: f32) -> f32 {{
            %n = arith.truncf %x : f32 to bf16
            %y = call @exp(%n) : (bf16) -> bf16
            %w = arith.extf %y : bf16 to f32
            return %w : f32
          }}"""
        write(tmp_path, text, name)
    (tmp_path / "main.c").write_text("""#include "twice.h"\n#include "square.h"
      int main(void) { float x = 3, y, z; twice_run(&x, &y, 0); square_run(&y, &z, 0); return (int)z; }""")
    assert run_c(tmp_path).returncode == 36


@each_target
def test_the_stated_stack_and_workspace_are_enough(target, tmp_path):
    description = write(tmp_path, WIDE, target=target).description
    assert description.stack_bytes < 8192
    (tmp_path / "main.c").write_text("""#define _DEFAULT_SOURCE
      #include <string.h>
      #include <ucontext.h>
      #include "model.h"
      enum { SPARE = 1 << 16, CALLER = 256 };
      static float x[256 * 8], up[8 * 64], down[64 * 8], y[256 * 8];
      static char stack[SPARE + MODEL_STACK_BYTES + CALLER], workspace[MODEL_WORKSPACE_BYTES + SPARE] __attribute__((aligned(64)));
      static void run(void) { model_run(x, up, down, y, workspace); }
      int main(void) {
        ucontext_t outer, inner;
        run(); /* binds the C library's symbols */
        memset(stack, 7, sizeof stack);
        memset(workspace, 7, sizeof workspace);
        getcontext(&inner);
        inner.uc_stack.ss_sp = stack, inner.uc_stack.ss_size = sizeof stack, inner.uc_link = &outer;
        makecontext(&inner, run, 0);
        swapcontext(&outer, &inner);
        for (int i = 0; i < SPARE; i++) if (stack[i] != 7 || workspace[MODEL_WORKSPACE_BYTES + i] != 7) return 1;
        return workspace[0] == 7;
      }""")
    assert run_c(tmp_path, target=target).returncode == 0


def test_a_capacity_bounds_the_workspace(tmp_path):
    assert write(tmp_path, WIDE).description.entry.workspace > 65000
    with pyopt.ir.diagnostics.handling_diagnostics((remarks := []).append):
        assert assert_agrees(tmp_path, WIDE, made_up(WIDE), capacity=16384).description.entry.workspace <= 16384
    assert "the cost is" in remarks[0].message


def test_extrema_of_doubles_on_arm(tmp_path):
    text = """func.func @main(%a: tensor<5xf64>, %b: tensor<5xf64>) -> (tensor<5xf64>, tensor<5xf64>) {
      %high = arith.maximumf %a, %b : tensor<5xf64>
      %low = arith.minimumf %a, %b : tensor<5xf64>
      return %high, %low : tensor<5xf64>, tensor<5xf64>
    }"""
    target, arguments = (
        "arm-linux-gnueabihf",
        [np.array([0.0, -0.0, np.nan, 1, 2]), np.array([-0.0, 0.0, 1, np.nan, 3])],
    )
    results = call(tmp_path, write(tmp_path, text, target=target), arguments, target=target)
    assert str(np.array(results)) == str(np.array(pyopt.run(parse(text), *arguments)))


def test_a_cortex_m_runs_it_with_no_c_library(tmp_path):
    write(tmp_path, MLP, target="thumbv7em-none-eabihf", cpu="cortex-m4")
    arguments, expected = made_up(MLP), pyopt.run(parse(MLP), *made_up(MLP))
    arrays = "".join(
        f"static const float a{at}[] = {{{','.join(map(str, x.flat))}}};" for at, x in enumerate([*arguments, expected])
    )
    (tmp_path / "main.c").write_text(f"""#include "model.h"
      {arrays}
      static float y[{expected.size}];
      static char workspace[MODEL_WORKSPACE_BYTES] __attribute__((aligned(64)));
      void __aeabi_unwind_cpp_pr0(void) {{}}
      void __aeabi_memclr4(volatile char *p, size_t n) {{ while (n--) p[n] = 0; }}
      void __aeabi_memclr8(volatile char *p, size_t n) {{ while (n--) p[n] = 0; }}
      void _start(void) {{
        int status = model_run({"".join(f"a{at}, " for at in range(len(arguments)))} y, workspace) ? 0 : 42;
        for (int i = 0; i < {expected.size}; i++) status += !(__builtin_fabsf(y[i] - a{len(arguments)}[i]) < 1e-4f);
        __asm__ volatile("mov r0, %0; mov r7, #1; svc 0" :: "r"(status) : "r0");
      }}""")
    flags = ["-mcpu=cortex-m4", "-mthumb", "-O1", "-ffreestanding", "-nostdlib", "-static", "-fno-pic"]
    subprocess.run([tool("arm-linux-gnueabihf-gcc"), *flags, "main.c", "model.o"], cwd=tmp_path, check=True)
    assert b"cortex-m4" in (tmp_path / "model.o").read_bytes()
    assert subprocess.run([tool("qemu-arm"), "a.out"], cwd=tmp_path).returncode == 42


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("func.call @outside() : () -> ()", "@outside is not defined"),
        ("vector.print %n : index", "cannot print"),
        ("func.call @main(%n, %m) : (index, memref<4xindex>) -> ()", "recursive"),
        ("memref.dealloc %m : memref<4xindex>", "frees what the caller owns"),
        (
            "%a = memref.alloc() : memref<4xindex, 3> memref.copy %m, %a : memref<4xindex> to memref<4xindex, 3> memref.copy %a, %m : memref<4xindex, 3> to memref<4xindex>",
            "plain memory",
        ),
        (
            """%k = memref.load %m[%n] : memref<4xindex>
            %a = memref.alloc(%k) : memref<?xindex>
            linalg.fill ins(%n : index) outs(%a : memref<?xindex>)
            %x = memref.load %a[%n] : memref<?xindex>
            memref.store %x, %m[%n] : memref<4xindex>""",
            "size does not follow from those of the arguments",
        ),
    ],
)
def test_what_cannot_be_exported_is_refused_at_its_op(body, words, tmp_path):
    text = f"func.func private @outside()\nfunc.func @main(%n: index, %m: memref<4xindex>) {{ {body} return }}"
    with pytest.raises(pyopt.Error, match=words) as caught:
        write(tmp_path, text)
    assert caught.value.location.line >= 2

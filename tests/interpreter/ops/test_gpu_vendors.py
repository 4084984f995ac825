"""Kernels at the level of NVVM and ROCDL."""

import numpy as np
import pytest

from tests.interpreter.ops.test_gpu import ROW, launch, shuffle, with_kernel
from tests.interpreter.support import assert_faults, evaluate, main
from tests.support import mlir_opt

RANDOM = np.random.default_rng(0)
ARGUMENTS = "args(%m : memref<4xf32>)"


def on_row(kernel, clauses=""):
    host = f"""%bytes = arith.constant 16 : i32
      gpu.launch_func @m::@k blocks in (%c1, %c1, %c1) threads in (%c4, %c1, %c1) {clauses} {ARGUMENTS}
      return %m : memref<4xf32>"""
    return with_kernel(kernel, host, "%m: memref<4xf32>", "memref<4xf32>")


def lowered_by_upstream(text, vendor):
    return mlir_opt(
        text, "--gpu-launch-sink-index-computations", "--gpu-kernel-outlining", f"--convert-gpu-to-{vendor}"
    )


@pytest.mark.parametrize("vendor", ["nvvm", "rocdl"])
@pytest.mark.parametrize(("mode", "offset"), [("xor", 1), ("up", 1), ("down", 2), ("idx", 2)])
def test_upstreams_lowering_of_a_shuffle_does_what_the_shuffle_does(vendor, mode, offset):
    width = 32 if mode == "up" else 4  # upstream's clamp for `up` is right only for a whole warp
    text = shuffle(mode, offset, width, chosen="%y" if mode in ("xor", "idx") else "%kept")
    if (vendor, mode) == ("rocdl", "up"):  # upstream calls a negative lane valid
        text = text.replace("%valid, %y", "%far, %y").replace(
            "%minus =", "%far = arith.cmpi ne, %tx, %c0 : index %minus ="
        )
    assert evaluate(lowered_by_upstream(text, vendor), ROW).tolist() == evaluate(text, ROW).tolist()


def staged(definition, *steps, clauses=""):
    """Each thread copies its element to shared memory by `cp.async`, and then reads its mirror's."""
    kernel = f"""{definition}
      llvm.func @k(%m: !llvm.ptr) attributes {{gpu.kernel, nvvm.kernel}} {{
        %t = nvvm.read.ptx.sreg.tid.x : i32
        %last = llvm.mlir.constant(3 : i32) : i32
        %other = llvm.sub %last, %t : i32
        %tile = llvm.mlir.addressof @tile : !llvm.ptr<3>
        %own = llvm.getelementptr %m[%t] : (!llvm.ptr, i32) -> !llvm.ptr, f32
        %from = llvm.addrspacecast %own : !llvm.ptr to !llvm.ptr<1>
        %to = llvm.getelementptr %tile[%t] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, f32
        %mirror = llvm.getelementptr %tile[%other] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, f32
        {chr(10).join(steps)}
        llvm.store %x, %own : f32, !llvm.ptr
        llvm.return
      }}"""
    return on_row(kernel, clauses)


STATIC = "llvm.mlir.global internal @tile() {addr_space = 3 : i32} : !llvm.array<4 x f32>"
DYNAMIC = "llvm.mlir.global external @tile() {addr_space = 3 : i32} : !llvm.array<0 x i8>"
COPY = "nvvm.cp.async.shared.global %to, %from, 4, cache = ca : !llvm.ptr<3>, !llvm.ptr<1>"
COMMIT, WAIT, BARRIER = "nvvm.cp.async.commit.group", "nvvm.cp.async.wait.group 0", "nvvm.barrier0"
LOAD = "%x = llvm.load %mirror : !llvm.ptr<3> -> f32"


def test_copies_to_static_and_dynamic_shared_memory():
    steps = COPY, COMMIT, WAIT, BARRIER, LOAD
    assert evaluate(staged(STATIC, *steps), ROW).tolist() == [4, 3, 2, 1]
    assert evaluate(staged(DYNAMIC, *steps, clauses="dynamic_shared_memory_size %bytes"), ROW).tolist() == [4, 3, 2, 1]
    assert_faults(staged(DYNAMIC, f"{COPY} // here", *steps[1:]), "out of bounds", ROW)


def test_a_short_copy_is_filled_with_zeros():
    copy = "%n = llvm.mlir.constant(0 : i32) : i32 " + COPY.replace("ca :", "ca, %n :") + ", i32"
    assert evaluate(staged(STATIC, copy, COMMIT, WAIT, BARRIER, LOAD), ROW).tolist() == [0] * 4


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ((COPY, COMMIT, BARRIER, f"{LOAD} // here"), "in flight"),
        ((COPY, WAIT, BARRIER, f"{LOAD} // here"), "in flight"),
        ((COPY, COMMIT, WAIT.replace("0", "1"), BARRIER, f"{LOAD} // here"), "in flight"),
        ((f"{COPY} // here", COMMIT, WAIT, LOAD), "race"),
        ((COPY, COMMIT, BARRIER, WAIT, f"{LOAD} // here"), "race"),
    ],
)
def test_a_copy_needs_its_wait_and_then_a_barrier(steps, words):
    assert_faults(staged(STATIC, *steps), words, ROW)


def multiplied(body, lanes, m, n, k):
    """Run one warp on %a, %b and %c, and compare with numpy."""
    a, b, c = (RANDOM.integers(-8, 8, shape) for shape in ((m, k), (k, n), (m, n)))
    aliases = f"!a = memref<{m}x{k}xf16>\n!b = memref<{k}x{n}xf16>\n!c = memref<{m}x{n}xf32>"
    host = f"%lanes = arith.constant {lanes} : index\n{launch(body, threads='%lanes')}\nreturn %c : !c"
    result = evaluate(main(host, "%a: !a, %b: !b, %c: !c", "!c", aliases), a, b, c)
    np.testing.assert_array_equal(result, a @ b + c)


def loads(name, places, element="f16", group=2):
    """`%{name}_0`, ... are the elements at `places`, and `%{name}v0`, ... are vectors of them."""
    lines = [f"%{name}_{i} = affine.load %{name}[{place}] : !{name}" for i, place in enumerate(places)]
    for first in range(0, len(places), group):
        items = ", ".join(f"%{name}_{i}" for i in range(first, first + group))
        lines.append(f"%{name}v{first // group} = vector.from_elements {items} : vector<{group}x{element}>")
    return "\n".join(lines) + "\n"


def test_mma_sync_has_the_layout_of_the_ptx_manual():
    group, pair = "%tx floordiv 4", "(%tx mod 4) * 2"
    a = [f"{group} + {row}, {pair} + {column + i}" for column in (0, 8) for row in (0, 8) for i in (0, 1)]
    b = [f"{pair} + {row}, {group}" for row in (0, 1, 8, 9)]
    c = [f"{group} + {row}, {pair} + {column}" for row in (0, 8) for column in (0, 1)]
    sums = "!llvm.struct<(f32, f32, f32, f32)>"
    body = loads("a", a) + loads("b", b) + loads("c", c, "f32")
    body += f"""%d = nvvm.mma.sync A[%av0, %av1, %av2, %av3] B[%bv0, %bv1] C[%c_0, %c_1, %c_2, %c_3]
      {{layoutA = #nvvm.mma_layout<row>, layoutB = #nvvm.mma_layout<col>, shape = #nvvm.shape<m = 16, n = 8, k = 16>}}
      : (vector<2xf16>, vector<2xf16>, f32) -> {sums}\n"""
    for i, place in enumerate(c):
        body += f"%d{i} = llvm.extractvalue %d[{i}] : {sums}\naffine.store %d{i}, %c[{place}] : !c\n"
    multiplied(body, 32, 16, 8, 16)


def test_mfma_has_the_layout_of_the_cdna_manual():
    along, across = [f"(%tx floordiv 16) * 4 + {i}" for i in range(4)], "%tx mod 16"
    places = [f"{row}, {across}" for row in along]
    body = loads("a", [f"{across}, {column}" for column in along], group=4) + loads("b", places, group=4)
    body += loads("c", places, "f32", 4)
    body += """%z = arith.constant 0 : i32
      %d = rocdl.mfma.f32.16x16x16f16 %av0, %bv0, %cv0, %z, %z, %z
        : (vector<4xf16>, vector<4xf16>, vector<4xf32>, i32, i32, i32) -> vector<4xf32>\n"""
    for i, place in enumerate(places):
        body += f"%d{i} = vector.extract %d[{i}] : f32 from vector<4xf32>\naffine.store %d{i}, %c[{place}] : !c\n"
    multiplied(body, 64, 16, 16, 16)

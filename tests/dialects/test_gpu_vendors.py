"""The nvvm and rocdl dialects."""

import pytest

from tests.support import assert_prints_as_upstream, assert_rejected

EVERY_FORM = """
llvm.func @f(%a: vector<2xf16>, %c: f32, %i: i32, %s: !llvm.ptr<3>, %g: !llvm.ptr<1>, %h: vector<4xf16>, %v: vector<4xf32>) {
 %0 = nvvm.read.ptx.sreg.tid.x : i32
 %1 = nvvm.read.ptx.sreg.ntid.y range <i32, 0, 64> : i32
 %l = nvvm.read.ptx.sreg.laneid : i32
 nvvm.barrier0
 %2 = nvvm.shfl.sync bfly %i, %c, %i, %i : f32 -> f32
 %3 = nvvm.shfl.sync up %i, %c, %i, %i {return_value_and_is_valid} : f32 -> !llvm.struct<(f32, i1)>
 nvvm.cp.async.shared.global %s, %g, 16, cache = cg : !llvm.ptr<3>, !llvm.ptr<1>
 nvvm.cp.async.shared.global %s, %g, 16, cache = ca, %i : !llvm.ptr<3>, !llvm.ptr<1>, i32
 nvvm.cp.async.commit.group
 nvvm.cp.async.wait.group 1
 %4 = nvvm.mma.sync A[%a, %a, %a, %a] B[%a, %a] C[%c, %c, %c, %c] {layoutA = #nvvm.mma_layout<row>, layoutB = #nvvm.mma_layout<col>, shape = #nvvm.shape<m = 16, n = 8, k = 16>} : (vector<2xf16>, vector<2xf16>, f32) -> !llvm.struct<(f32, f32, f32, f32)>
 %5 = rocdl.workitem.id.x : i32
 %6 = rocdl.workgroup.id.x range <i32, 0, 64> : i32
 %7 = rocdl.workgroup.dim.x : i64
 %8 = rocdl.grid.dim.x : i64
 rocdl.barrier
 rocdl.s.barrier
 %9 = rocdl.mbcnt.lo %i, %i : (i32, i32) -> i32
 %10 = rocdl.ds_bpermute %i, %i : (i32, i32) -> i32
 %z = llvm.mlir.constant(0 : i32) : i32
 %11 = rocdl.mfma.f32.16x16x16f16 %h, %h, %v, %z, %z, %z : (vector<4xf16>, vector<4xf16>, vector<4xf32>, i32, i32, i32) -> vector<4xf32>
 llvm.return
}
gpu.module @m [#nvvm.target<chip = "sm_90">, #nvvm.target<O = 3, chip = "sm_80", features="+ptx80", flags={fast}, link=["a"]>, #nvvm.target, #rocdl.target<chip = "gfx942">] {}
"""


def test_every_form_prints_as_upstream():
    assert_prints_as_upstream(EVERY_FORM)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("16, cache = cg", "8, cache = cg", "only 16 bytes"),
        ("k = 16", "k = 8", "only with the shape m16n8k16"),
        ("B[%a, %a]", "B[%a]", "2 for B"),
        ("O = 3", "speed = 3", "has no setting 'speed'"),
        ('chip = "gfx942"', "chip = 942", "cannot be 942"),
    ],
)
def test_faults_are_named(old, new, words):
    assert_rejected(EVERY_FORM.replace(old, new), words)

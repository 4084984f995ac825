"""The simulator refuses the launches and the accesses that hardware refuses."""

import numpy as np
import pytest

import pyopt
from pyopt.interpreter import run
from tests.support import parse, transformed

LAUNCH = """func.func @main(%x: index, %y: index, %threads: index, %deep: index, %bytes: i32) {
  %c1 = arith.constant 1 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %x, %gy = %y, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %threads, %sy = %c1, %sz = %deep) dynamic_shared_memory_size %bytes {
    gpu.barrier
    gpu.terminator
  }
  return
}"""
NVIDIA, AMD = "gpu-pipeline", "gpu-pipeline{target=amdgpu}"


@pytest.mark.parametrize(
    ("pipeline", "sizes", "words"),
    [
        ("cse", (1, 65536, 1, 1, 0), "grid of size 65536 along y"),
        (NVIDIA, (1, 65536, 1, 1, 0), "grid of size 65536 along y"),
        (NVIDIA, (2**31, 1, 1, 1, 0), "grid of size 2147483648 along x"),
        (NVIDIA, (0, 1, 1, 1, 0), "grid of size 0 along x"),
        (NVIDIA, (1, 1, -1, 1, 0), "block of size -1 along x"),
        (NVIDIA, (1, 1, 1, 65, 0), "block of size 65 along z"),
        (NVIDIA, (1, 1, 64, 32, 0), "blocks of 2048 threads"),
        (NVIDIA, (1, 1, 1, 1, 300000), "300000 shared bytes"),
        (AMD, (2**24, 1, 256, 1, 0), "allows 1 to 16777215 of 256 work-items each"),
        (AMD, (1, 1, 1, 1, 65537), "65537 shared bytes"),
    ],
)
def test_launches(pipeline, sizes, words):
    with pytest.raises(pyopt.Error, match=words) as caught:
        run(transformed(LAUNCH, pipeline), *sizes)
    assert caught.value.location.line == 3


def test_a_block_that_only_amd_takes():
    assert run(transformed(LAUNCH, AMD), 1, 1, 1, 65, 65536) is None


ACCESSES = {
    "load": "%y = memref.load %view[%i] : memref<8xf32>\n memref.store %y, %out[%i] : memref<2xf32>",
    "store": "memref.store %x, %view[%i] : memref<8xf32>",
    "atomic": "%y = memref.atomic_rmw addf %x, %view[%i] : (f32, memref<8xf32>) -> f32",
    "vector": """%v = vector.load %view[%i] : memref<8xf32>, vector<2xf32>
      %y = vector.reduction <add>, %v : vector<2xf32> into f32
      memref.store %y, %out[%i] : memref<2xf32>""",
}


@pytest.mark.parametrize("access", ACCESSES)
@pytest.mark.parametrize("pipeline", ["scf-forall-to-parallel, convert-parallel-loops-to-gpu", NVIDIA, AMD])
def test_an_access_off_its_alignment(access, pipeline):
    text = f"""func.func @main(%bytes: memref<64xi8>, %out: memref<2xf32>, %at: index, %x: f32) {{
      %view = memref.view %bytes[%at][] : memref<64xi8> to memref<8xf32>
      scf.forall (%i) in (2) {{
        {ACCESSES[access]}
      }}
      return
    }}"""
    buffers = np.zeros(64, np.int8), np.zeros(2, np.float32)
    run(parse(text), *buffers, 2, 1.0)  # a CPU does not mind
    run(module := transformed(text, pipeline), *buffers, 4, 1.0)
    with pytest.raises(pyopt.Error, match="an access at byte 2 is not aligned to 4 bytes") as caught:
        run(module, *buffers, 2, 1.0)
    assert caught.value.location.line == 4

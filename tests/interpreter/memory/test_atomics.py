"""An atomic access races with a plain one, unless both only read, and never with another atomic one."""

from itertools import product

import numpy as np
import pytest

import pyopt
from pyopt.interpreter import execute
from pyopt.runtime.calling import entry_function
from tests.interpreter.ops.test_gpu import launch
from tests.interpreter.support import assert_faults, evaluate, line_of, main
from tests.support import mlir_opt, parse, transformed

M = "memref<32xi32>"
ZEROS = np.zeros(32, np.int32)
SETUP = f"""%k = arith.constant 0 : i32  %other = arith.constant 7 : i32
    %base = memref.extract_aligned_pointer_as_index %m : {M} -> index  %word = arith.index_cast %base : index to i64
    %p = llvm.inttoptr %word : i64 to !llvm.ptr"""
ORDER = "atomic monotonic {alignment = 4}"

# Each access touches %m[0], and says whether it writes and whether it is atomic.
ACCESSES = {
    "load": (f"%x = memref.load %m[%c0] : {M}", False, False),
    "store": (f"memref.store %k, %m[%c0] : {M}", True, False),
    "vector.load": (f"%x = vector.load %m[%c0] : {M}, vector<32xi32>", False, False),
    "fill": (f"linalg.fill ins(%k : i32) outs(%m : {M})", True, False),
    "llvm.load": ("%x = llvm.load %p : !llvm.ptr -> i8", False, False),
    "atomic_rmw": (f"%x = memref.atomic_rmw addi %k, %m[%c0] : (i32, {M}) -> i32", True, True),
    "atomicrmw": ("%x = llvm.atomicrmw add %p, %k monotonic : !llvm.ptr, i32", True, True),
    "atomic load": (f"%x = llvm.load %p {ORDER} : !llvm.ptr -> i32", False, True),
    "atomic store": (f"llvm.store %k, %p {ORDER} : i32, !llvm.ptr", True, True),
    "cmpxchg": ("%x = llvm.cmpxchg %p, %k, %k acq_rel monotonic : !llvm.ptr, i32", True, True),
    "failed cmpxchg": ("%x = llvm.cmpxchg %p, %other, %k acq_rel monotonic : !llvm.ptr, i32", False, True),
}
ADD, LOAD = ACCESSES["atomic_rmw"][0], ACCESSES["load"][0]


def in_parallel(body):
    return f"scf.parallel (%i) = (%c0) to (%c2) step (%c1) {{ {body} }}"


def in_threads(body):
    return launch(f"%i = gpu.thread_id x\n{body}", threads="%c2")


def in_blocks(body):
    return launch(f"%i = gpu.block_id x\n{body}", blocks="%c2", threads="%c1")


def program(body):
    return main(f"{SETUP}\n{body}", f"%m: {M}")


@pytest.mark.parametrize("concurrently", [in_parallel, in_threads, in_blocks])
def test_each_pair_of_accesses(concurrently):
    for (first, writes, atomic), (second, also_writes, also_atomic) in product(ACCESSES.values(), repeat=2):
        body = f"""%first = arith.cmpi eq, %i, %c0 : index
            scf.if %first {{ {first} // there
            }} else {{ {second} // here
            }}"""
        text = program(concurrently(body))
        if (writes or also_writes) and not (atomic and also_atomic):
            error = assert_faults(text, "race", ZEROS)
            assert line_of(text, "// there") in [note.location.line for note in error.notes]
        else:
            evaluate(text, ZEROS)


@pytest.mark.parametrize("concurrently", [in_parallel, in_threads])
def test_an_update_of_its_own_does_not_hide_that_of_another(concurrently):
    body = f"{ADD}  %last = arith.cmpi eq, %i, %c1 : index\nscf.if %last {{ {LOAD.replace('%x', '%y')} }} // here\n"
    assert_faults(program(concurrently(body)), "race: this reads memory that another", ZEROS)


def test_a_sum_may_be_read_after_the_loop_or_a_barrier():
    read = f"%y = memref.load %m[%c0] : {M}"
    evaluate(program(f"{in_parallel(ADD)}\n{in_parallel(read)}"), ZEROS)
    evaluate(program(in_threads(f"{ADD}\ngpu.barrier\n{read}")), ZEROS)
    assert_faults(program(in_blocks(f"{ADD} // here\ngpu.barrier\n{read}")), "race", ZEROS)


@pytest.mark.parametrize("compiler", ["pyopt", "upstream"])
def test_a_loop_that_retries_a_compare_exchange_is_no_race(compiler):
    update = "%x = memref.atomic_rmw mulf %two, %m[] : (f32, memref<f32>) -> f32"
    if compiler == "upstream":
        update = """%x = memref.generic_atomic_rmw %m[] : memref<i32> {
            ^bb0(%old: i32): %new = arith.muli %old, %two : i32  memref.atomic_yield %new : i32 }"""
    type, two = ("f32", "2.0") if compiler == "pyopt" else ("i32", "2")
    callee = f"func.func @double(%m: memref<{type}>) {{ %two = arith.constant {two} : {type}  {update}  return }}"
    call = f"func.call @double(%m) : (memref<{type}>) -> ()"
    text = main(in_parallel(call), f"%m: memref<{type}>", before=callee)
    lowered = (
        mlir_opt(text, "--convert-to-llvm") if compiler == "upstream" else str(transformed(text, "convert-to-llvm"))
    )
    assert "llvm.cmpxchg" in lowered and "scf.parallel" in lowered
    signature = entry_function(parse(main("", f"%m: memref<{type}>"))).signature
    assert execute(pyopt.parse(lowered), [3], signature=signature).buffers[0] == 12

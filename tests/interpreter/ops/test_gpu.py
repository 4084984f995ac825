"""Kernels at the level of the `gpu` dialect."""

import numpy as np
import pytest

import pyopt
from pyopt.interpreter import CannotRunError, execute
from tests.interpreter.support import assert_faults, evaluate, main
from tests.support import parse

SHARED = "memref<4xf32, #gpu.address_space<workgroup>>"
ROW = np.array([1, 2, 3, 4], np.float32)


def launch(body, blocks="%c1", threads="%c4", clauses=""):
    return f"""gpu.launch blocks(%bx, %by, %bz) in (%gx = {blocks}, %gy = %c1, %gz = %c1)
      threads(%tx, %ty, %tz) in (%sx = {threads}, %sy = %c1, %sz = %c1) {clauses} {{
      {body}
      gpu.terminator }}"""


def on_row(body, before="", **options):
    """A launch that works on %m, which is returned."""
    text = launch(body, **options) + "\nreturn %m : memref<4xf32>"
    return main(text, "%m: memref<4xf32>", "memref<4xf32>", before)


def with_kernel(kernel, host, parameters="", returns="", target=""):
    function = main(host, parameters, returns)
    return f"module attributes {{gpu.container_module}} {{ gpu.module @m {target} {{ {kernel} }} {function} }}"


def test_ids_and_sizes_in_three_dimensions():
    names = ["thread_id", "block_id", "block_dim", "grid_dim"]
    reads = "".join(f"%{name}{axis} = gpu.{name} {axis}\n" for name in [*names, "global_id"] for axis in "xyz")
    stores = "".join(
        f"memref.store %{name}{axis}, %out[%global_idx, %global_idy, %global_idz, %k{i}, %k{j}] : !out\n"
        for i, name in enumerate(names)
        for j, axis in enumerate("xyz")
    )
    constants = "".join(f"%k{n} = arith.constant {n} : index\n" for n in range(4))
    text = "!out = memref<6x3x4x4x3xindex>\n" + with_kernel(
        f"gpu.func @k(%out: !out) kernel {{ {constants} {reads} {stores} gpu.return }}",
        """%out = memref.alloc() : !out
        gpu.launch_func @m::@k blocks in (%c2, %c3, %c2) threads in (%c3, %c1, %c2) args(%out : !out)
        return %out : !out""",
        returns="!out",
    )
    out = evaluate(text)
    for place in np.ndindex(6, 3, 4):
        blocks, threads = np.divmod(place, (3, 1, 2))
        assert out[place].tolist() == [threads.tolist(), blocks.tolist(), [3, 1, 2], [2, 3, 2]]


def reversal(barrier="gpu.barrier", tile="", clauses=f"workgroup(%tile : {SHARED})", before=""):
    body = f"""{tile}
      %x = memref.load %m[%tx] : memref<4xf32>
      memref.store %x, %tile[%tx] : {SHARED} // here
      {barrier}
      %other = arith.subi %c3, %tx : index
      %y = memref.load %tile[%other] : {SHARED}
      %z = arith.addf %y, %y : f32
      memref.store %z, %m[%tx] : memref<4xf32>"""
    return on_row(body, before, clauses=clauses)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"tile": f"%tile = memref.alloc() : {SHARED}", "clauses": ""},
        {
            "tile": f"%tile = memref.get_global @g : {SHARED}",
            "clauses": "",
            "before": f'memref.global "private" @g : {SHARED} = uninitialized',
        },
        {
            "tile": f"""%bytes = gpu.dynamic_shared_memory : !bytes
                %tile = memref.view %bytes[%c0][] : !bytes to {SHARED}""",
            "clauses": "dynamic_shared_memory_size %size",
            "before": "!bytes = memref<?xi8, #gpu.address_space<workgroup>>",
        },
        {"barrier": "func.call @sync() : () -> ()", "before": "func.func private @sync() { gpu.barrier\nreturn }"},
        {"barrier": "scf.if %true {" * 15 + "gpu.barrier" + "}" * 15},
    ],
    ids=["attribution", "alloc", "global", "dynamic", "call", "deep"],
)
def test_threads_share_memory_across_a_barrier(options):
    text = reversal(**options).replace("gpu.launch", "%size = arith.constant 16 : i32\ngpu.launch")
    assert evaluate(text, ROW).tolist() == [8, 6, 4, 2]


def test_a_missing_barrier_is_a_race_and_not_the_uninitialized_read_that_comes_first():
    assert "no barrier" in assert_faults(reversal(barrier=""), "race", ROW).message


def test_a_barrier_does_not_order_blocks():
    body = "gpu.barrier\nmemref.store %one, %m[%tx] : memref<4xf32> // here\ngpu.barrier"
    assert_faults(on_row(body, blocks="%c2"), "race: this writes memory that another block", ROW)


def test_each_block_has_fresh_shared_memory():
    body = f"""%first = arith.cmpi eq, %bx, %c0 : index
      scf.if %first {{ memref.store %one, %tile[%tx] : {SHARED} }}
      %x = memref.load %tile[%tx] : {SHARED}
      %y = arith.addf %x, %x : f32 // here"""
    error = assert_faults(on_row(body, blocks="%c2", clauses=f"workgroup(%tile : {SHARED})"), "uninitialized", ROW)
    assert "thread (0, 0, 0) of block (1, 0, 0)" in error.notes[-1].message


def test_private_memory_is_each_threads_own():
    private = "memref<f32, #gpu.address_space<private>>"
    body = f"""%x = memref.load %m[%tx] : memref<4xf32>
      %stack = memref.alloca() : memref<f32>
      memref.store %x, %own[] : {private}
      memref.store %x, %stack[] : memref<f32>
      gpu.barrier
      %y = memref.load %own[] : {private}
      %z = memref.load %stack[] : memref<f32>
      %p = arith.mulf %y, %z : f32
      memref.store %p, %m[%tx] : memref<4xf32>"""
    assert evaluate(on_row(body, clauses=f"private(%own : {private})"), ROW).tolist() == [1, 4, 9, 16]


def test_atomics_do_not_race():
    body = "%old = memref.atomic_rmw addf %one, %m[%c0] : (f32, memref<4xf32>) -> f32"
    assert evaluate(on_row(body, blocks="%c3"), ROW)[0] == 13


@pytest.mark.parametrize(
    "body",
    [
        "scf.if %first { gpu.barrier // here\n }",
        "scf.if %first { gpu.barrier // here\n } else { gpu.barrier }",
        "scf.for %i = %tx to %c4 step %c1 { gpu.barrier // here\n }",
        "%n = arith.constant 4 : i32 scf.if %first { %y, %ok = gpu.shuffle xor %one, %n, %n : f32 // here\n }",
    ],
)
def test_a_barrier_that_not_all_threads_reach(body):
    assert_faults(on_row(f"%first = arith.cmpi eq, %tx, %c0 : index\n{body}"), "barrier", ROW)


def shuffle(mode, offset, width=4, chosen="%kept"):
    return on_row(f"""%x = memref.load %m[%tx] : memref<4xf32>
      %offset = arith.constant {offset} : i32
      %width = arith.constant {width} : i32
      %y, %valid = gpu.shuffle {mode} %x, %offset, %width : f32
      %minus = arith.negf %x : f32
      %kept = arith.select %valid, %y, %minus : f32
      %lane = gpu.lane_id
      memref.store {chosen}, %m[%lane] : memref<4xf32>""")


@pytest.mark.parametrize(
    ("mode", "offset", "width", "expected"),
    [
        ("xor", 1, 4, [2, 1, 4, 3]),
        ("up", 1, 4, [-1, 1, 2, 3]),
        ("down", 2, 4, [3, 4, -3, -4]),
        ("idx", 2, 4, [3, 3, 3, 3]),
        ("xor", 1, 2, [2, 1, -3, -4]),
    ],
)
def test_shuffles(mode, offset, width, expected):
    assert evaluate(shuffle(mode, offset, width), ROW).tolist() == expected


def test_a_shuffle_from_beyond_the_width_is_poison():
    with pytest.raises(pyopt.Error, match="poison"):
        evaluate(shuffle("down", 1, chosen="%y"), ROW)


def test_a_shuffle_does_not_order_memory():
    body = """%x = memref.load %m[%c0] : memref<4xf32>
      %n = arith.constant 4 : i32
      %y, %valid = gpu.shuffle xor %x, %n, %n : f32
      %first = arith.cmpi eq, %tx, %c0 : index
      scf.if %first { memref.store %one, %m[%c0] : memref<4xf32> } // here"""
    assert_faults(on_row(body), "race", ROW)


def test_a_round_trip_through_the_device():
    square = """%x = memref.load %d[%tx] : memref<4xf32>
      %y = memref.load %e[%tx] : memref<4xf32>
      %z = arith.addf %x, %y : f32
      gpu.printf "%d:%.1f ", %tx, %z : index, f32
      memref.store %z, %d[%tx] : memref<4xf32>"""
    body = f"""%t0 = gpu.wait async
      %d, %t1 = gpu.alloc async [%t0] () : memref<4xf32>
      %t2 = gpu.memcpy async [%t1] %d, %m : memref<4xf32>, memref<4xf32>
      gpu.wait [%t2]
      %e = gpu.alloc host_shared () : memref<4xf32>
      gpu.memset %e, %one : memref<4xf32>, f32
      %two = arith.constant 2.0 : f32
      memref.store %two, %e[%c3] : memref<4xf32>
      %any = memref.cast %m : memref<4xf32> to memref<*xf32>
      gpu.host_register %any : memref<*xf32>
      {launch(square)}
      gpu.host_unregister %any : memref<*xf32>
      gpu.memcpy %m, %d : memref<4xf32>, memref<4xf32>
      gpu.dealloc %d : memref<4xf32>
      gpu.dealloc %e : memref<4xf32>"""
    outcome = execute(parse(main(body, "%m: memref<4xf32>")), [ROW])
    assert outcome.buffers[0].tolist() == [2, 3, 4, 6]
    assert outcome.output == "0:2.0 1:3.0 2:4.0 3:6.0 "
    assert not outcome.leaks


@pytest.mark.parametrize(
    ("use", "words"),
    [
        ("%x = memref.load %d[%c0] : memref<4xf32>", "the host reads the memory of a device"),
        ("memref.store %one, %d[%c0] : memref<4xf32>", "the host writes"),
        ("linalg.fill ins(%one : f32) outs(%d : memref<4xf32>)", "the host writes"),
        ("%v = vector.load %d[%c0] : memref<4xf32>, vector<4xf32>", "the host reads"),
        ("scf.forall (%i) in (4) { %x = memref.load %d[%i] : memref<4xf32> }", "the host reads"),
        ("memref.dealloc %d : memref<4xf32>", "invalid free: the buffer belongs to the device"),
        ("%h = memref.alloc() : memref<4xf32> gpu.dealloc %h : memref<4xf32>", "belongs to the host"),
        ("%e = gpu.alloc () : memref<4xf32> gpu.dealloc %d : memref<4xf32>", "leak"),
    ],
)
def test_device_memory_is_not_the_hosts(use, words):
    fill = launch("memref.store %one, %d[%tx] : memref<4xf32>")
    assert_faults(main(f"%d = gpu.alloc () : memref<4xf32>\n{fill}\n{use} // here"), words)


def test_a_launch_must_have_the_size_that_its_kernel_states():
    kernel = "gpu.func @k() kernel attributes {known_block_size = array<i32: 2, 1, 1>} { gpu.return }"
    host = "gpu.launch_func @m::@k blocks in (%c1, %c1, %c1) threads in (%c4, %c1, %c1) // here"
    assert_faults(with_kernel(kernel, host), "'known_block_size' (2, 1, 1), but is launched with (4, 1, 1)")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (main("gpu.barrier"), "outside of a kernel"),
        (main(launch("scf.execute_region { gpu.barrier\nscf.yield }")), "cannot wait for each other"),
    ],
)
def test_refusals(text, words):
    with pytest.raises(CannotRunError, match=words):
        evaluate(text)

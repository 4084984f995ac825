"""Each fault is reported at the op that commits it."""

import numpy as np
import pytest

from tests.interpreter.support import assert_faults, evaluate, line_of, main

M = "memref<4xf32>"
VIEW = "memref<2xf32, strided<[1], offset: ?>>"
STACK = f"%m = memref.alloca() : {M}\n"
FILLED = f"{STACK} linalg.fill ins(%one : f32) outs(%m : {M})\n"
FREED = f"%m = memref.alloc() : {M}\n memref.store %one, %m[%c0] : {M}\n memref.dealloc %m : {M}\n"
TABLE = f"%m = memref.get_global @table : {M}\n"
SYMBOLS = f"""
memref.global "private" constant @table : {M} = dense<2.0>
func.func private @scratch() -> {M} {{ {STACK} return %m : {M} }}
func.func private @put(%m: {M}, %i: index, %x: f32) {{ memref.store %x, %m[%i] : {M} return }}
"""
PARALLEL = "scf.parallel (%i) = (%c0) to (%c2) step (%c1)"

FAULTS = [
    ("use after free", FREED + f"%x = memref.load %m[%c0] : {M} // here"),
    ("use after free", FREED + f"memref.store %one, %m[%c0] : {M} // here"),
    ("use after free", FREED + f"linalg.fill ins(%one : f32) outs(%m : {M}) // here"),
    (
        "use after free",
        f"%m = memref.alloc() : {M}\n %n = memref.realloc %m : {M} to memref<8xf32>\n memref.store %one, %m[%c0] : {M} // here",
    ),
    ("use after return", f"%m = call @scratch() : () -> {M}\n memref.store %one, %m[%c0] : {M} // here"),
    (
        "use after return",
        f"%s = memref.alloca_scope -> {M} {{ {STACK} memref.alloca_scope.return %m : {M} }}\n memref.store %one, %s[%c0] : {M} // here",
    ),
    ("double free", FREED + f"memref.dealloc %m : {M} // here"),
    ("invalid free", STACK + f"memref.dealloc %m : {M} // here"),
    ("invalid free", TABLE + f"memref.dealloc %m : {M} // here"),
    ("leak of 48 bytes in 3 buffers", f"affine.for %i = 0 to 3 {{\n %m = memref.alloc() : {M} // here\n }}"),
    (
        "out of bounds",
        "%m = memref.alloca() : memref<2x3xf32>\n memref.store %one, %m[%c0, %c3] : memref<2x3xf32> // here",
    ),
    ("out of bounds", FILLED + f"%x = affine.load %m[-1] : {M} // here"),
    ("out of bounds", STACK + f"%v = memref.subview %m[%c3] [2] [1] : {M} to {VIEW} // here"),
    (
        "out of bounds",
        STACK
        + f"%v = memref.reinterpret_cast %m to offset: [%c3], sizes: [2], strides: [1] : {M} to {VIEW}\n memref.store %one, %v[%c0] : {VIEW}\n memref.store %one, %v[%c1] : {VIEW} // here",
    ),
    ("out of bounds", "%t = tensor.splat %one : tensor<4xf32>\n %x = tensor.extract %t[%c4] : tensor<4xf32> // here"),
    (
        "out of bounds",
        "%t = tensor.splat %one : tensor<4xf32>\n %s = tensor.extract_slice %t[%c2] [2] [2] : tensor<4xf32> to tensor<2xf32> // here",
    ),
    ("uninitialized", STACK + f"%x = memref.load %m[%c0] : {M}\n %y = arith.addf %x, %one : f32 // here"),
    ("uninitialized", STACK + f"linalg.add ins(%m, %m : {M}, {M}) outs(%m : {M}) // here"),
    ("uninitialized", "%e = tensor.empty() : tensor<2xf32>\n %y = arith.negf %e : tensor<2xf32> // here"),
    (
        "uninitialized",
        "%e = tensor.empty() : tensor<index>\n %n = tensor.extract %e[] : tensor<index>\n scf.for %i = %c0 to %n step %c1 {} // here",
    ),
    ("poison", f"%m = ub.poison : {M}\n memref.store %one, %m[%c0] : {M} // here"),
    ("constant", TABLE + f"memref.store %one, %m[%c0] : {M} // here"),
    ("constant", TABLE + f"linalg.fill ins(%one : f32) outs(%m : {M}) // here"),
    (
        "overlap",
        FILLED
        + f"%a = memref.subview %m[%c0] [2] [1] : {M} to {VIEW}\n %b = memref.subview %m[%c1] [2] [1] : {M} to {VIEW}\n memref.copy %a, %b : {VIEW} to {VIEW} // here",
    ),
    ("division by zero", "%q = affine.apply affine_map<()[a, b] -> (a mod b)>()[%c1, %c0] // here"),
    ("shape", STACK + f"%d = memref.alloca(%c3) : memref<?xf32>\n memref.copy %m, %d : {M} to memref<?xf32> // here"),
    ("shape", f"%d = memref.alloca(%c3) : memref<?xf32>\n %m = memref.cast %d : memref<?xf32> to {M} // here"),
    (
        "shape",
        FILLED
        + f"%d = memref.alloca(%c3) : memref<?xf32>\n linalg.copy ins(%m : {M}) outs(%d : memref<?xf32>) // here",
    ),
    (
        "shape",
        "%a = tensor.splat %one[%c1] : tensor<?xf32>\n %b = tensor.splat %one[%c2] : tensor<?xf32>\n %s = arith.addf %a, %b : tensor<?xf32> // here",
    ),
    ("race", FILLED + f"{PARALLEL} {{\n memref.store %one, %m[%c0] : {M} // here\n }}"),
    ("race", FILLED + f"{PARALLEL} {{\n %x = memref.load %m[%c1] : {M}\n memref.store %x, %m[%i] : {M} // here\n }}"),
    (
        "race",
        FILLED
        + f"scf.forall (%i) in (2) {{ %v = memref.subview %m[%i] [2] [1] : {M} to {VIEW}\n linalg.fill ins(%one : f32) outs(%v : {VIEW}) // here\n }}",
    ),
    (
        "race",
        FILLED
        + f"affine.parallel (%j) = (0) to (2) {{ {PARALLEL} {{\n memref.store %one, %m[%i] : {M} // here\n }} }}",
    ),
    (
        "race",
        "%t = tensor.splat %one : tensor<4xf32>\n %p = tensor.splat %one : tensor<2xf32>\n %r = scf.forall (%i) in (2) shared_outs(%o = %t) -> tensor<4xf32> { scf.forall.in_parallel {\n tensor.parallel_insert_slice %p into %o[%i] [2] [1] : tensor<2xf32> into tensor<4xf32> // here\n } }",
    ),
    ("assertion failed: '); exit() #", 'cf.assert %false, "\'); exit() #" // here'),
    ("step", "scf.for %i = %c0 to %c1 step %c0 {} // here"),
    ("'demo.op' cannot be run", 'scf.if %false { "demo.unreached"() : () -> () }\n "demo.op"() : () -> () // here'),
    ("cannot allocate", "%m = memref.alloc() : memref<1000000000000xf32> // here"),
    ("limit", "%t = arith.constant dense<1.0> : tensor<4000000000x4000000000xf32> // here"),
]


@pytest.mark.parametrize(("words", "body"), FAULTS, ids=[words for words, _ in FAULTS])
def test_fault(words, body):
    assert_faults(main(body, before=SYMBOLS), words)


def test_a_fault_tells_the_story_of_the_buffer_and_the_calls():
    text = f"""
    func.func private @inner(%m: memref<f32>) {{
      %x = memref.load %m[] : memref<f32> // here
      return
    }}
    func.func private @outer(%m: memref<f32>) {{
      call @inner(%m) : (memref<f32>) -> () // second
      return
    }}
    {
        main('''%m = memref.alloc() : memref<f32> // born
      memref.dealloc %m : memref<f32> // died
      call @outer(%m) : (memref<f32>) -> () // first''')
    }"""
    notes = [(note.message, note.location.line) for note in assert_faults(text, "use after free").notes]
    story = [
        ("allocated here", "born"),
        ("freed here", "died"),
        ("called from here", "second"),
        ("called from here", "first"),
    ]
    assert notes == [(message, line_of(text, f"// {mark}")) for message, mark in story]


def test_a_race_is_found_within_a_callee_that_has_already_run():
    put = f"func.call @put(%m, %c0, %one) : ({M}, index, f32) -> ()\n"
    assert_faults(main(f"{STACK} {put} {PARALLEL} {{ {put} }}", before=SYMBOLS.rstrip() + " // here"), "race")


def test_shared_reads_private_buffers_and_atomics_are_no_race():
    body = f"""{FILLED}
      %out = memref.alloc() : {M}
      linalg.fill ins(%one : f32) outs(%out : {M})
      affine.for %round = 0 to 2 {{
        {PARALLEL} {{
          %private = memref.alloca() : {M}
          memref.copy %m, %private : {M} to {M}
          %x = memref.load %private[%i] : {M}
          memref.store %x, %out[%i] : {M}
          %old = memref.atomic_rmw addf %x, %out[%c3] : (f32, {M}) -> f32
        }}
      }}
      return %out : {M}"""
    assert evaluate(main(body, returns=M)).tolist() == [1, 1, 1, 5]


def test_uninitialized_elements_may_be_copied():
    body = f"""{STACK}
      %n = memref.alloca() : {M}
      memref.store %one, %m[%c1] : {M}
      %junk = memref.load %m[%c0] : {M}
      memref.store %junk, %m[%c2] : {M}
      linalg.copy ins(%m : {M}) outs(%n : {M})
      %t = bufferization.to_tensor %n restrict : {M} to tensor<4xf32>
      %u = tensor.concat dim(0) %t, %t : (tensor<4xf32>, tensor<4xf32>) -> tensor<8xf32>
      %s = tensor.extract_slice %u[%at] [2] [4] : tensor<8xf32> to tensor<2xf32>
      %r = arith.addf %s, %s : tensor<2xf32> // here
      return %r : tensor<2xf32>"""
    text = main(body, "%at: index", "tensor<2xf32>")
    assert evaluate(text, 1).tolist() == [2, 2]
    assert_faults(text, "uninitialized", 2)


def test_a_result_must_be_defined():
    body = f"%m = memref.alloc() : {M}\n memref.store %one, %m[%c0] : {M}\n return %m : {M} // here"
    assert_faults(main(body, returns=M), "result 0 at [1] is an uninitialized value")


def test_the_callers_buffer_cannot_be_freed():
    assert_faults(main(f"memref.dealloc %m : {M} // here", f"%m: {M}"), "invalid free", np.zeros(4))


@pytest.mark.parametrize(
    "loop",
    [
        "scf.while : () -> () { scf.condition(%true) } do { scf.yield } // here",
        "cf.br ^again ^again: cf.br ^again // here\n ^end:",
    ],
)
def test_an_endless_loop_ends_at_the_limit(loop):
    assert_faults(main(loop), "limit of 1000 steps", max_steps=1000)


def test_endless_recursion_ends_at_the_limit():
    error = assert_faults(main("call @main() : () -> () // here"), "limit of 10000")
    assert [note.message for note in error.notes] == ["called from here, 9999 times over"]


def test_endless_recursion_through_regions_ends_too():
    body = "scf.execute_region { memref.alloca_scope { func.call @main() : () -> () } scf.yield } // here"
    assert_faults(main(body), "limit")


def test_the_memory_limit_counts_live_buffers():
    body = f"{FREED} %a = memref.alloca() : {M}\n %b = memref.alloca() : {M} // here"
    assert_faults(main(body), "memory limit of 20 bytes", max_memory=20)

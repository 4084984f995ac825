"""Programs with both tensors and memrefs: a tensor never changes, and a memref stays the place that it is."""

import itertools
import re

import numpy as np
import pytest

import pyopt
from pyopt.bufferize.explain.explanations import explain_copies
from pyopt.interpreter import execute
from tests.bufferize.one_shot.mixed_programs import GLOBALS, M, T, random_program, random_program_inputs
from tests.support import EXAMPLES, count, parse, transformed

INSIDE = "one-shot-bufferize{allow-return-allocs-from-loops}"
ACROSS = "one-shot-bufferize{allow-return-allocs-from-loops bufferize-function-boundaries}"
PIPELINES = [
    "canonicalize,cse,loop-invariant-code-motion",
    INSIDE,
    ACROSS,
    "bufferize-pipeline",
    "bufferize-pipeline,plan-memory",
    f"{INSIDE},bufferize-pipeline",
    f"{ACROSS},bufferize-pipeline",
    f"{INSIDE},buffer-deallocation-pipeline,bufferize-pipeline",
    f"{ACROSS},buffer-deallocation-pipeline",
]


def program(body, helpers=""):
    """@main has the arguments of a random program, and returns %r. `NEW` is a filled buffer."""
    numbers = itertools.count(10)

    def new(match):
        number, buffer = next(numbers), match[1]
        filling = f"%k{number} = arith.constant {number} : i32\nlinalg.fill ins(%k{number} : i32) outs({buffer} : M)"
        return f"{buffer} = memref.alloc() : M\n{filling}"

    constants = "\n".join(f"%c{n} = arith.constant {n} : index" for n in (0, 1, 3))
    main = f"func.func @main(%s: i32, %t: T, %m: M, %p: i1) -> i32 {{\n{constants}\n{body}\nreturn %r : i32\n}}"
    text = re.sub(r"(%\w+) = NEW", new, "\n".join([GLOBALS, helpers, main]))
    return re.sub(r"\b[TM]\b", lambda match: {"T": T, "M": M}[match[0]], text)


def assert_keeps_behaviour(text, pipelines=PIPELINES, native=True):
    """A tensor argument may be overwritten, so of the arguments only %m is compared."""
    original, inputs = parse(text), random_program_inputs()
    wanted = [execute(original, arguments, entry="main") for arguments in inputs]
    for pipeline in pipelines:
        module = transformed(text, pipeline)
        for arguments, before in zip(inputs, wanted, strict=True):
            after = execute(module, arguments, entry="main")
            np.testing.assert_equal(after.results, before.results, err_msg=pipeline)
            np.testing.assert_equal(after.buffers[2], before.buffers[2], err_msg=pipeline)
            if pipeline == "bufferize-pipeline":
                assert len(after.leaks) <= len(before.leaks)
    if native:
        results = pyopt.compile(original, entry="main")(*inputs[-1])  # once, since globals last from call to call
        np.testing.assert_equal(list(results) if isinstance(results, tuple) else [results], list(wanted[-1].results))


@pytest.mark.parametrize("seed", range(40))
def test_random_programs(seed):
    assert_keeps_behaviour(random_program(seed), native=seed < 5)


RETURNING = {
    "argument": "return %a : M",
    "view": """
        %v = memref.reinterpret_cast %a to offset: [0], sizes: [2], strides: [1] : M to M
        return %v : M""",
    "global": """
        %g = memref.get_global @state : M
        return %g : M""",
    "argument or global": """
        %g = memref.get_global @state : M
        %v = arith.select %p, %a, %g : M
        return %v : M""",
    "argument or new buffer": """
        %v = scf.if %p -> M { scf.yield %a : M } else {
          %new = NEW
          scf.yield %new : M
        }
        return %v : M""",
    "result of another helper": """
        %v = call @same(%a) : (M) -> M
        return %v : M""",
    "result of itself": """
        %no = arith.constant false
        %v = scf.if %p -> M {
          %inner = func.call @helper(%a, %no) : (M, i1) -> M
          scf.yield %inner : M
        } else { scf.yield %a : M }
        return %v : M""",
}
SUM = """
    %x = memref.load %own[%c0] : M
    %y = memref.load %g[%c0] : M
    %z = memref.load %v[%c0] : M
    %xy = arith.addi %x, %y : i32
    %r = arith.addi %xy, %z : i32
    memref.dealloc %own : M"""
CALLING = {
    "writes the result": """
        %v = call @helper(%own, %p) : (M, i1) -> M
        memref.store %s, %v[%c0] : M""",
    "writes the sources": """
        %v = call @helper(%own, %p) : (M, i1) -> M
        memref.store %s, %own[%c0] : M
        memref.store %s, %g[%c0] : M""",
    "writes the result on the next trip": """
        %v = scf.for %i = %c0 to %c3 step %c1 iter_args(%old = %m) -> M {
          memref.store %s, %old[%c0] : M
          %next = func.call @helper(%own, %p) : (M, i1) -> M
          scf.yield %next : M
        }""",
}


def caller_of(returning, calling, visibility):
    same = "func.func private @same(%a: M) -> M { return %a : M }"
    helper = f"func.func {visibility} @helper(%a: M, %p: i1) -> M {{\n{returning}\n}}"
    return program(f"%own = NEW\n%g = memref.get_global @state : M\n{calling}{SUM}", f"{same}\n{helper}")


@pytest.mark.parametrize("visibility", ["private", ""])
@pytest.mark.parametrize("calling", CALLING)
@pytest.mark.parametrize("returning", RETURNING)
def test_a_returned_memref_is_the_buffer_itself(returning, calling, visibility):
    text = caller_of(RETURNING[returning], CALLING[calling], visibility)
    pipelines = ["bufferize-pipeline", "buffer-deallocation-pipeline", "buffer-results-to-out-params"]
    assert_keeps_behaviour(text, pipelines, native=calling == "writes the result")


def test_outside_callers_still_own_the_results_of_a_public_helper():
    module = transformed(caller_of(RETURNING["view"], CALLING["writes the result"], ""), "buffer-deallocation-pipeline")
    clones = {each.sym_name: count(each, "bufferization.clone") for each in module.walk(pyopt.ir.FunctionLike)}
    assert (clones["helper"], clones["helper_0"]) == (1, 0)


def test_an_indirect_call_returns_the_buffer_itself():
    calling = """
        %f = func.constant @helper : (M, i1) -> M
        %v = func.call_indirect %f(%own, %p) : (M, i1) -> M
        memref.store %s, %v[%c0] : M"""
    assert_keeps_behaviour(caller_of(RETURNING["view"], calling, "private"), PIPELINES[2:])


@pytest.mark.parametrize(
    "release",
    [
        "call @release(%own) : (M) -> ()",
        '"other.release"(%own) : (M) -> ()',
        """%address = memref.extract_aligned_pointer_as_index %own : M -> index
           call @release_address(%address) : (index) -> ()""",
        """%parts = builtin.unrealized_conversion_cast %own : M to !llvm.struct<(ptr, ptr, i64, array<1 x i64>, array<1 x i64>)>
           %pointer = llvm.extractvalue %parts[0] : !llvm.struct<(ptr, ptr, i64, array<1 x i64>, array<1 x i64>)>
           llvm.call @free(%pointer) : (!llvm.ptr) -> ()""",
    ],
)
def test_a_buffer_that_unseen_code_may_free_gets_no_other_free(release):
    helpers = "func.func private @release(M)\nfunc.func private @release_address(index)\nllvm.func @free(!llvm.ptr)"
    text = program(f"%own = NEW\n%r = memref.load %own[%c0] : M\n{release}", helpers)
    module = transformed(text, "bufferize-pipeline")
    assert (count(module, "memref.alloc"), count(module, "memref.dealloc")) == (1, 0)


def test_the_buffer_of_an_external_function_is_not_freed():
    text = program(
        "%v = call @table_of() : () -> M\n%r = memref.load %v[%c0] : M", "func.func private @table_of() -> M"
    )
    assert count(transformed(text, "bufferize-pipeline"), "memref.dealloc") == 0


CHANGES = {
    "store": "memref.store %s, %own[%c0] : M",
    "free": "memref.dealloc %own : M",
    "resizing": "%more = memref.realloc %own : M to memref<99xi32>",
    "materialization": "bufferization.materialize_in_destination %t in writable %own : (T, M) -> ()",
    "store through an earlier view": "memref.store %s, %view[%c0] : memref<?xi32>",
    "store in a callee": "call @clear(%own) : (M) -> ()",
    "store in a branch": "scf.if %p { memref.store %s, %own[%c0] : M }",
    "atomic update": "%before = memref.atomic_rmw addi %s, %own[%c0] : (i32, M) -> i32",
    "store through a memref of memrefs": """
        %box = memref.alloca() : memref<M>
        memref.store %own, %box[] : memref<M>
        %same = memref.load %box[] : memref<M>
        memref.store %s, %same[%c0] : M""",
}
CLEAR = """func.func private @clear(%a: M) {
  %zero = arith.constant 0 : i32
  linalg.fill ins(%zero : i32) outs(%a : M)
  return
}"""
READS = {
    "directly": ("%u = bufferization.to_tensor %own restrict writable : M to T", "%r = tensor.extract %u[%c0] : T"),
    "as a buffer again": (
        "%u = bufferization.to_tensor %own : M to T",
        "%b = bufferization.to_buffer %u read_only : T to M\n%r = memref.load %b[%c0] : M",
    ),
    "through ops that could fuse": (
        "%old = bufferization.to_tensor %own restrict : M to T\n%u = arith.addi %old, %t : T",
        "%w = arith.muli %u, %t : T\n%r = tensor.extract %w[%c0] : T",
    ),
    "from a payload that loads": (
        """%u = tensor.generate {
           ^bb0(%i: index):
             %e = memref.load %own[%i] : M
             tensor.yield %e : i32
           } : T""",
        "%w = arith.muli %u, %t : T\n%r = tensor.extract %w[%c0] : T",
    ),
    "from a linalg payload that loads": (
        """%empty = tensor.empty() : T
           %u = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]} outs(%empty : T) {
           ^bb0(%out: i32):
             %i = linalg.index 0 : index
             %e = memref.load %own[%i] : M
             linalg.yield %e : i32
           } -> T""",
        "%w = arith.muli %u, %t : T\n%r = tensor.extract %w[%c0] : T",
    ),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("read", READS)
def test_a_tensor_keeps_what_its_memref_held(read, change):
    first, last = READS[read]
    body = f"%own = NEW\n%view = memref.cast %own : M to memref<?xi32>\n{first}\n{CHANGES[change]}\n{last}"
    pipelines = ["canonicalize,cse", "bufferize-pipeline", f"convert-elementwise-to-linalg,{ACROSS}"]
    assert_keeps_behaviour(program(body, CLEAR), pipelines, native=read == "directly")


def test_a_state_is_updated_in_its_own_memref():
    text = program("""
        %g = memref.get_global @state : M
        %old = bufferization.to_tensor %g restrict writable : M to T
        %new = tensor.insert %s into %old[%c1] : T
        bufferization.materialize_in_destination %new in writable %g : (T, M) -> ()
        %r = memref.load %g[%c1] : M""")
    assert_keeps_behaviour(text)
    for pipeline in (ACROSS, "bufferize-pipeline"):
        module = transformed(text, pipeline)
        assert count(module, "memref.alloc") == count(module, "memref.copy") == 0


def test_a_tensor_and_its_memref_are_returned_in_two_buffers():
    text = f"""func.func @main(%s: i32) -> ({T}, {M}) {{
      %m = memref.alloc() : {M}
      linalg.fill ins(%s : i32) outs(%m : {M})
      %t = bufferization.to_tensor %m restrict : {M} to {T}
      return %t, %m : {T}, {M}
    }}"""
    assert count(transformed(text, "bufferize-pipeline"), "memref.alloc") == 2


def test_the_copy_of_a_memref_is_explained():
    text = program("""
        %old = bufferization.to_tensor %m : M to T
        memref.store %s, %m[%c0] : M
        %r = tensor.extract %old[%c0] : T""")
    with explain_copies() as found:
        transformed(text, ACROSS)
    (explanation,) = found
    assert "'memref.store' would change its buffer" in explanation.reason.because


BUFFERS = {
    "two of one tensor": """
        %a = bufferization.to_buffer %t : T to M
        %b = bufferization.to_buffer %t : T to M
        memref.store %s, %a[%c1] : M
        %r = memref.load %b[%c1] : M""",
    "one for each trip": """
        %r = scf.for %i = %c0 to %c3 step %c1 iter_args(%sum = %s) -> i32 {
          %a = bufferization.to_buffer %t : T to M
          %e = memref.load %a[%c0] : M
          %next = arith.addi %sum, %e : i32
          memref.store %next, %a[%c0] : M
          scf.yield %next : i32
        }""",
    "written after a round trip": """
        %u = bufferization.to_tensor %m restrict writable : M to T
        %a = bufferization.to_buffer %u : T to M
        memref.store %s, %a[%c0] : M
        %r = memref.load %m[%c0] : M""",
    "returned, while the tensor is updated": """
        %a = call @buffer_of(%t) : (T) -> M
        %u = tensor.insert %s into %t[%c1] : T
        %x = memref.load %a[%c1] : M
        %y = tensor.extract %u[%c1] : T
        %r = arith.subi %x, %y : i32""",
}


@pytest.mark.parametrize("case", BUFFERS)
def test_the_buffer_of_a_tensor_is_its_own(case):
    helper = """func.func private @buffer_of(%t: T) -> M {
      %b = bufferization.to_buffer %t read_only : T to M
      return %b : M
    }"""
    assert_keeps_behaviour(program(BUFFERS[case], helper))


@pytest.mark.parametrize("first", [INSIDE, ACROSS])
@pytest.mark.parametrize("second", ["bufferize-pipeline", "lower-to-llvm-pipeline", "cpu-pipeline", "gpu-pipeline"])
def test_a_pipeline_takes_what_one_shot_bufferize_prints(first, second):
    text = (EXAMPLES / "mlp.mlir").read_text()
    original = parse(text)
    function = next(iter(original.walk(pyopt.ir.FunctionLike)))
    rng = np.random.default_rng(0)
    arguments = [rng.normal(size=type.shape).astype(np.float32) for type in function.signature.inputs]
    module = transformed(str(transformed(text, f"convert-elementwise-to-linalg,{first}")), second)
    got = execute(module, arguments).results[0] if second == "gpu-pipeline" else pyopt.compile(module)(*arguments)
    np.testing.assert_allclose(got, execute(original, arguments).results[0], rtol=1e-4, atol=1e-4)


def test_a_pipeline_frees_what_one_shot_bufferize_allocates():
    text = program("""
        %r = scf.for %i = %c0 to %c3 step %c1 iter_args(%sum = %s) -> i32 {
          %u = tensor.insert %sum into %t[%c0] : T
          %x = tensor.extract %u[%c0] : T
          %y = tensor.extract %t[%c0] : T
          %next = arith.addi %x, %y : i32
          scf.yield %next : i32
        }""")
    arguments = random_program_inputs()[0]
    assert execute(transformed(text, ACROSS), arguments).leaks
    lowered = execute(transformed(text, f"{ACROSS},lower-to-llvm-pipeline"), arguments)
    assert (lowered.results[0], len(lowered.leaks)) == (4, 0)

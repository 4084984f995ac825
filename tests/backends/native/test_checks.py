"""Native code faults where the interpreter does, at the same op and in the same words, and otherwise agrees with it."""

import itertools

import numpy as np
import pytest

import pyopt
from tests.support import count, parse, transformed

pytest.importorskip("llvmlite")

INDICES = (-(1 << 63), -1, 0, 1, 3, 4, 5, (1 << 63) - 1)
SMALL = (-1, 0, 1, 2, 5)


def ramp(*shape, dtype=np.float32):
    return np.arange(np.prod(shape, dtype=int)).reshape(shape).astype(dtype)


ROWS = [ramp(n) for n in (0, 1, 4)]
GRIDS = [ramp(*shape) for shape in ((0, 3), (2, 3), (3, 2), (4, 4))]
LEAST = -(1 << 31)

CASES = {
    "load": (
        "(%m: memref<?x?xf32>, %i: index, %j: index) -> f32",
        "%r = memref.load %m[%i, %j] : memref<?x?xf32>",
        [GRIDS, INDICES, SMALL],
    ),
    "sum that may wrap": (
        "(%t: tensor<4xf32>, %i: index) -> f32",
        """%zero = arith.constant 0 : index
        %one = arith.constant 1 : index
        %low = arith.maxsi %i, %zero : index
        %next = arith.addi %low, %one : index
        %at = arith.minsi %next, %one : index
        %r = tensor.extract %t[%at] : tensor<4xf32>""",
        [[ramp(4)], INDICES],
    ),
    "insert": (
        "(%t: tensor<?xf32>, %i: index) -> tensor<?xf32>",
        """%x = arith.constant 7.0 : f32
        %r = tensor.insert %x into %t[%i] : tensor<?xf32>""",
        [ROWS, INDICES],
    ),
    "loop past the end": (
        "(%m: memref<?xf32>, %n: index, %s: index) -> f32",
        """%zero = arith.constant 0 : index
        %none = arith.constant 0.0 : f32
        %r = scf.for %i = %zero to %n step %s iter_args(%sum = %none) -> f32 {
          %x = memref.load %m[%i] : memref<?xf32>
          %next = arith.addf %sum, %x : f32
          scf.yield %next : f32
        }""",
        [ROWS, SMALL, SMALL],
    ),
    "affine": (
        "(%m: memref<?xf32>, %i: index, %d: index) -> f32",
        "%r = affine.load %m[symbol(%i) floordiv symbol(%d) + 1] : memref<?xf32>",
        [ROWS, INDICES[1:-1], SMALL],
    ),
    "gather": (
        "(%t: tensor<4xf32>, %ids: tensor<2xi32>) -> tensor<2xf32>",
        """%e = tensor.empty() : tensor<2xf32>
        %r = linalg.map ins(%ids : tensor<2xi32>) outs(%e : tensor<2xf32>) (%id: i32, %o: f32) {
          %i = arith.index_cast %id : i32 to index
          %v = tensor.extract %t[%i] : tensor<4xf32>
          linalg.yield %v : f32
        }""",
        [[ramp(4)], [np.array([1, i], np.int32) for i in (LEAST, -1, 3, 4)]],
    ),
    "extract_slice": (
        "(%t: tensor<?xf32>, %o: index, %n: index, %s: index) -> tensor<?xf32>",
        "%r = tensor.extract_slice %t[%o] [%n] [%s] : tensor<?xf32> to tensor<?xf32>",
        [ROWS, INDICES, SMALL, (-1, 1, 2, 1 << 62)],
    ),
    "computed into a slice": (
        "(%t: tensor<?xf32>, %u: tensor<2xf32>, %o: index) -> tensor<?xf32>",
        """%y = arith.negf %u : tensor<2xf32>
        %r = tensor.insert_slice %y into %t[%o] [2] [1] : tensor<2xf32> into tensor<?xf32>""",
        [ROWS, [ramp(2)], (*INDICES, 1 << 40)],
    ),
    "insert_slice": (
        "(%t: tensor<?xf32>, %u: tensor<?xf32>, %o: index, %n: index) -> tensor<?xf32>",
        "%r = tensor.insert_slice %u into %t[%o] [%n] [1] : tensor<?xf32> into tensor<?xf32>",
        [ROWS, ROWS, SMALL, (*SMALL, 4)],
    ),
    "forall": (
        "(%t: tensor<?xf32>, %n: index) -> tensor<?xf32>",
        """%r = scf.forall (%i) in (%n) shared_outs(%o = %t) -> tensor<?xf32> {
          %x = arith.constant 1.0 : f32
          %e = tensor.empty() : tensor<1xf32>
          %p = linalg.fill ins(%x : f32) outs(%e : tensor<1xf32>) -> tensor<1xf32>
          scf.forall.in_parallel {
            tensor.parallel_insert_slice %p into %o[%i] [1] [1] : tensor<1xf32> into tensor<?xf32>
          }
        }""",
        [ROWS, SMALL],
    ),
    "splat": (
        "(%x: f32, %m: index, %n: index) -> tensor<?x?xf32>",
        "%r = tensor.splat %x[%m, %n] : tensor<?x?xf32>",
        [[1.0], (-1, 0, 2, 1 << 62), (-1, 4, 1 << 62)],
    ),
    "pad": (
        "(%t: tensor<?xf32>, %l: index, %h: index) -> tensor<4xf32>",
        """%x = arith.constant 9.0 : f32
        %y = arith.negf %t : tensor<?xf32>
        %r = tensor.pad %y low[%l] high[%h] { ^bb0(%i: index): tensor.yield %x : f32 }
          : tensor<?xf32> to tensor<4xf32>""",
        [ROWS, SMALL, SMALL],
    ),
    "concat": (
        "(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>) -> tensor<4x?xf32>",
        "%r = tensor.concat dim(0) %a, %b : (tensor<?x?xf32>, tensor<?x?xf32>) -> tensor<4x?xf32>",
        [GRIDS, GRIDS],
    ),
    "dim": (
        "(%t: tensor<?x?xf32>, %i: index) -> index",
        "%r = tensor.dim %t, %i : tensor<?x?xf32>",
        [GRIDS, INDICES],
    ),
    "cast": (
        "(%t: tensor<?x?xf32>) -> tensor<2x?xf32>",
        "%r = tensor.cast %t : tensor<?x?xf32> to tensor<2x?xf32>",
        [GRIDS],
    ),
    "layout cast": (
        "(%m: memref<4x4xf32>, %o: index, %s: index) -> f32",
        """%zero = arith.constant 0 : index
        %v = memref.subview %m[%o, 0] [2, 2] [1, %s] : memref<4x4xf32> to memref<2x2xf32, strided<[4, ?], offset: ?>>
        %c = memref.cast %v : memref<2x2xf32, strided<[4, ?], offset: ?>> to memref<2x2xf32, strided<[4, 1], offset: 4>>
        %r = memref.load %c[%zero, %zero] : memref<2x2xf32, strided<[4, 1], offset: 4>>""",
        [[ramp(4, 4)], SMALL, (1, 2, 5)],
    ),
    "collapse": (
        "(%m: memref<4x4xf32>, %h: index, %w: index) -> f32",
        """%zero = arith.constant 0 : index
        %v = memref.subview %m[0, 0] [%h, %w] [1, 1] : memref<4x4xf32> to memref<?x?xf32, strided<[4, 1]>>
        %c = memref.collapse_shape %v [[0, 1]] : memref<?x?xf32, strided<[4, 1]>> into memref<?xf32, strided<[?]>>
        %r = memref.load %c[%zero] : memref<?xf32, strided<[?]>>""",
        [[ramp(4, 4)], (0, 1, 2), (2, 4)],
    ),
    "expand": (
        "(%t: tensor<?xf32>, %n: index) -> tensor<?x2xf32>",
        "%r = tensor.expand_shape %t [[0, 1]] output_shape [%n, 2] : tensor<?xf32> into tensor<?x2xf32>",
        [ROWS, (*SMALL, -(1 << 63) + 2)],
    ),
    "reshape": (
        "(%t: tensor<?xf32>, %s: tensor<2xi32>) -> tensor<?x?xf32>",
        "%r = tensor.reshape %t(%s) : (tensor<?xf32>, tensor<2xi32>) -> tensor<?x?xf32>",
        [ROWS, [np.array(s, np.int32) for s in ((2, 2), (-2, -2), (1, 1), (0, 7))]],
    ),
    "view": (
        "(%m: memref<16xi8>, %o: index, %n: index) -> index",
        """%zero = arith.constant 0 : index
        %v = memref.view %m[%o][%n] : memref<16xi8> to memref<?xf32>
        %r = memref.dim %v, %zero : memref<?xf32>""",
        [[ramp(16, dtype=np.int8)], (-4, 0, 12, 16), SMALL],
    ),
    **{
        f"view of {element}": (
            "(%m: memref<64xi8>, %o: index, %n: index) -> index",
            f"""%zero = arith.constant 0 : index
            %v = memref.view %m[%o][%n] : memref<64xi8> to memref<?x{element}>
            %r = memref.dim %v, %zero : memref<?x{element}>""",
            [[ramp(64, dtype=np.int8)], (0, 32, 60), (1, 2, 5, 9, 17)],
        )
        for element in ("vector<4xi4>", "vector<2x3xf32>", "i24")
    },
    "reinterpret_cast": (
        "(%o: index) -> f32",
        """%one = arith.constant 1 : index
        %x = arith.constant 1.0 : f32
        %m = memref.alloca() : memref<4xf32>
        linalg.fill ins(%x : f32) outs(%m : memref<4xf32>)
        %v = memref.reinterpret_cast %m to offset: [%o], sizes: [9], strides: [2]
          : memref<4xf32> to memref<9xf32, strided<[2], offset: ?>>
        %r = memref.load %v[%one] : memref<9xf32, strided<[2], offset: ?>>""",
        [(-3, -2, 0, 1, 2)],
    ),
    "copy": (
        "(%a: memref<?x?xf32>, %b: memref<?x?xf32>) -> memref<?x?xf32>",
        """memref.copy %a, %b : memref<?x?xf32> to memref<?x?xf32>
        %r = memref.cast %b : memref<?x?xf32> to memref<?x?xf32>""",
        [GRIDS, GRIDS],
    ),
    "elementwise": (
        "(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>) -> tensor<?x?xf32>",
        "%r = arith.addf %a, %b : tensor<?x?xf32>",
        [GRIDS, GRIDS],
    ),
    "matmul": (
        "(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>, %c: tensor<?x?xf32>) -> tensor<?x?xf32>",
        "%r = linalg.matmul ins(%a, %b : tensor<?x?xf32>, tensor<?x?xf32>) outs(%c : tensor<?x?xf32>) -> tensor<?x?xf32>",
        [GRIDS, GRIDS, GRIDS],
    ),
    "convolution": (
        "(%x: tensor<?xf32>, %w: tensor<?xf32>, %o: tensor<?xf32>) -> tensor<?xf32>",
        "%r = linalg.conv_1d ins(%x, %w : tensor<?xf32>, tensor<?xf32>) outs(%o : tensor<?xf32>) -> tensor<?xf32>",
        [ROWS, ROWS, ROWS],
    ),
    "divided map": (
        "(%x: tensor<?xf32>, %o: tensor<?xf32>) -> tensor<?xf32>",
        """%r = linalg.generic {indexing_maps = [affine_map<(i) -> (i floordiv 2)>, affine_map<(i) -> (i)>],
                             iterator_types = ["parallel"]} ins(%x : tensor<?xf32>) outs(%o : tensor<?xf32>) {
          ^bb0(%a: f32, %b: f32): linalg.yield %a : f32
        } -> tensor<?xf32>""",
        [[*ROWS[1:], ramp(2)], ROWS],
    ),
    "softmax": (
        "(%a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32>",
        "%r = linalg.softmax dimension(0) ins(%a : tensor<?xf32>) outs(%b : tensor<?xf32>) -> tensor<?xf32>",
        [ROWS, ROWS],
    ),
    "pack": (
        "(%a: tensor<?xf32>, %b: tensor<?x2xf32>) -> tensor<?x2xf32>",
        "%r = linalg.pack %a inner_dims_pos = [0] inner_tiles = [2] into %b : tensor<?xf32> -> tensor<?x2xf32>",
        [ROWS, [ramp(1, 2), ramp(2, 2)]],
    ),
    "vector.load": (
        "(%m: memref<?x?xf32>, %i: index, %j: index) -> f32",
        """%v = vector.load %m[%i, %j] : memref<?x?xf32>, vector<2xf32>
        %r = vector.reduction <add>, %v : vector<2xf32> into f32""",
        [GRIDS, SMALL, SMALL],
    ),
    "masked load": (
        "(%m: memref<?xf32>, %i: index, %n: index) -> f32",
        """%mask = vector.create_mask %n : vector<4xi1>
        %others = arith.constant dense<9.0> : vector<4xf32>
        %v = vector.maskedload %m[%i], %mask, %others : memref<?xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
        %r = vector.reduction <add>, %v : vector<4xf32> into f32""",
        [ROWS, SMALL, SMALL],
    ),
    "transfer": (
        "(%t: tensor<?x?xf32>, %i: index, %j: index) -> f32",
        """%x = arith.constant 9.0 : f32
        %v = vector.transfer_read %t[%i, %j], %x : tensor<?x?xf32>, vector<2xf32>
        %r = vector.reduction <add>, %v : vector<2xf32> into f32""",
        [GRIDS, SMALL, SMALL[1:]],
    ),
    "division": (
        "(%a: i32, %b: i32) -> i32",
        "%r = arith.divsi %a, %b : i32",
        [(LEAST, 0, 7), (-1, 0, 2)],
    ),
    "remainder": (
        "(%a: index, %b: index) -> index",
        "%r = index.remu %a, %b",
        [SMALL, SMALL],
    ),
    "power": ("(%a: i32, %b: i32) -> i32", "%r = math.ipowi %a, %b : i32", [SMALL, SMALL]),
    "division of tensors": (
        "(%a: tensor<2xi32>, %b: tensor<2xi32>) -> tensor<2xi32>",
        "%r = arith.floordivsi %a, %b : tensor<2xi32>",
        [[np.array([1, a], np.int32) for a in (LEAST, 7)], [np.array([1, b], np.int32) for b in (-1, 0, 2)]],
    ),
    "named division": (
        "(%a: tensor<2xi32>, %b: tensor<2xi32>) -> tensor<2xi32>",
        "%r = linalg.div_unsigned ins(%a, %b : tensor<2xi32>, tensor<2xi32>) outs(%a : tensor<2xi32>) -> tensor<2xi32>",
        [[np.array([1, 7], np.int32)], [np.array([1, b], np.int32) for b in (-1, 0, 2)]],
    ),
    "division of vectors": (
        "(%a: i32, %b: i32) -> i32",
        """%one = arith.constant 1 : i32
        %u = vector.from_elements %a, %one : vector<2xi32>
        %v = vector.from_elements %b, %one : vector<2xi32>
        %q = arith.divsi %u, %v : vector<2xi32>
        %r = vector.reduction <add>, %q : vector<2xi32> into i32""",
        [(LEAST, 7), (-1, 0, 2)],
    ),
    "dma": (
        "(%a: memref<?xf32>, %i: index, %n: index) -> f32",
        """%zero = arith.constant 0 : index
        %r = arith.constant 0.0 : f32
        %b = memref.alloca() : memref<8xf32>
        %tag = memref.alloca() : memref<1xi32>
        memref.dma_start %a[%i], %b[%zero], %n, %tag[%zero] : memref<?xf32>, memref<8xf32>, memref<1xi32>
        memref.dma_wait %tag[%zero], %n : memref<1xi32>""",
        [ROWS, SMALL, (0, 2, 5)],
    ),
}


def program(signature, body):
    """The work is behind a call, so that nothing is known of its arguments."""
    inputs, result = signature[1:].split(") -> ")
    names, types = zip(*(each.split(": ") for each in inputs.split(", ")), strict=True)
    return parse(f"""
        func.func private @work{signature} {{
          {body}
          return %r : {result}
        }}
        func.func @main{signature} {{
          %r = call @work({", ".join(names)}) : ({", ".join(types)}) -> {result}
          return %r : {result}
        }}""")


def outcome(call):
    try:
        return np.asarray(call()).round(4).tolist()
    except pyopt.Error as error:
        return error.message, error.location.line


@pytest.mark.parametrize("name", CASES)
def test_faults_are_those_of_the_interpreter(name):
    signature, body, choices = CASES[name]
    module = program(signature, body)
    compiled, faults = pyopt.compile(module, threads=1), []
    for arguments in itertools.product(*choices):
        wanted = outcome(lambda: pyopt.run(module, *arguments))  # noqa: B023
        assert outcome(lambda: compiled(*arguments)) == wanted, arguments  # noqa: B023
        faults.append(isinstance(wanted, tuple))
    assert any(faults)
    assert not all(faults)


def test_a_worker_thread_reports_the_first_fault():
    module = program(
        "(%a: tensor<?xi32>, %b: tensor<?xi32>) -> tensor<?xi32>", "%r = arith.divsi %a, %b : tensor<?xi32>"
    )
    compiled = pyopt.compile(module, threads=2)
    a, b = np.full(1 << 21, LEAST, np.int32), np.ones(1 << 21, np.int32)
    b[-5], b[-1] = -1, 0
    with pytest.raises(pyopt.Error, match="signed division overflows"):
        compiled(a, b)
    assert (compiled(a, np.ones_like(b)) == a).all()


def test_divisors_are_checked_in_the_llvm_dialect():
    module = transformed(str(program(*CASES["division"][:2])), "lower-to-llvm-pipeline")
    with pytest.raises(pyopt.Error, match="division by zero"):
        pyopt.compile(module)(1, 0)


def test_a_constant_is_not_written():
    module = parse("""
        memref.global constant @table : memref<2xf32> = dense<1.0>
        func.func @main(%x: f32) {
          %m = memref.get_global @table : memref<2xf32>
          linalg.fill ins(%x : f32) outs(%m : memref<2xf32>)
          return
        }""")
    with pytest.raises(pyopt.Error, match="write to a constant"):
        pyopt.compile(module)(2.0)


@pytest.mark.parametrize(
    ("view", "words"),
    [
        ("%c = memref.cast %u : memref<*xf32> to memref<?x?xf32>", "a shape of rank 1 does not fit"),
        ("%c = memref.cast %u : memref<*xf32> to memref<3xf32>", r"the shape \[4\] does not fit"),
        ("memref.copy %u, %v : memref<*xf32> to memref<*xf32>", "cannot copy the shape"),
    ],
)
def test_unranked_memrefs_are_checked(view, words):
    module = parse(f"""
        func.func @main(%a: memref<?xf32>, %b: memref<?xf32>) {{
          %u = memref.cast %a : memref<?xf32> to memref<*xf32>
          %v = memref.cast %b : memref<?xf32> to memref<*xf32>
          {view}
          return
        }}""")
    with pytest.raises(pyopt.Error, match=words):
        pyopt.compile(module)(ramp(4), ramp(2))


def test_unchecked_code_trusts_its_arguments():
    module = program("(%t: tensor<?xf32>) -> tensor<2xf32>", "%r = tensor.cast %t : tensor<?xf32> to tensor<2xf32>")
    assert pyopt.compile(module, checked=False)(ramp(4)).tolist() == [0, 1]


def test_a_static_negative_pad_is_refused_at_the_op():
    module = program(
        "(%t: tensor<9xf32>, %x: f32) -> tensor<9xf32>",
        """%r = tensor.pad %t low[-1] high[1] { ^bb0(%i: index): tensor.yield %x : f32 }
             : tensor<9xf32> to tensor<9xf32>""",
    )
    with pytest.raises(pyopt.Error, match="negative amount") as caught:
        pyopt.compile(module, checked=False)
    assert caught.value.location.line == 3


@pytest.mark.parametrize("name", CASES)
def test_the_pass_leaves_valid_ir_that_reads_back(name):
    module = transformed(str(program(*CASES[name][:2])), "generate-runtime-verification")
    assert count(parse(str(module)), "cf.assert")

"""How the time of one pass grows with one function, which is a chain of layers that each give it work."""

import re
from functools import partial
from typing import NamedTuple

import pyopt
from benchmarks.bufferize import chain
from benchmarks.measuring import figure, timed, times

CONSTANTS = "%C0 = arith.constant 0 : index\n%C1 = arith.constant 1 : index\n%C8 = arith.constant 8 : index"


class Layer(NamedTuple):
    """Ops that make `%y` of `%x`, both of the type `!T`. Names in upper case are shared by all layers."""

    type: str
    text: str

    def repeated(self, count):
        def step(k, old, new):
            names = {"%x": old, "%y": new}
            return re.sub(r"%[a-z]\w*", lambda name: names.get(name[0], f"{name[0]}_{k}"), self.text)

        function = chain("!T", "%t0: !T, %W: !T {pyopt.constant}, %F: f32, %N: index", count, step, CONSTANTS)
        return f"!T = {self.type}\n#same = affine_map<(i, j) -> (i, j)>\n{function}"


NESTS = Layer(
    "memref<8x8xf32>",
    """%y = memref.alloc() : !T
    affine.for %i = 0 to 8 { affine.for %j = 0 to 8 {
      %a = affine.load %x[%i, %j] : !T
      affine.store %a, %y[%i, %j] : !T
      %b = affine.load %y[%i, %j] : !T
      %c = arith.mulf %F, %F : f32
      %d = arith.addf %b, %c : f32
      affine.store %d, %y[%i, %j] : !T
    } }""",
)
PARALLEL = Layer(
    "memref<8xindex>",
    """%y = memref.alloc() : !T
    %view = memref.subview %x[0] [8] [1] : !T to memref<8xindex, strided<[1]>>
    scf.parallel (%i) = (%C0) to (%C8) step (%C1) {
      %a = memref.load %view[%i] : memref<8xindex, strided<[1]>>
      %inside = arith.cmpi slt, %i, %C8 : index
      %b = arith.select %inside, %a, %N : index
      memref.store %b, %y[%i] : !T
    }""",
)
DEEP = Layer(
    "memref<8xindex>",
    "%y = memref.alloc() : !T\n"
    + "".join(f"scf.for %i{depth} = %C0 to %N step %C1 {{\n" for depth in range(12))
    + "memref.store %i0, %y[%i11] : !T"
    + "}" * 12,
)
SLICES = Layer(
    "tensor<?xf32>",
    """%y = scf.for %i = %C0 to %C8 step %C1 iter_args(%t = %x) -> !T {
      %j = arith.addi %i, %C8 : index
      %n = affine.min affine_map<(j) -> (j, 16)>(%j)
      %s = tensor.extract_slice %t[0] [16] [1] : !T to tensor<16xf32>
      %v = vector.transfer_read %s[%j], %F {in_bounds = [true]} : tensor<16xf32>, vector<1xf32>
      %w = vector.transfer_write %v, %s[%n] : vector<1xf32>, tensor<16xf32>
      %u = tensor.insert_slice %w into %t[0] [16] [1] : tensor<16xf32> into !T
      scf.yield %u : !T
    }""",
)
STENCIL = Layer(
    "tensor<10xf32>",
    """%y = scf.for %i = %C0 to %N step %C1 iter_args(%u = %x) -> !T {
      %left = tensor.extract_slice %u[0] [8] [1] : !T to tensor<8xf32>
      %new = tensor.empty() : tensor<8xf32>
      %e = linalg.exp ins(%left : tensor<8xf32>) outs(%new : tensor<8xf32>) -> tensor<8xf32>
      %next = tensor.insert_slice %e into %u[1] [8] [1] : tensor<8xf32> into !T
      scf.yield %next : !T
    }""",
)
GENERIC = Layer(
    "tensor<1x?xf32>",
    """%n = tensor.dim %x, %C1 : !T
    %dead = arith.addi %n, %n : index
    %e = tensor.empty(%n) : !T
    %y = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel", "parallel"]}
        ins(%x : !T) outs(%e : !T) {
    ^bb0(%a: f32, %b: f32):
      %c = math.exp %a : f32
      linalg.yield %c : f32
    } -> !T""",
)
RELAYOUT = Layer(
    "tensor<8xf32>",
    """%wide = tensor.pad %x low[0] high[8] { ^bb0(%i: index): tensor.yield %F : f32 } : !T to tensor<16xf32>
    %e = tensor.empty() : tensor<4x4xf32>
    %p = linalg.pack %wide inner_dims_pos = [0] inner_tiles = [4] into %e : tensor<16xf32> -> tensor<4x4xf32>
    %half = tensor.extract_slice %p[0, 0] [2, 4] [1, 1] : tensor<4x4xf32> to tensor<2x4xf32>
    %y = tensor.collapse_shape %half [[0, 1]] : tensor<2x4xf32> into !T""",
)
PRODUCT = Layer(
    "tensor<64x64xf32>",
    """%zero = arith.constant 0.0 : f32
    %scale = arith.constant dense<2.0> : tensor<64xf32>
    %e = tensor.empty() : !T
    %z = linalg.fill ins(%zero : f32) outs(%e : !T) -> !T
    %p = linalg.matmul ins(%x, %W : !T, !T) outs(%z : !T) -> !T
    %y = linalg.generic {indexing_maps = [#same, affine_map<(i, j) -> (j)>, #same],
        iterator_types = ["parallel", "parallel"]} ins(%p, %scale : !T, tensor<64xf32>) outs(%e : !T) {
    ^bb0(%a: f32, %s: f32, %o: f32):
      %c = arith.mulf %a, %s : f32
      linalg.yield %c : f32
    } -> !T""",
)
NARROW_PRODUCT = Layer(*(part.replace("f32", "f16") for part in PRODUCT))
ATTENTION = Layer(
    "tensor<2x300x40xf32>",
    "%e = tensor.empty() : !T\n%y = tm_tensor.attention ins(%x, %x, %x : !T, !T, !T) outs(%e : !T) -> !T",
)
COMPLEX = Layer("complex<f32>", "%y = complex.mul %x, %W : !T")
STABLEHLO = Layer("tensor<8x8xf32>", "%y = stablehlo.add %x, %W : !T")
TOSA = Layer(
    "tensor<1x8x8xf32>",
    """%zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
    %p = tosa.matmul %x, %W, %zero, %zero : (!T, !T, tensor<1xf32>, tensor<1xf32>) -> !T
    %c = tosa.concat %p {axis = 0 : i32} : (!T) -> !T
    %y = tosa.add %c, %W : (!T, !T) -> !T""",
)
BRANCH = Layer(
    "tensor<i1>",
    "%y = tosa.cond_if %x : !T -> !T { tosa.yield %x : !T } else { tosa.yield %W : !T }",
)

# Each pass with its layer. A pipeline before the pass prepares the input, and is not timed.
PASSES = {
    NESTS: """affine-loop-coalescing affine-loop-fusion affine-loop-invariant-code-motion affine-loop-tile
        affine-loop-unroll affine-scalrep mark-program-buffers""",
    PARALLEL: """fold-memref-alias-ops int-range-optimizations scf-parallel-loop-fusion
        test-lower-to-llvm""",
    DEEP: "outline-deep-loops",
    SLICES: """fold-tensor-subset-ops generate-runtime-verification loop-invariant-subset-hoisting
        scf-for-loop-canonicalization scf-for-loop-range-folding""",
    STENCIL: "double-buffer-stencils",
    GENERIC: """linalg-fold-unit-extent-dims linalg-specialize-generic-ops remove-dead-values
        resolve-shaped-type-result-dims""",
    RELAYOUT: "convert-tensor-to-linalg linalg-decompose-packs",
    PRODUCT: """linalg-fold-batch-norms linalg-pack-factors
        linalg-pack-factors,bufferize-pipeline,linalg-lower-packed-contractions{assume-disjoint}""",
    NARROW_PRODUCT: "linalg-widen-sums",
    ATTENTION: """tm-tensor-to-loops
        tm-tensor-to-loops,linalg-pack-factors,bufferize-pipeline,linalg-tile-attention{assume-disjoint}""",
    COMPLEX: "convert-complex-to-llvm convert-complex-to-standard",
    STABLEHLO: "stablehlo-legalize-to-linalg",
    TOSA: "tosa-to-arith tosa-to-linalg tosa-to-linalg-named tosa-to-tensor",
    BRANCH: "tosa-to-scf",
}
# Steps on all the products of `PRODUCT`. `T.` stands for `transform.`, and `H` for the type of a handle.
SCHEDULES = {
    "tile, vectorize": """%t, %l = T.structured.tile_using_for %all tile_sizes [8] : (H) -> (H, H)
        T.structured.vectorize %t : H""",
    "fuse": "%t, %l = T.structured.fuse %all tile_sizes [8] : (H) -> (H, H)",
    "foreach": "T.foreach %all : H { ^bb0(%one: H): %g = T.structured.generalize %one : (H) -> H }",
}


def scheduled(steps, count):
    schedule = f"""module attributes {{T.with_named_sequence}} {{
      T.named_sequence @__transform_main(%root: H {{T.readonly}}) {{
        %all = T.structured.match ops{{["linalg.matmul"]}} in %root : (H) -> H
        {steps}
        T.yield
      }}
    }}"""
    return PRODUCT.repeated(count) + re.sub(r"\bH\b", "!T.any_op", schedule).replace("T.", "transform.")


def seconds(text, pipeline):
    """Of the last pass of the pipeline, with the verifier after it."""
    module, (before, _, last) = pyopt.parse(text), pipeline.rpartition(",")
    pyopt.PassManager.parse(before).run(module)
    unchanged, manager = str(module), pyopt.PassManager.parse(last)
    _, cost = timed(lambda: manager.run(module))
    assert str(module) != unchanged, f"{last} found no work"
    return cost


def row(name, write, pipeline, layers=50):
    """The smaller function grows until the clock can time it."""
    while (small := min(seconds(write(layers), pipeline) for _ in range(3))) < 0.04:
        layers *= 2
    large = min(seconds(write(10 * layers), pipeline) for _ in range(2))
    return {
        "Pass": name,
        "Layers": f"{10 * layers:,}",
        "Time": figure(large, " s"),
        "Against a tenth": times(large / small),
    }


def growth():
    for layer, pipelines in PASSES.items():
        for pipeline in pipelines.split():
            yield row(f"`{pipeline.rpartition(',')[2].partition('{')[0]}`", layer.repeated, pipeline)
    for name, steps in SCHEDULES.items():
        yield row(f"A schedule: {name}", partial(scheduled, steps), "transform-interpreter")
